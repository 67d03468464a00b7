"""Text files as people save them. Nothing here seeks or reads far ahead, so a slow pipe works too."""

import codecs
import io
from typing import IO, Any, TextIO

_CHUNK = 64 * 1024
_FALLBACK = "crawlbus-windows-1252"
_BYTE_ORDER_MARKS = (  # UTF-32's begins with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)

BinaryStream = IO[bytes] | io.BufferedIOBase | io.RawIOBase


def open_text(stream: BinaryStream) -> TextIO:
    """Decodes UTF-8, UTF-16 or Windows-1252, drops a BOM, and turns every line ending into a line feed.

    Decoding never fails. Closing the result closes `stream`.
    """
    head, whole = peek(stream)
    encoding = detect_encoding(head)
    return io.TextIOWrapper(whole, encoding, _FALLBACK if encoding.startswith("utf-8") else "replace")


def detect_encoding(head: bytes) -> str:
    """The Unicode encoding of a file that starts with these bytes."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    for encoding, low, high in (("utf-16-le", head[0::2], head[1::2]), ("utf-16-be", head[1::2], head[0::2])):
        starts_in_ascii = high[:2] == b"\0\0" and 0 not in low[:2]
        mostly_ascii = high.count(0) > len(high) / 4 + 4 * low.count(0)
        if starts_in_ascii or mostly_ascii:
            return encoding
    return "utf-8"


def peek(stream: BinaryStream, at_least: int = 4) -> tuple[bytes, io.BufferedReader]:
    """The bytes that are ready at the start of a stream, and a stream that yields all of it, those included."""
    head = b""
    while len(head) < at_least and (more := _read_ready(stream, _CHUNK)):
        head += more
    return head, io.BufferedReader(_Replay(head, stream), _CHUNK)


def _read_ready(stream: BinaryStream, size: int) -> bytes:
    return getattr(stream, "read1", stream.read)(size) or b""


class _Replay(io.RawIOBase):
    def __init__(self, head: bytes, rest: BinaryStream) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head[: len(buffer)], self._head[len(buffer) :]
        data = data or _read_ready(self._rest, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._rest.close()
        super().close()


def _read_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    # Deciding byte by byte needs no second pass, and copes with a file that two editors have appended to.
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_FALLBACK, _read_as_windows_1252)
