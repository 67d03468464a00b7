"""Sockets for both HTTP engines, straight on asyncio.

httpcore's own back end costs more CPU, and resolves names itself, so that nobody could vet the address.
"""

import asyncio
import os
import re
import ssl
from collections.abc import Iterable
from typing import Any, cast

import httpcore

from crawlbus_fetcher.downloader.dns import Resolver, only_public
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.downloader.tls import explain_tls_failure

_LONGEST_HEAD = 256 * 1024
_MOST_BUFFERED = 256 * 1024
_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_INTERIM_HEAD = re.compile(rb"HTTP/1\.[01] 1(?!01)")


class Socket(asyncio.Protocol, httpcore.AsyncNetworkStream):
    """One connection. It has no timeouts, since one deadline surrounds the whole request."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.has_answered = False  # since the last request was written
        self._buffer = bytearray()
        self._arrival: asyncio.Future[None] | None = None
        self._awaits_head = self._is_paused = self._has_ended = self._was_reset = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.has_answered = True
        self._buffer += data
        if len(self._buffer) > _MOST_BUFFERED and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._has_ended, self._was_reset = True, exc is not None
        self._wake()

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:  # a request has no body, so it comes in one piece
            self.has_answered, self._awaits_head = False, True
            if not self._transport.is_closing():
                self._transport.write(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._awaits_head:
            self._awaits_head = False
            return await self._read_head()
        if not self._buffer:
            await self._receive()
        return self._take(max_bytes)

    async def read_line(self, max_bytes: int) -> bytes:
        """With its line feed."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched, max_bytes)) < 0:
            if (searched := len(self._buffer)) >= max_bytes or self._has_ended:
                raise httpcore.RemoteProtocolError("a line has no end")
            await self._receive()
        return self._take(end + 1)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> "Socket":
        self.has_answered = False  # a proxy's answer to CONNECT is not the host's
        name = (server_hostname or "").removesuffix(".")
        try:
            secured = await asyncio.get_running_loop().start_tls(
                self._transport, self, ssl_context, server_hostname=name
            )
        except (OSError, ValueError) as error:
            raise explain_tls_failure(name, error) from None
        self._transport = cast(asyncio.Transport, secured)
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._has_ended or bool(self._buffer)
        return self._transport.get_extra_info(info)

    async def aclose(self) -> None:
        self.abort()

    def abort(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._transport.abort()

    async def _read_head(self) -> bytes:
        """The whole head in one piece, which also lifts the parser's own, lower limit on its size."""
        searched = 0
        while True:
            if end := _END_OF_HEAD.search(self._buffer, searched, _LONGEST_HEAD):
                head, searched = mend_head(self._take(end.end())), 0
                if head.strip() and not _INTERIM_HEAD.match(head):
                    return head
            elif len(self._buffer) >= _LONGEST_HEAD:
                raise DownloadError("refused", f"the response's headers are larger than {_LONGEST_HEAD // 1024} KiB")
            elif self._has_ended:
                return b""
            else:
                searched = max(len(self._buffer) - 2, 0)
                await self._receive()

    async def _receive(self) -> None:
        if not self._has_ended:
            self._arrival = asyncio.get_running_loop().create_future()
            if self._is_paused:
                self._is_paused = False
                self._transport.resume_reading()
            await self._arrival
        if self._was_reset and not self._buffer:
            raise httpcore.ReadError("the connection was reset")

    def _take(self, count: int) -> bytes:
        data = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return data

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)


class Dialer(httpcore.AsyncNetworkBackend):
    """Opens the socket of one connection. It connects to the very address that it vetted, never to the name."""

    def __init__(self, resolver: Resolver, allow_private: bool) -> None:
        self._resolver, self._allow_private = resolver, allow_private
        self.socket: Socket | None = None

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> Socket:
        addresses = await self._resolver.addresses(host)
        if not self._allow_private:
            addresses = only_public(host, addresses)
        try:
            self.socket = await (_connect(addresses[0], port) if len(addresses) == 1 else _race(addresses, port))
        except OSError as error:
            cause = os.strerror(error.errno).lower() if error.errno else str(error)
            raise DownloadError("unreachable", f"cannot connect to {host}:{port}: {cause}") from None
        return self.socket


async def _connect(address: str, port: int) -> Socket:
    return (await asyncio.get_running_loop().create_connection(Socket, address, port))[1]


async def _race(addresses: list[str], port: int) -> Socket:
    """Tries the next address when one fails or is slow, so that a broken IPv6 route costs only a moment."""
    waiting, attempts = list(addresses), set[asyncio.Task[Socket]]()
    try:
        while True:
            if waiting:
                attempts.add(asyncio.create_task(_connect(waiting.pop(0), port)))
            patience = _NEXT_ADDRESS_SECONDS if waiting else None
            done, _ = await asyncio.wait(attempts, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                attempts.remove(attempt)
                if attempt.exception() is None or not (waiting or attempts):
                    return attempt.result()
    finally:
        for attempt in attempts:
            if not attempt.cancel() and attempt.exception() is None:
                attempt.result().abort()


HEADER_NAME = rb"[\w!#$%&'*+.^`|~-]+"
_OTHER_LINES = rb"(?:(?!content-length:|transfer-encoding:)" + HEADER_NAME + rb":[^\x00\x0a-\x0d]*+\r\n)*+"
_SOUND_HEAD = re.compile(
    rb"HTTP/1\.[01] \d{3}(?: [ -~]*)?\r\n"
    rb"%b(?:(?:content-length: *\d{1,18}|transfer-encoding: *chunked)\r\n%b)?\r\n" % (_OTHER_LINES, _OTHER_LINES),
    re.I,
)
_STATUS_LINE = re.compile(rb"\s*HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})", re.I)
_HEADER_LINE = re.compile(rb"(" + HEADER_NAME + rb")[ \t]*:(.*)", re.S)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_LENGTH = re.compile(rb"\d{1,18}(?: *, *\d{1,18})*")
_CONTROLS_TO_SPACES = bytes.maketrans(b"\x00\x0b\x0c\r", b"    ")


def mend_head(head: bytes) -> bytes:
    """`head` runs from the status line to the blank line. What is not HTTP at all is returned as it is."""
    if _SOUND_HEAD.fullmatch(head) or not (status := _STATUS_LINE.match(head)):
        return head
    lines = [b"HTTP/%b %b" % (b"1.0" if status[1] == b"1.0" else b"1.1", status[2])]
    codings: list[bytes] = []
    lengths: set[int] = set()
    for line in _FOLD.sub(b" ", head.strip()).split(b"\n")[1:]:
        if not (header := _HEADER_LINE.match(line)):
            continue
        name, value = header[1], header[2].translate(_CONTROLS_TO_SPACES).strip()
        if name.lower() == b"transfer-encoding":
            codings += [coding.strip() for coding in value.lower().split(b",")]
        elif name.lower() != b"content-length":
            lines.append(b"%b: %b" % (name, value))
        elif _LENGTH.fullmatch(value):
            lengths.update(map(int, value.split(b",")))
    if b"chunked" in codings:
        lines.append(b"Transfer-Encoding: chunked")
    else:  # lengths that disagree all stay, for the parser to refuse
        lines += [b"Content-Length: %d" % length for length in lengths]
    lines += [b"Content-Encoding: " + coding for coding in codings if coding in (b"gzip", b"deflate")]
    return b"\r\n".join(lines) + b"\r\n\r\n"
