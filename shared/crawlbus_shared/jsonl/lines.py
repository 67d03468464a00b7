"""From the bytes of a file to its lines in UTF-8, in bounded memory and without waiting for more than has come."""

import codecs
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
        """A power cut can leave zeros in place of the end of a file."""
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


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 in which JSON starts with these bytes, or None for UTF-8."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, b"{\0", b"\r\0", b"\n\0")):
        return "utf-16-le"
    return "utf-16-be" if head.startswith((codecs.BOM_UTF16_BE, b"\0{", b"\0\r", b"\0\n")) else None


def content_of(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unzips where the first bytes call for it, whatever the file's name."""
    head = _head(chunks)
    whole = chain([head], chunks)
    yield from Gunzip(whole) if head.startswith(GZIP_MAGIC) else whole


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = _head(chunks)
    whole = chain([head], chunks)
    if encoding := wide_encoding(head):
        # What is not Unicode stays so, and spoils only its own line.
        decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
        yield from (decoder.decode(chunk).encode(errors="surrogatepass") for chunk in whole)
    else:
        yield from whole


def _head(chunks: Iterator[bytes]) -> bytes:
    head = b""
    for chunk in chunks:
        if len(head := head + chunk) >= 4:
            break
    return head


def split_lines(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines that each chunk completes, with their line ends. One over MAX_LINE_BYTES is cut a little past that."""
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
