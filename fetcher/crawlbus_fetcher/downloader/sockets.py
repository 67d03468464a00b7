"""Adapts an asyncio connection to httpcore's stream interface."""

import asyncio
import ssl
from typing import Any, Self, cast

import httpcore

from crawlbus_fetcher.downloader.tls import explain_tls_failure

_MAX_BUFFER_BYTES = 256 * 1024


class Socket(asyncio.Protocol, httpcore.AsyncNetworkStream):
    """Buffers one connection. It ignores httpcore's timeouts, since one deadline surrounds the whole request."""

    _transport: asyncio.Transport  # the innermost layer: TLS, once that has started
    _tcp: asyncio.Transport

    def __init__(self) -> None:
        self.has_answered = False  # since the last write
        self.tls_error: ssl.SSLError | None = None  # that ended the connection
        self._buffer = bytearray()
        self._waiter: asyncio.Future[None] | None = None
        self._is_paused = self._is_closed = self._was_reset = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._tcp = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.has_answered = True
        self._buffer += data
        if len(self._buffer) > _MAX_BUFFER_BYTES and not self._is_paused:
            self._is_paused = True
            self._tcp.pause_reading()  # a paused TLS layer would drop what it holds when the server closes
        self._wake_reader()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed, self._was_reset = True, exc is not None
        self.tls_error = exc if isinstance(exc, ssl.SSLError) else None
        self._wake_reader()

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self.has_answered = False
            if not self._transport.is_closing():
                self._transport.write(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if not self._buffer:
            await self._wait_for_data()
        return self._take(max_bytes)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> Self:
        self.has_answered = False  # a proxy's answer is not the host's
        name, loop = (server_hostname or "").removesuffix("."), asyncio.get_running_loop()
        try:
            secured = await loop.start_tls(self._transport, self, ssl_context, server_hostname=name)
        except (OSError, ValueError) as error:
            raise explain_tls_failure(name, error) from None
        self._transport = cast(asyncio.Transport, secured)
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._is_closed or bool(self._buffer)
        return self._transport.get_extra_info(info)

    async def aclose(self) -> None:
        self.abort()

    def abort(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._transport.abort()

    async def _wait_for_data(self) -> None:
        if not self._is_closed:
            self._waiter = asyncio.get_running_loop().create_future()
            if self._is_paused:
                self._is_paused = False
                self._tcp.resume_reading()
            await self._waiter
        if self._was_reset and not self._buffer:
            raise httpcore.ReadError("the connection was reset")

    def _take(self, count: int) -> bytes:
        data = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return data

    def _wake_reader(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
