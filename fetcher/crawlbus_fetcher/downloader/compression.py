"""Undoes Content-Encoding in bounded memory. httpx's own decoders have no cap, and miss a body that is cut short."""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, Protocol

import brotli
import zstandard

from crawlbus_fetcher.downloader.response import DownloadError

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_ENCODINGS = {name: name.removeprefix("x-") for name in ("gzip", "x-gzip", "deflate", "x-deflate", "br", "zstd")}
_MAX_LAYERS = 5
_SAMPLE_BYTES = 256
_MAX_PIECE_BYTES = 256 * 1024
_CODEC_ERRORS = (zlib.error, brotli.error, zstandard.ZstdError)
_GZIP_SIGNATURE = re.compile(rb"\x1f\x8b")
_ZSTD_SIGNATURE = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_PLAIN_SAMPLE = re.compile(rb"%PDF-|PK\x03\x04|\xff\xfe|\xfe\xff|[^\x00-\x08\x0e-\x1a\x1c-\x1f]*\Z")
_NEVER_COMPRESSED_TYPES = ("text/html", "text/plain", "application/xhtml+xml")


class _Codec(Protocol):
    @property
    def is_finished(self) -> bool: ...

    def decompress(self, data: bytes) -> Iterator[bytes]:
        """Yield the output in pieces of bounded size, so that the caller can stop at any time."""


class _Identity:
    is_finished = True

    def decompress(self, data: bytes) -> Iterator[bytes]:
        yield data


class _Brotli:
    def __init__(self) -> None:
        self._state = brotli.Decompressor()

    @property
    def is_finished(self) -> bool:
        return bool(self._state.is_finished())

    def decompress(self, data: bytes) -> Iterator[bytes]:
        while not self.is_finished and (piece := self._state.process(data, output_buffer_limit=_MAX_PIECE_BYTES)):
            yield piece
            data = b""


class _FramedCodec:
    """Decompresses consecutive zlib or zstd frames and ignores trailing junk. Small inputs bound the output."""

    def __init__(self, new_frame: Callable[[], Any], step: int, frame_start: re.Pattern[bytes] | None = None) -> None:
        self._new_frame, self._step, self._frame_start = new_frame, step, frame_start
        self._frame = new_frame()
        self._after_frame = b""

    @property
    def is_finished(self) -> bool:
        return bool(self._frame.eof)

    def decompress(self, data: bytes) -> Iterator[bytes]:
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
    return _FramedCodec(lambda: zlib.decompressobj(window_bits), 4096, frame_start)  # 4 KiB give at most 4 MiB


def _zstd() -> _Codec:
    return _FramedCodec(zstandard.ZstdDecompressor().decompressobj, 128, _ZSTD_SIGNATURE)  # and so do 128 bytes here


_CODECS_WITHOUT_SIGNATURE: list[Callable[[], _Codec]] = [lambda: _zlib(15), lambda: _zlib(-15), _Brotli]


def _choose_codec(encoding: str | None, sample: bytes) -> _Codec:
    """Choose a codec by the body's first bytes, since servers often declare the wrong encoding."""
    if _GZIP_SIGNATURE.match(sample):
        return _zlib(31, _GZIP_SIGNATURE)
    if encoding is None or not sample:
        return _Identity()
    if _ZSTD_SIGNATURE.match(sample):
        return _zstd()
    looks_plain = bool(_PLAIN_SAMPLE.match(sample))
    if looks_plain and len(sample) >= _SAMPLE_BYTES:
        return _Identity()
    for make in reversed(_CODECS_WITHOUT_SIGNATURE) if encoding == "br" else _CODECS_WITHOUT_SIGNATURE:
        trial = make()
        try:
            output = next(trial.decompress(sample), b"")
        except _CODEC_ERRORS:
            continue
        if not looks_plain or (trial.is_finished and (output or len(sample) == 1)):
            return make()
    if looks_plain:
        return _Identity()
    raise _undecodable(encoding)


def _undecodable(encoding: str | None) -> DownloadError:
    return DownloadError("refused", f"the body cannot be decompressed as {encoding or 'gzip'}")


class _Layer:
    """Undoes one content encoding. Given None, it only undoes a gzip that the server did not declare."""

    def __init__(self, encoding: str | None, limit: int) -> None:
        self._encoding, self._limit = encoding, limit
        self._remaining = 2 * limit + 2 * _MAX_PIECE_BYTES  # of input, which could be endless and give nothing
        self._sample = b""
        self._codec: _Codec | None = None

    def decompress(self, pieces: Iterable[bytes], is_last: bool) -> Iterator[bytes]:
        try:
            for piece in pieces:
                yield from self._decompress(piece, _SAMPLE_BYTES)
                self._remaining -= len(piece)
                if self._remaining < 0:
                    raise DownloadError.too_large(self._limit)
            if is_last:
                yield from self._decompress(b"", 0)
        except _CODEC_ERRORS:
            raise _undecodable(self._encoding) from None
        if is_last and self._codec and not self._codec.is_finished:
            raise DownloadError("interrupted", "the compressed body is cut short")

    def _decompress(self, piece: bytes, sample_bytes: int) -> Iterator[bytes]:
        if self._codec is None:
            self._sample += piece
            if len(self._sample) < sample_bytes:
                return
            piece, self._sample = self._sample, b""
            self._codec = _choose_codec(self._encoding, piece[:_SAMPLE_BYTES])
        yield from self._codec.decompress(piece)


class BodyDecoder:
    """Collects and decompresses a body. Past the limit it raises DownloadError or, with `truncate`, stops."""

    def __init__(
        self, content_encoding: str, content_type: str, limit: int, truncate: bool, output: IO[bytes] | None = None
    ) -> None:
        names = (name.strip() for name in reversed(content_encoding.lower().split(",")))
        encodings = [_ENCODINGS[name] for name in names if name in _ENCODINGS]  # browsers also ignore "utf-8" here
        if len(encodings) > _MAX_LAYERS:
            raise DownloadError("refused", f"the body is compressed more than {_MAX_LAYERS} times over")
        self.is_encoded = bool(encodings)
        self.is_truncated = False
        self._layers = [_Layer(encoding, limit) for encoding in encodings]
        if content_type.lower().startswith(_NEVER_COMPRESSED_TYPES):
            self._layers.append(_Layer(None, limit))
        self._limit, self._remaining, self._truncate = limit, limit, truncate
        self._output = io.BytesIO() if output is None else output

    def feed(self, data: bytes) -> None:
        self._collect([data], is_last=False)

    def flush(self) -> None:
        """Writes the end of the body to the output."""
        if not self.is_truncated:
            self._collect([], is_last=True)

    def finish(self) -> bytes:
        """Returns the whole body."""
        self.flush()
        self._output.seek(0)
        return self._output.read()

    def _collect(self, pieces: Iterable[bytes], is_last: bool) -> None:
        for layer in self._layers:
            pieces = layer.decompress(pieces, is_last)
        for piece in pieces:
            if len(piece) > self._remaining:
                if not self._truncate:
                    raise DownloadError.too_large(self._limit)
                self._output.write(piece[: self._remaining])
                self.is_truncated = True
                return
            self._remaining -= self._output.write(piece)
