"""Opens connections for httpcore.

httpcore's own back end costs more CPU, and resolves names itself, so that the address could not be checked.
"""

import asyncio
import os
from collections.abc import Iterable

import httpcore

from crawlbus_fetcher.downloader.dns import Resolver, require_public
from crawlbus_fetcher.downloader.repair import RepairingSocket
from crawlbus_fetcher.downloader.response import DownloadError

_NEXT_ADDRESS_DELAY = 0.25  # seconds, from RFC 8305


class NetworkBackend(httpcore.AsyncNetworkBackend):
    """Opens the socket of one connection. It connects to the very address that it checked, never to the name."""

    def __init__(self, resolver: Resolver, allow_private: bool) -> None:
        self._resolver, self._allow_private = resolver, allow_private
        self.socket: RepairingSocket | None = None

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> RepairingSocket:
        addresses = await self._resolver.resolve(host)
        if not self._allow_private:
            addresses = require_public(host, addresses)
        try:
            self.socket = await (
                _connect(addresses[0], port) if len(addresses) == 1 else _connect_to_any(addresses, port)
            )
        except OSError as error:
            cause = os.strerror(error.errno).lower() if error.errno else str(error)
            raise DownloadError("unreachable", f"cannot connect to {host}:{port}: {cause}") from None
        return self.socket


async def _connect(address: str, port: int) -> RepairingSocket:
    return (await asyncio.get_running_loop().create_connection(RepairingSocket, address, port))[1]


async def _connect_to_any(addresses: list[str], port: int) -> RepairingSocket:
    """Try the next address when one fails or is slow, so that a broken IPv6 route costs only a moment."""
    waiting, attempts = list(addresses), set[asyncio.Task[RepairingSocket]]()
    try:
        while True:
            if waiting:
                attempts.add(asyncio.create_task(_connect(waiting.pop(0), port)))
            timeout = _NEXT_ADDRESS_DELAY if waiting else None
            done, _ = await asyncio.wait(attempts, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                attempts.remove(attempt)
                if attempt.exception() is None or not (waiting or attempts):
                    return attempt.result()
    finally:
        for attempt in attempts:
            if not attempt.cancel() and attempt.exception() is None:
                attempt.result().abort()
