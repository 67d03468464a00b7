"""The `warc` source: pages from web archives."""

import asyncio
import io
import logging
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, cast

import httpx

from crawlbus_fetcher.downloader.compression import BodyDecoder
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.sources.saved import Found, Saved, SavedPages
from crawlbus_fetcher.sources.warc_file import (
    PARTIAL_BODY,
    BrokenWarcError,
    Capture,
    Record,
    check_signature,
    read_records,
)
from crawlbus_fetcher.sources.warc_revisits import Revisit, Revisits
from crawlbus_shared.errors import BadMessageError, ConfigError, CrawlbusError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.items import End, Failed, Response, next_version
from crawlbus_shared.serialization import MAX_VERSION, decode_report
from crawlbus_shared.settings import setting
from crawlbus_shared.storages.warc_records import REPORT_TYPE, VERSION_FIELD, check_format
from crawlbus_shared.urls import normalize, path_of

log = logging.getLogger(__name__)

_STATUS = re.compile("[0-9]{3}")
_CHUNK_START = re.compile(rb"[0-9A-Fa-f]+[ \t]*(?:[;\r\n]|\Z)")


@dataclass
class WarcSource(SavedPages):
    """Reads the responses in WARC files as if they had been fetched. Needs the `warc` extra."""

    path: Annotated[Path, setting("A WARC file, plain or gzipped, or a folder of them.")]

    def __post_init__(self) -> None:
        require_extra("warc", "warcio")

    async def open(self) -> None:
        await self._start(self._find(await asyncio.to_thread(self._list_files)))

    def _list_files(self) -> list[Path]:
        files = [self.path]
        if self.path.is_dir():
            files = sorted(file for file in self.path.rglob("[!.]*") if file.name.endswith((".warc", ".warc.gz")))
        if not files:
            raise ConfigError(f"{self.path} holds no .warc or .warc.gz file. Check the path.")
        for file in files:
            check_signature(file)
        return files

    def _find(self, files: list[Path]) -> Generator[Found]:
        self._revisits = Revisits()
        for search in (self._find_in, self._find_revisited_in):
            for file in files:
                try:
                    yield from search(file)
                except OSError as error:
                    raise CrawlbusError(f"Cannot read {file}: {error.strerror}. Fix that and run again.") from None
        if urls := self._revisits.unresolved_urls():
            self.progress.notes.append(
                f"Some revisit records were skipped, since they repeat captures that are not in {self.path} (URLs: "
                f"{len(urls):,}, such as {urls[0]}). To read them, put the earlier archives in the same folder."
            )

    def _read(self, file: Path) -> Iterator[Record]:
        # Twice the limit leaves room for the headers and the framing of chunks.
        return read_records(file, 2 * self._largest_body + 65536)

    def _find_revisited_in(self, file: Path) -> Iterator[Found]:
        """Reads a file again for the bodies of revisits, which are too many to keep in memory."""
        if not self._revisits:
            return
        with suppress(BrokenWarcError):  # the first pass has reported it
            for record in self._read(file):
                if _has_response(record):
                    for revisit in self._revisits.take(record):
                        capture = revisit.with_body_of(record.capture())
                        yield self._convert_capture(revisit.url, revisit.version, revisit.fetched_at, capture)

    def _find_in(self, file: Path) -> Iterator[Found]:
        number = 0
        try:
            for number, record in enumerate(self._read(file), 1):
                try:
                    if found := self._convert_record(record, file):
                        yield found
                except BadMessageError as error:
                    self._skip(f"{file}: record {number} is skipped: {error}")
        except BrokenWarcError as error:
            if error.is_at_end:
                self._skip(f"{file} breaks off after record {number}; the records up to there were read.")
            else:
                self.progress.failures.append(
                    f"{file} is damaged after record {number}, and the rest was not read. Get an undamaged copy of it."
                )

    def _skip(self, message: str) -> None:
        self.progress.set_aside += 1
        log.warning("%s", message)

    def _convert_record(self, record: Record, file: Path) -> Found | None:
        kind = record.field("WARC-Type")
        if kind == "warcinfo":
            check_format(record.payload or b"", file)
        elif kind == "metadata" and record.field("Content-Type") == REPORT_TYPE:
            report = decode_report(record.payload or b"")
            return None if isinstance(report, End) else report
        elif kind in ("response", "resource") and (url := _url_of(record)):
            return self._convert_response(url, record)
        elif kind == "revisit" and (url := _url_of(record)):
            return self._convert_revisit(url, record)
        return None

    def _convert_response(self, url: str, record: Record) -> Found | None:
        version, fetched_at = _version_and_time(record)
        if record.http is None and record.field("WARC-Type") == "response":
            raise BadMessageError("it holds no HTTP response")
        if _status_of(record) == 304:  # says nothing new, and its date must not outrank the copy that it confirms
            return None
        if record.is_head_cut:
            detail = "the archive holds only a part of the headers"
            return Failed(url=url, version=version, fetched_at=fetched_at, detail=detail)
        return self._convert_capture(url, version, fetched_at, record.capture())

    def _convert_revisit(self, url: str, record: Record) -> Found | None:
        version, fetched_at = _version_and_time(record)
        status = _status_of(record)
        own = record.capture() if record.http and status != 304 else None
        if own and not 200 <= status < 300:  # its body does not matter
            return self._convert_capture(url, version, fetched_at, own)
        self._revisits.add(Revisit(url, version, fetched_at, own), record)
        return None

    def _convert_capture(self, url: str, version: int, fetched_at: float, capture: Capture) -> Found:
        if capture.payload is None:
            return self._too_large(url, version)
        status = int(capture.status)
        try:
            response = self._response(status, capture, capture.payload)
        except DownloadError as error:
            if error.kind == "too-large":
                return self._too_large(url, version)
            return Failed(url=url, version=version, fetched_at=fetched_at, status=status, detail=error.detail)
        return Saved(url, version, response, fetched_at)

    def _response(self, status: int, capture: Capture, payload: bytes) -> Response:
        headers = httpx.Headers([(name.encode(), value.encode()) for name, value in capture.headers])
        if not 200 <= status < 300:
            return Download(status, headers).to_response()
        if capture.defect:
            raise DownloadError("interrupted", capture.defect)
        encoding, content_type = headers.get("content-encoding", ""), headers.get("content-type", "")
        decoder = BodyDecoder(encoding, content_type, self._largest_body, truncate=False)
        decoder.feed(_whole_body(payload, headers))
        return Download(status, headers, decoder.finish()).to_response()


def _whole_body(payload: bytes, headers: httpx.Headers) -> bytes:
    """Removes the framing of chunks, and raises DownloadError if the body ends early."""
    if "chunked" not in headers.get("transfer-encoding", "").lower():
        length = re.match(r"[0-9]{1,18}", headers.get("content-length", ""))
        if length and len(payload) < int(length[0]):
            raise DownloadError("interrupted", PARTIAL_BODY)
        return payload
    if payload and not _CHUNK_START.match(payload):  # some archivers join the chunks and keep the header
        return payload
    stream = io.BytesIO(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + payload)
    response = HTTPResponse(cast(Any, SimpleNamespace(makefile=lambda _: stream)))
    try:
        response.begin()
        return response.read()
    except (HTTPException, OverflowError, ValueError):
        raise DownloadError("interrupted", PARTIAL_BODY) from None


def _status_of(record: Record) -> int:
    if not _STATUS.fullmatch(status := record.capture().status):
        raise BadMessageError("its HTTP status is not valid")
    return int(status)


def _has_response(record: Record) -> bool:
    """Tells whether a record can be the original of a revisit."""
    if record.http is None:
        return record.field("WARC-Type") == "resource"
    status = record.capture().status
    is_usable = bool(_STATUS.fullmatch(status)) and status != "304" and not record.is_head_cut
    return is_usable and record.field("WARC-Type") == "response"


def _url_of(record: Record) -> str | None:
    """Return the record's URL, or None for robots.txt and for an archiver's own records, such as dns: ones."""
    target = record.field("WARC-Target-URI")
    if target.startswith("file:///"):
        return target
    url = normalize(target)
    return url if url and path_of(url) != "/robots.txt" else None


def _version_and_time(record: Record) -> tuple[int, float]:
    try:
        moment = datetime.fromisoformat(record.field("WARC-Date"))
    except ValueError:
        raise BadMessageError("its WARC-Date is not valid") from None
    fetched_at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    stored = record.field(VERSION_FIELD)
    version = min(int(stored), MAX_VERSION) if re.fullmatch("[0-9]{1,30}", stored) else next_version(now=fetched_at)
    return version, fetched_at
