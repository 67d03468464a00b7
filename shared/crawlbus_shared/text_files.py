"""Opens the text files that users save, in UTF-8, UTF-16 or Windows-1252. Slow pipes work too."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_PADDING = b"\0\x1a"  # what a power cut or DOS leaves at the end of a file
_CHUNK_BYTES = 64 * 1024

BinaryStream = IO[bytes] | io.BufferedIOBase


class EncodingError(OSError):
    """The file is not text in one supported encoding. Callers report it as any other failure to read."""

    def __init__(self) -> None:
        super().__init__(None, "it is not text in one of UTF-8, UTF-16 and Windows-1252; save it as UTF-8")


def open_text(stream: BinaryStream) -> "io.TextIOWrapper[io.BufferedReader]":
    """Wrap a binary stream as text, without a BOM and with universal newlines. Closing it closes `stream`."""
    return io.TextIOWrapper(io.BufferedReader(_Utf8Stream(stream), _CHUNK_BYTES), "utf-8")


def _read_chunks(stream: BinaryStream) -> Iterator[bytes]:
    """Yield the bytes as they arrive. A chunk that may end inside a character is continued to the end of its line."""
    read = getattr(stream, "read1", stream.read)
    while chunk := read(_CHUNK_BYTES):
        yield chunk if chunk[-1:].isascii() else chunk + stream.readline(_CHUNK_BYTES)


def _decode(chunks: Iterator[bytes]) -> Iterator[str]:
    import chardet

    try:
        for chunk in chunks:
            encoding = chardet.detect(chunk.rstrip(_PADDING), include_encodings=_ENCODINGS)["encoding"]
            if encoding in ("ascii", None):  # the first accent may come much later, and a pipe cannot be read ahead
                yield chunk.decode("ascii")
            else:
                yield from codecs.iterdecode(chain([chunk], chunks), str(encoding))
    except UnicodeError:
        raise EncodingError from None


class _Utf8Stream(io.RawIOBase):
    """Transcodes a stream to UTF-8 as its bytes arrive."""

    def __init__(self, stream: BinaryStream) -> None:
        self._stream, self._pending = stream, b""
        self._texts = filter(None, (text.lstrip("\ufeff") for text in _decode(_read_chunks(stream))))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pending or next(self._texts, "").encode()
        size = min(len(data), len(buffer))
        buffer[:size], self._pending = data[:size], data[size:]
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()
