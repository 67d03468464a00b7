"""Encodes reports and seed URLs as JSON, for messages and JSON Lines files, and compresses stored data."""

import codecs
import json
import threading
from typing import Any, TypeVar

import msgspec
import zstandard

from crawlbus_shared.errors import BadMessageError, NewerFormatError
from crawlbus_shared.items import End, Link, Page, Report, SiteLabel
from crawlbus_shared.urls import normalize

FORMAT = 1
_RESTRICTED_FORMAT = 2  # of a page with readers, which an earlier indexer must refuse and not show to all
MAX_VERSION = 2**63 - 1  # what SQLite can hold
# Keys that format 1 gained later. Other programs may use these names in ways of their own, which are passed over.
_ADDED_KEYS: dict[str, Any] = {"modified": int, "site": SiteLabel, "sites": list[SiteLabel], "dates": dict[str, int]}

Decoded = TypeVar("Decoded")


class _Envelope(msgspec.Struct):
    format: int


class _FedUrl(msgspec.Struct):
    url: str


class _Codecs(threading.local):
    """One compressor and one decompressor for each thread, since they are not thread-safe."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()
_encoder = msgspec.json.Encoder()
# Not strict, since other programs write a large whole number as 1.79e15 or in quotes.
_envelope_decoder = msgspec.json.Decoder(_Envelope, strict=False)
_report_decoder: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report, strict=False)
_url_decoder = msgspec.json.Decoder(_FedUrl)


def encode_report(report: Report) -> bytes:
    try:
        encoded = _encoder.encode(report)
    except UnicodeEncodeError:  # half a surrogate pair, which UTF-8 cannot hold
        encoded = json.dumps(msgspec.to_builtins(report), ensure_ascii=False).encode(errors="replace")
    is_restricted = isinstance(report, Page) and bool(report.readers)
    return b'{"format":%d,%b' % (_RESTRICTED_FORMAT if is_restricted else FORMAT, encoded[1:])


def decode_report(data: bytes) -> Report:
    """Decodes a report. Raises NewerFormatError for a later release's, and BadMessageError for any other fault."""
    try:
        report = _decode(data, _report_decoder, "A report", _RESTRICTED_FORMAT)
    except BadMessageError:  # rare, so the usual report is parsed only once
        report = _decode(_without_unusable_keys(data), _report_decoder, "A report", _RESTRICTED_FORMAT)
    if not isinstance(report, End):
        if not report.url:
            raise BadMessageError("`url` is empty")
        numbers = {"version": report.version, "depth": report.depth, "status": report.status}
        if isinstance(report, Page):
            numbers |= {"size": report.size, "images": report.images}
        for name, number in numbers.items():
            if not 0 <= (number or 0) <= MAX_VERSION:
                raise BadMessageError(f"`{name}` must be from 0 to {MAX_VERSION}")
    return report


def _without_unusable_keys(data: bytes) -> bytes:
    """Removes the keys whose value is null, as other programs write for what a page lacks, or of no use."""
    try:
        keys = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError, msgspec.DecodeError):
        return data
    if bytes(keys.get("format", b"")) == b"1" and not _is_group_list(keys.get("readers")):
        keys.pop("readers", None)  # in format 2, readers that cannot be understood refuse the page
    blanks = {name: "" for name in ("title", "text") if name in keys}
    return _encoder.encode(blanks | {name: value for name, value in keys.items() if _is_usable(name, value)})


def _is_group_list(value: msgspec.Raw | None) -> bool:
    try:
        return bool(value and msgspec.json.decode(value, type=list[str]))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return False


def _is_usable(name: str, value: msgspec.Raw) -> bool:
    try:
        return msgspec.json.decode(value, type=_ADDED_KEYS.get(name, Any), strict=False) is not None
    except (ValueError, RecursionError, msgspec.DecodeError):
        return name not in _ADDED_KEYS


def encode_link(link: Link) -> bytes:
    return _encoder.encode({"format": FORMAT, "url": link.url})


def decode_link(data: bytes) -> Link:
    """Decodes a seed from JSON or a bare URL, and raises as `decode_report` does."""
    data = data.removeprefix(codecs.BOM_UTF8).strip()
    try:
        text = _decode(data, _url_decoder, "A fed URL", FORMAT).url if data.startswith(b"{") else data.decode()
    except UnicodeDecodeError:
        raise BadMessageError("it is not UTF-8") from None
    if len(text.splitlines()) > 1:
        raise BadMessageError("it has several lines, and a message holds one URL")
    if (url := normalize(text)) is None:
        raise BadMessageError("it is not a URL that starts with http:// or https://")
    return Link(url)


def _decode(data: bytes, decoder: msgspec.json.Decoder[Decoded], what: str, newest: int) -> Decoded:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        found = _envelope_decoder.decode(data).format
        if found > newest:
            raise NewerFormatError.about(what, found, newest)
        if found < 1:
            raise BadMessageError(f"there is no format {found}")
        return decoder.decode(data)
    except UnicodeDecodeError:
        raise BadMessageError("it is not UTF-8") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise BadMessageError(str(error)) from None


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(compressed: bytes) -> bytes:
    return _codecs.decompressor.decompress(compressed)
