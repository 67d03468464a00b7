"""An httpx transport for many hosts at once.

httpx's own pool looks at every connection for every request, and collapses past a few dozen. Here a request takes
an idle connection of its origin, or makes one, in constant time.
"""

import contextlib
import ssl
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from typing import cast

import httpcore
import httpx
import socksio

from crawlbus_fetcher.downloader.backend import NetworkBackend
from crawlbus_fetcher.downloader.dns import Resolver, require_public
from crawlbus_fetcher.downloader.repair import RepairingSocket
from crawlbus_fetcher.downloader.response import DownloadError

TRANSPORT_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError, socksio.SOCKSError)

_KEEP_ALIVE_TIMEOUT = 30


@dataclass(frozen=True, eq=False)
class Route:
    """Describes how to reach an origin. Requests share connections only if they share a Route."""

    origin: httpcore.Origin
    allow_private: bool
    proxy: httpcore.Proxy | None
    ssl_context: ssl.SSLContext | None


@dataclass
class RequestContext:
    """Carries a request's route to the transport, and its connection back, as the httpx extension `context`."""

    route: Route
    target: bytes  # the path and query, some of which httpx.URL would respell or reject
    backend: NetworkBackend | None = None
    continues_handshake: bool = False  # so that it needs the connection of the request before it

    @property
    def socket(self) -> RepairingSocket | None:
        return self.backend.socket if self.backend else None


class _Connection:
    """Pairs an httpcore connection, direct or through a proxy, with the socket under it."""

    def __init__(self, route: Route, resolver: Resolver) -> None:
        self.route = route
        self.backend = NetworkBackend(resolver, route.allow_private or bool(route.proxy))  # the user named the proxy
        self.http = httpcore.AsyncConnectionPool(
            route.ssl_context, route.proxy, keepalive_expiry=_KEEP_ALIVE_TIMEOUT, network_backend=self.backend
        ).create_connection(route.origin)

    def abort(self) -> None:
        if self.backend.socket:
            self.backend.socket.abort()


class _IdleConnections:
    """Keeps connections for reuse, and closes the oldest when there are too many."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._by_route: dict[Route, list[_Connection]] = {}
        self._oldest_first: dict[_Connection, None] = {}

    def take(self, route: Route) -> _Connection | None:
        while connections := self._by_route.get(route):
            connection = self._remove(connections[-1])
            if not connection.http.has_expired():
                return connection
            connection.abort()
        return None

    def put(self, connection: _Connection) -> None:
        if not connection.http.is_available():
            connection.abort()
            return
        self._by_route.setdefault(connection.route, []).append(connection)
        self._oldest_first[connection] = None
        self.shrink_to(self._max_size)

    def shrink_to(self, count: int) -> None:
        while len(self._oldest_first) > count:
            self._remove(next(iter(self._oldest_first))).abort()

    def _remove(self, connection: _Connection) -> _Connection:
        del self._oldest_first[connection]
        self._by_route[connection.route].remove(connection)
        if not self._by_route[connection.route]:
            del self._by_route[connection.route]
        return connection


class _ResponseStream(httpx.AsyncByteStream):
    """Streams a body, and returns its connection to the pool when it is closed."""

    def __init__(self, response: httpcore.Response, connection: _Connection, idle: _IdleConnections) -> None:
        self._response, self._connection, self._idle = response, connection, idle

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(cast("AsyncIterable[bytes]", self._response.stream))

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            self._idle.put(self._connection)


class PoolTransport(httpx.AsyncBaseTransport):
    """Sends each request over an idle connection of its route, or a new one."""

    def __init__(self, max_idle: int) -> None:
        self._idle = _IdleConnections(max_idle)
        self._resolver = Resolver()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        route: Route = request.extensions["context"].route
        # The server may close an idle connection just as it is used again, and only a GET is safe to repeat.
        may_reuse = request.method == "GET" or request.extensions["context"].continues_handshake
        if may_reuse and (connection := self._idle.take(route)):
            with contextlib.suppress(*TRANSPORT_ERRORS):
                return await self._send(request, connection)
        if route.proxy and not route.allow_private:
            await self._check_proxied_host(route.origin.host.decode())
        return await self._send(request, _Connection(route, self._resolver))

    async def aclose(self) -> None:
        self._idle.shrink_to(0)

    async def _send(self, request: httpx.Request, connection: _Connection) -> httpx.Response:
        context: RequestContext = request.extensions["context"]
        context.backend, origin = connection.backend, connection.route.origin
        port = request.url.port  # None for the scheme's own, which a proxy should not be told either
        url = httpcore.URL(scheme=origin.scheme, host=origin.host, port=port, target=context.target)
        try:
            response = await connection.http.handle_async_request(
                httpcore.Request(request.method, url, headers=request.headers.raw, content=request.stream)
            )
        except BaseException:
            connection.abort()
            raise
        stream = _ResponseStream(response, connection, self._idle)
        return httpx.Response(response.status, headers=response.headers, stream=stream)

    async def _check_proxied_host(self, name: str) -> None:
        """Refuse a name that is private as seen from here. The proxy connects, so no closer check is possible."""
        try:
            addresses = await self._resolver.resolve(name)
        except DownloadError:
            return  # behind many proxies, only the proxy can resolve outside names
        for address in addresses:
            require_public(name, [address])
