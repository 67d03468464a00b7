"""HTTP/1.1 on a direct connection, for heads that `heads` has mended.

httpcore and h11 take a quarter of the event loop's time for this. llhttp is quick, but refuses chunk extensions that
are valid.
"""

import re
import time
from collections.abc import AsyncIterator
from typing import TypeAlias

import httpcore
import httpx

from crawlbus_fetcher.downloader.backend import HEADER_NAME, Socket

RawHeaders: TypeAlias = list[tuple[bytes, bytes]]

KEEP_ALIVE_SECONDS = 30
_READ_BYTES = 64 * 1024
_LONGEST_FRAMING = 100 * 1024  # a chunk's size line, or all trailers together
_SOUND_TARGET = re.compile(rb"[!-~]+")
_SOUND_NAME = re.compile(HEADER_NAME)
_SOUND_VALUE = re.compile(rb"[^\x00\x0a-\x0d]*")
_FINAL_STATUS = re.compile(rb"http/1\.([01]) ([2-9]\d\d)")
_LENGTH = re.compile(rb"\ncontent-length: *(\d+)")
_CLOSES = re.compile(rb"\nconnection:.*close")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,20})[ \t]*(?:;.*|\r?)\n")
_WITHOUT_BODY = (204, 304)


class Exchange(httpx.AsyncByteStream):
    """One request and its response, whose body it streams. It raises httpcore's errors, as a proxy's engine does."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._is_chunked = self._keeps_alive = False
        self._unread: int | None = None  # of the body; None while its end is unknown
        self._expires_at = 0.0

    async def begin(self, target: bytes, headers: RawHeaders) -> tuple[int, RawHeaders]:
        """Sends the request, and returns the response's status and headers."""
        await self._socket.write(_request(target, headers))
        head = await self._socket.read(_READ_BYTES)
        lowered = head.lower()
        lengths = _LENGTH.findall(lowered)
        if not (start := _FINAL_STATUS.match(lowered)) or len(lengths) > 1:
            raise httpcore.RemoteProtocolError("not a valid head")
        status = int(start[2])
        self._keeps_alive = start[1] == b"1" and not _CLOSES.search(lowered)
        if status in _WITHOUT_BODY:
            self._unread = 0
        elif lengths:
            self._unread = int(lengths[0])
        else:
            self._is_chunked = b"\ntransfer-encoding:" in lowered
        lines = [line.partition(b":") for line in head.split(b"\r\n")[1:-2]]
        return status, [(name, value.strip(b" \t")) for name, _, value in lines]

    def __aiter__(self) -> AsyncIterator[bytes]:
        if self._is_chunked:
            return self._read_chunks()
        return self._read_until_close() if self._unread is None else self._read_length()

    async def aclose(self) -> None:
        self._expires_at = time.monotonic() + KEEP_ALIVE_SECONDS

    def is_available(self) -> bool:
        """Whether the connection can take another request."""
        return self._unread == 0 and self._keeps_alive

    def has_expired(self) -> bool:
        return time.monotonic() > self._expires_at or self._socket.get_extra_info("is_readable")

    async def _read_until_close(self) -> AsyncIterator[bytes]:
        while piece := await self._socket.read(_READ_BYTES):
            yield piece

    async def _read_length(self) -> AsyncIterator[bytes]:
        while self._unread:
            piece = await self._read_some(self._unread)
            self._unread -= len(piece)
            yield piece

    async def _read_chunks(self) -> AsyncIterator[bytes]:
        while size := _chunk_size(await self._socket.read_line(_LONGEST_FRAMING)):
            while size:
                piece = await self._read_some(size)
                size -= len(piece)
                yield piece
            if (await self._socket.read_line(len(b"\r\n"))).strip():
                raise httpcore.RemoteProtocolError("a chunk is longer than its size")
        room = _LONGEST_FRAMING
        while (trailer := await self._socket.read_line(room)).strip():
            room -= len(trailer)
        self._unread = 0

    async def _read_some(self, most: int) -> bytes:
        if not (piece := await self._socket.read(min(most, _READ_BYTES))):
            raise httpcore.RemoteProtocolError("the body is cut short")
        return piece


def _chunk_size(line: bytes) -> int:
    if not (size := _CHUNK_SIZE.fullmatch(line)):
        raise httpcore.RemoteProtocolError("not the size of a chunk")
    return int(size[1], 16)


def _request(target: bytes, headers: RawHeaders) -> bytes:
    is_sound = all(_SOUND_NAME.fullmatch(name) and _SOUND_VALUE.fullmatch(value) for name, value in headers)
    if not is_sound or not _SOUND_TARGET.fullmatch(target):
        raise httpcore.LocalProtocolError("a character that HTTP does not allow")
    return b"GET %b HTTP/1.1\r\n%b\r\n\r\n" % (target, b"\r\n".join(map(b": ".join, headers)))
