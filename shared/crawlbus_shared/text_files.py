"""Opens the text files that users save, in UTF-8, UTF-16 or Windows-1252. Slow pipes work too."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_CHUNK_BYTES = 64 * 1024
_WHOLE_CHARACTERS = re.compile(rb"(?:..)*[\0-\x7f]{2}|", re.DOTALL)  # a cut that is safe in all of ENCODINGS

BinaryStream = IO[bytes] | io.BufferedIOBase


class EncodingError(OSError):
    """The file is not text in one supported encoding. Callers report it as any other failure to read."""

    def __init__(self) -> None:
        super().__init__(None, "it is not text in one of UTF-8, UTF-16 and Windows-1252; save it as UTF-8")


def open_text(stream: BinaryStream) -> "io.TextIOWrapper[io.BufferedReader]":
    """Wrap a binary stream as text, without a BOM and with universal newlines. Closing it closes `stream`."""
    return io.TextIOWrapper(io.BufferedReader(_Utf8Stream(stream), _CHUNK_BYTES), "utf-8")


def _detect_encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Lists and settings are not prose, so no reading is rejected as too messy, and mojibake can outscore UTF-8.
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    best = min(matches, key=lambda match: (match.encoding != "utf_8" or "\0" in str(match), match), default=None)
    if best is None:
        raise EncodingError
    return best.encoding


def _decode(chunks: Iterator[bytes]) -> Iterator[str]:
    for head in chunks:
        if head.isascii() and b"\0" not in head:  # says nothing yet about the encoding
            yield head.decode()
            continue
        while len(head) < _CHUNK_BYTES and not head.endswith((b"\n", b"\r", b"\0")) and (more := next(chunks, b"")):
            head += more
        sample = head if len(head) < _CHUNK_BYTES else _WHOLE_CHARACTERS.findall(head)[0] or head
        try:
            yield from (
                text.lstrip("\ufeff") for text in codecs.iterdecode(chain([head], chunks), _detect_encoding(sample))
            )
        except UnicodeError:
            raise EncodingError from None


class _Utf8Stream(io.RawIOBase):
    """Transcodes a stream to UTF-8 as its bytes arrive."""

    def __init__(self, stream: BinaryStream) -> None:
        read = getattr(stream, "read1", stream.read)
        self._stream, self._pending = stream, b""
        self._texts = filter(None, _decode(iter(lambda: read(_CHUNK_BYTES), b"")))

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
