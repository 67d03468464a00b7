"""HTTP/1.1 on a direct connection. llhttp frames the responses, for a fraction of the CPU that httpcore takes."""

import re
import time
from collections.abc import AsyncIterator
from typing import TypeAlias

import httpcore
import httptools
import httpx

from crawlbus_fetcher.web.network import Socket

RawHeaders: TypeAlias = list[tuple[bytes, bytes]]

KEEP_ALIVE_SECONDS = 30
_READ_BYTES = 64 * 1024
_LONGEST_FRAMING = 256 * 1024  # between two pieces of a body: chunk extensions, or trailers
_CLOSES = re.compile(rb"\nconnection:.*close")
_SOUND_TARGET = re.compile(rb"[!-~]+")
_SOUND_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_SOUND_VALUE = re.compile(rb"[^\x00\x0a-\x0d]*")


class _Message:
    """What llhttp has read of one response."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.on_body = self.pieces.append
        self.is_complete = False

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise httptools.HttpParserError("a second response, which nothing asked for")

    def on_message_complete(self) -> None:
        self.is_complete = True


class Exchange(httpx.AsyncByteStream):
    """One request and its response, whose body it streams. It raises httpcore's errors, as a proxy's engine does."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._message = _Message()
        self._parser = httptools.HttpResponseParser(self._message)
        self._parser.set_dangerous_leniencies(lenient_headers=True, lenient_spaces_after_chunk_size=True)
        self._ends_at_close = False
        self._keeps_alive = False
        self._expires_at = 0.0

    async def begin(self, target: bytes, headers: RawHeaders) -> tuple[int, RawHeaders]:
        """Sends the request, and returns the response's status and headers."""
        await self._socket.write(_request(target, headers))
        head = await self._socket.read(_READ_BYTES)
        self._feed(head)
        if (status := self._parser.get_status_code()) < 200:
            raise httpcore.RemoteProtocolError("no response")
        lines = [line.partition(b":") for line in head.split(b"\r\n")[1:-2]]
        lowered = head.lower()
        self._ends_at_close = b"\ncontent-length:" not in lowered and b"\ntransfer-encoding:" not in lowered
        self._keeps_alive = head.startswith(b"HTTP/1.1") and not _CLOSES.search(lowered)
        return status, [(name, value.strip(b" \t")) for name, _, value in lines]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        message, framing = self._message, 0
        while not message.is_complete:
            if not (data := await self._socket.read(_READ_BYTES)):
                if self._ends_at_close:
                    return
                raise httpcore.RemoteProtocolError("the body is cut short")
            self._feed(data)
            if message.pieces:
                piece, framing = b"".join(message.pieces), 0
                message.pieces.clear()
                yield piece
            elif (framing := framing + len(data)) > _LONGEST_FRAMING:
                raise httpcore.RemoteProtocolError("the framing of the body has no end")

    async def aclose(self) -> None:
        self._expires_at = time.monotonic() + KEEP_ALIVE_SECONDS

    def is_available(self) -> bool:
        """Whether the connection can take another request."""
        return self._message.is_complete and self._keeps_alive

    def has_expired(self) -> bool:
        return time.monotonic() > self._expires_at or self._socket.get_extra_info("is_readable")

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._keeps_alive = False
            if not self._message.is_complete:  # what follows a whole response spoils only the connection
                raise httpcore.RemoteProtocolError("not valid HTTP") from None


def _request(target: bytes, headers: RawHeaders) -> bytes:
    is_sound = all(_SOUND_NAME.fullmatch(name) and _SOUND_VALUE.fullmatch(value) for name, value in headers)
    if not is_sound or not _SOUND_TARGET.fullmatch(target):
        raise httpcore.LocalProtocolError("a character that HTTP does not allow")
    return b"GET %b HTTP/1.1\r\n%b\r\n\r\n" % (target, b"\r\n".join(map(b": ".join, headers)))
