"""Splits a file into UTF-8 lines, in bounded memory and without waiting for more input than has arrived."""

import codecs
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 4 * 1024 * 1024
MAX_LINE_BYTES = 128 * 1024 * 1024
_INFLATE_BYTES = 64 * 1024  # zlib copies the input that it leaves over, once for each gzip member


def chunks_of_file(descriptor: int, start: int, end: int) -> Iterator[bytes]:
    while start < end and (chunk := os.pread(descriptor, min(CHUNK_BYTES, end - start), start)):
        start += len(chunk)
        yield chunk


def chunks_of_stream(descriptor: int) -> Iterator[bytes]:
    while chunk := os.read(descriptor, CHUNK_BYTES):
        yield chunk


class Gunzip:
    """Iterates over the content of gzip members. Raises EOFError if the last is cut short, zlib.error on damage."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._member = zlib.decompressobj(wbits=31)
        self._offset = 0
        self.whole_bytes = 0  # of the input, up to the end of the last whole member

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            content = bytearray()
            try:
                for start in range(0, len(chunk), _INFLATE_BYTES):
                    for piece in self._inflate(chunk[start : start + _INFLATE_BYTES]):
                        content += piece
                        if len(content) >= CHUNK_BYTES:
                            yield bytes(content)
                            content.clear()
            except zlib.error:
                yield bytes(content)
                if self._only_zeros_follow(chunk, start + _INFLATE_BYTES):
                    raise EOFError from None
                raise
            yield bytes(content)
        if self._offset > self.whole_bytes:
            raise EOFError

    def _only_zeros_follow(self, chunk: bytes, start: int) -> bool:
        """Return whether the rest of the input is zeros, which a power cut can leave at the end of a file."""
        rest = chain([chunk[start:]], self._chunks)
        return chunk.endswith(bytes(8)) and not any(part.strip(b"\0") for part in rest)

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        self._offset += len(data)
        while True:
            piece = self._member.decompress(data, CHUNK_BYTES)
            yield piece
            if self._member.eof:
                data = self._member.unused_data
                self.whole_bytes = self._offset - len(data)
                self._member = zlib.decompressobj(wbits=31)
            else:
                data = self._member.unconsumed_tail
            if not data and not piece:
                return


def is_utf8(head: bytes) -> bool:
    """Return whether JSON that starts with these bytes is in UTF-8, and not in UTF-16 or UTF-32."""
    return _detect_encoding(head).startswith("utf-8")


def _detect_encoding(head: bytes) -> str:
    return json.detect_encoding(head[:4] if any(head[:4]) else b"")  # zeros left by a power cut are not UTF-32


def content_of(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the content, decompressed if it starts like gzip, whatever the file's name."""
    head = _head(chunks)
    whole = chain([head], chunks)
    yield from Gunzip(whole) if head.startswith(GZIP_MAGIC) else whole


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Transcode UTF-16 and UTF-32 to UTF-8."""
    head = _head(chunks)
    whole = chain([head], chunks)
    if is_utf8(head):
        yield from whole
    else:  # an unpaired surrogate is kept, so that it invalidates only its own line
        decoder = codecs.getincrementaldecoder(_detect_encoding(head))("surrogatepass")
        yield from (decoder.decode(chunk).encode(errors="surrogatepass") for chunk in whole)


def _head(chunks: Iterator[bytes]) -> bytes:
    head = b""
    for chunk in chunks:
        if len(head := head + chunk) >= 4:
            break
    return head


def split_lines(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Yield the lines that each chunk completes, with their line ends. A line is cut soon after MAX_LINE_BYTES."""
    unfinished, after_return = bytearray(), False
    for chunk in filter(None, chunks):
        lines = (chunk.removeprefix(b"\n") if after_return else chunk).splitlines(keepends=True)
        after_return = chunk.endswith(b"\r")
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
            yield lines
        if len(unfinished) <= MAX_LINE_BYTES:
            unfinished += rest
    if unfinished:
        yield [bytes(unfinished)]
