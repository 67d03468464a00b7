"""Resolves host names, and tells public addresses from private ones."""

import asyncio
import ipaddress
import socket
import threading
import time
from concurrent.futures import Future

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.lru import LruDict

_CACHE_TTL = 60
_MAX_CACHED_NAMES = 2000
_IPV4_PREFIXES = [ipaddress.IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96")]  # mapped, NAT64


def is_public(address: str) -> bool:
    """Tell whether an address is on the public internet. An IPv4 address wrapped in IPv6 is judged as itself."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _IPV4_PREFIXES):
            ip = ipaddress.IPv4Address(ip.packed[-4:])
        elif ip.sixtofour:
            ip = ip.sixtofour
        elif ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def require_public(name: str, addresses: list[str]) -> list[str]:
    """Return the public ones among a host's addresses. Raise DownloadError if there are none."""
    if public := [address for address in addresses if is_public(address)]:
        return public
    raise DownloadError(
        "refused",
        f"{name} is at a private address, which is fetched only for a host that you name: "
        "give it as a seed, with --allow-host, or in a [hosts] table",
    )


class Resolver:
    """Looks up host names, and caches their addresses briefly."""

    def __init__(self) -> None:
        self._cache = LruDict[tuple[float, list[str]]](_MAX_CACHED_NAMES)

    async def resolve(self, name: str) -> list[str]:
        expires, found = self._cache.get(name, (0.0, []))
        if expires > time.monotonic():
            return found
        try:
            found = [str(ipaddress.ip_address(name))]
        except ValueError:
            # RFC 6761. Browsers do this themselves, since many systems do not.
            found = ["127.0.0.1", "::1"] if name.rstrip(".").endswith(".localhost") else await _look_up(name)
        self._cache.put(name, (time.monotonic() + _CACHE_TTL, found))
        return found


async def _look_up(name: str) -> list[str]:
    """Resolve a name in its own thread. In the loop's small pool, slow names would delay all others, and the exit."""
    result: Future[list[str]] = Future()

    def look_up() -> None:
        if not result.set_running_or_notify_cancel():
            return
        try:
            entries = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
            result.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in entries)))
        except OSError as error:
            result.set_exception(DownloadError("unreachable", f"cannot find the host {name}: {error.strerror}"))

    threading.Thread(target=look_up, name="dns", daemon=True).start()
    return await asyncio.wrap_future(result)
