"""Undoes Content-Encoding in bounded memory. httpx's own decoders have no cap, and miss a body that is cut short."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import brotli
import zstandard

from crawlbus_fetcher.downloader.response import DownloadError

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_LABELS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "x-deflate": "deflate", "br": "br", "zstd": "zstd"}
_MOST_LAYERS = 5
_SAMPLE_BYTES = 256
_PIECE_BYTES = 256 * 1024
_CODEC_ERRORS = (zlib.error, brotli.error, zstandard.ZstdError)
_GZIP_START = re.compile(rb"\x1f\x8b")
_ZSTD_START = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_PLAIN_SAMPLE = re.compile(rb"%PDF-|PK\x03\x04|\xff\xfe|\xfe\xff|[^\x00-\x08\x0e-\x1a\x1c-\x1f]*\Z")
_NEVER_COMPRESSED_TYPES = ("text/html", "text/plain", "application/xhtml+xml")


class _Codec(Protocol):
    @property
    def is_finished(self) -> bool: ...

    def expand(self, data: bytes) -> Iterator[bytes]:
        """The output in pieces of bounded size, so that the caller can stop at any time."""


class _Plain:
    is_finished = True

    def expand(self, data: bytes) -> Iterator[bytes]:
        yield data


class _Brotli:
    def __init__(self) -> None:
        self._state = brotli.Decompressor()

    @property
    def is_finished(self) -> bool:
        return bool(self._state.is_finished())

    def expand(self, data: bytes) -> Iterator[bytes]:
        while not self.is_finished and (piece := self._state.process(data, output_buffer_limit=_PIECE_BYTES)):
            yield piece
            data = b""


class _Frames:
    """zlib or zstd. Output is bounded by feeding little at a time. Frames may follow each other; junk is ignored."""

    def __init__(self, new_frame: Callable[[], Any], step: int, frame_start: re.Pattern[bytes] | None = None) -> None:
        self._new_frame, self._step, self._frame_start = new_frame, step, frame_start
        self._frame = new_frame()
        self._after_frame = b""

    @property
    def is_finished(self) -> bool:
        return bool(self._frame.eof)

    def expand(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), self._step):
            rest = data[start : start + self._step]
            while rest := self._input_for_frame(rest):
                yield self._frame.decompress(rest)
                rest = self._frame.unused_data if self._frame.eof else b""

    def _input_for_frame(self, data: bytes) -> bytes:
        if not self._frame.eof:
            return data
        data = self._after_frame + data
        if self._frame_start and self._frame_start.match(data):
            self._frame, self._after_frame = self._new_frame(), b""
            return data
        self._after_frame = data[:4]  # the start of the next frame's signature, or junk
        return b""


def _zlib(window_bits: int, frame_start: re.Pattern[bytes] | None = None) -> _Codec:
    return _Frames(lambda: zlib.decompressobj(window_bits), 4096, frame_start)  # 4 KiB give at most 4 MiB


def _zstd() -> _Codec:
    return _Frames(zstandard.ZstdDecompressor().decompressobj, 128, _ZSTD_START)  # and so do 128 bytes here


_UNSIGNED_CODECS: list[Callable[[], _Codec]] = [lambda: _zlib(15), lambda: _zlib(-15), _Brotli]


def _choose_codec(label: str | None, sample: bytes) -> _Codec:
    """Believes the bytes before the label, which servers often get wrong."""
    if _GZIP_START.match(sample):
        return _zlib(31, _GZIP_START)
    if label is None or not sample:
        return _Plain()
    if _ZSTD_START.match(sample):
        return _zstd()
    looks_plain = bool(_PLAIN_SAMPLE.match(sample))
    if looks_plain and len(sample) >= _SAMPLE_BYTES:
        return _Plain()
    for make in reversed(_UNSIGNED_CODECS) if label == "br" else _UNSIGNED_CODECS:
        trial = make()
        try:
            output = next(trial.expand(sample), b"")
        except _CODEC_ERRORS:
            continue
        if not looks_plain or (trial.is_finished and (output or len(sample) == 1)):
            return make()
    if looks_plain:
        return _Plain()
    raise _undecodable(label)


def _undecodable(label: str | None) -> DownloadError:
    return DownloadError("refused", f"the body cannot be decompressed as {label or 'gzip'}")


class _Layer:
    """One encoding. With no label, it only undoes a gzip that the server did not declare."""

    def __init__(self, label: str | None, limit: int) -> None:
        self._label, self._limit = label, limit
        self._room = 2 * limit + 2 * _PIECE_BYTES  # for input, which could otherwise go on for ever and give nothing
        self._sample = b""
        self._codec: _Codec | None = None

    def expand(self, pieces: Iterable[bytes], is_last: bool) -> Iterator[bytes]:
        try:
            for piece in pieces:
                yield from self._expand(piece, _SAMPLE_BYTES)
                self._room -= len(piece)
                if self._room < 0:
                    raise DownloadError.too_large(self._limit)
            if is_last:
                yield from self._expand(b"", 0)
        except _CODEC_ERRORS:
            raise _undecodable(self._label) from None
        if is_last and self._codec and not self._codec.is_finished:
            raise DownloadError("interrupted", "the compressed body is cut short")

    def _expand(self, piece: bytes, sample_bytes: int) -> Iterator[bytes]:
        if self._codec is None:
            self._sample += piece
            if len(self._sample) < sample_bytes:
                return
            piece, self._sample = self._sample, b""
            self._codec = _choose_codec(self._label, piece[:_SAMPLE_BYTES])
        yield from self._codec.expand(piece)


class BodyDecoder:
    """Collects a body, and stops at the limit: with an error, or with `truncate` by cutting it there."""

    def __init__(self, content_encoding: str, content_type: str, limit: int, truncate: bool) -> None:
        names = (name.strip() for name in reversed(content_encoding.lower().split(",")))
        labels = [_LABELS[name] for name in names if name in _LABELS]  # as browsers do, ignore "none" or "utf-8"
        if len(labels) > _MOST_LAYERS:
            raise DownloadError("refused", f"the body is compressed more than {_MOST_LAYERS} times over")
        self.is_encoded = bool(labels)
        self.is_cut = False
        self._layers = [_Layer(label, limit) for label in labels]
        if content_type.lower().startswith(_NEVER_COMPRESSED_TYPES):
            self._layers.append(_Layer(None, limit))
        self._limit, self._room, self._truncate = limit, limit, truncate
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> None:
        self._collect([data], is_last=False)

    def finish(self) -> bytes:
        if not self.is_cut:
            self._collect([], is_last=True)
        return b"".join(self._pieces)

    def _collect(self, pieces: Iterable[bytes], is_last: bool) -> None:
        for layer in self._layers:
            pieces = layer.expand(pieces, is_last)
        for piece in pieces:
            if len(piece) > self._room:
                if not self._truncate:
                    raise DownloadError.too_large(self._limit)
                self._pieces.append(piece[: self._room])
                self.is_cut = True
                return
            if piece:
                self._pieces.append(piece)
                self._room -= len(piece)
