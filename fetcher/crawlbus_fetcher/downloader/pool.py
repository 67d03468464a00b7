"""An httpx transport for many hosts at once.

httpx's own pool looks at every connection for every request, and collapses past a few dozen. Here a request takes
an idle connection of its origin, or makes one, in constant time.
"""

import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol, cast

import httpcore
import httpx

from crawlbus_fetcher.downloader.backend import Dialer
from crawlbus_fetcher.downloader.dns import Resolver, only_public
from crawlbus_fetcher.downloader.exchange import KEEP_ALIVE_SECONDS, Exchange, RawHeaders
from crawlbus_fetcher.downloader.response import DownloadError

ENGINE_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError)


@dataclass(frozen=True, eq=False)
class Route:
    """How to reach an origin. Requests share connections only if they share a Route."""

    origin: httpcore.Origin
    allow_private: bool
    proxy: httpcore.Proxy | None
    ssl_context: ssl.SSLContext | None


@dataclass
class Trip:
    """A request's `trip` extension. The target travels here because httpx.URL would respell or reject some."""

    route: Route
    target: bytes
    dialer: Dialer | None = None

    @property
    def was_answered(self) -> bool:
        return bool(self.dialer and self.dialer.socket and self.dialer.socket.has_answered)


class _Stream(Protocol):
    def __aiter__(self) -> AsyncIterator[bytes]: ...

    async def aclose(self) -> None: ...


class _Connection:
    engine: Exchange | httpcore.AsyncConnectionInterface  # httpcore talks to proxies

    def __init__(self, route: Route, resolver: Resolver) -> None:
        self.route = route
        self.dialer = Dialer(resolver, route.allow_private or route.proxy is not None)  # the user named the proxy

    async def connect(self) -> None:
        route, name = self.route, self.route.origin.host.decode()
        if route.proxy:
            self.engine = httpcore.AsyncConnectionPool(
                route.ssl_context, route.proxy, keepalive_expiry=KEEP_ALIVE_SECONDS, network_backend=self.dialer
            ).create_connection(route.origin)
            return
        socket = await self.dialer.connect_tcp(name, route.origin.port)
        if route.ssl_context:
            route.ssl_context.set_alpn_protocols(["http/1.1"])
            await socket.start_tls(route.ssl_context, name)

    async def send(self, request: httpx.Request, target: bytes) -> tuple[int, RawHeaders, _Stream]:
        if not self.route.proxy:
            assert self.dialer.socket is not None
            self.engine = exchange = Exchange(self.dialer.socket)
            return *await exchange.begin(target, request.headers.raw), exchange
        assert not isinstance(self.engine, Exchange)
        origin = self.route.origin
        port = request.url.port  # None for the scheme's own, which a proxy should not be told either
        url = httpcore.URL(scheme=origin.scheme, host=origin.host, port=port, target=target)
        response = await self.engine.handle_async_request(httpcore.Request(b"GET", url, headers=request.headers.raw))
        return response.status, response.headers, cast(_Stream, response.stream)

    def abort(self) -> None:
        if self.dialer.socket:
            self.dialer.socket.abort()


class _IdleConnections:
    def __init__(self, most: int) -> None:
        self._most = most
        self._by_route: dict[Route, list[_Connection]] = {}
        self._oldest_first: dict[_Connection, None] = {}

    def take(self, route: Route) -> _Connection | None:
        while connections := self._by_route.get(route):
            connection = self._remove(connections[-1])
            if not connection.engine.has_expired():
                return connection
            connection.abort()
        return None

    def put(self, connection: _Connection) -> None:
        if not connection.engine.is_available():
            connection.abort()
            return
        self._by_route.setdefault(connection.route, []).append(connection)
        self._oldest_first[connection] = None
        self.keep_only(self._most)

    def keep_only(self, count: int) -> None:
        while len(self._oldest_first) > count:
            self._remove(next(iter(self._oldest_first))).abort()

    def _remove(self, connection: _Connection) -> _Connection:
        del self._oldest_first[connection]
        self._by_route[connection.route].remove(connection)
        if not self._by_route[connection.route]:
            del self._by_route[connection.route]
        return connection


class _Body(httpx.AsyncByteStream):
    def __init__(self, stream: _Stream, connection: _Connection, idle: _IdleConnections) -> None:
        self._stream, self._connection, self._idle = stream, connection, idle

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._idle.put(self._connection)


class Transport(httpx.AsyncBaseTransport):
    def __init__(self, most_idle: int) -> None:
        self._idle = _IdleConnections(most_idle)
        self._resolver = Resolver()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        route: Route = request.extensions["trip"].route
        if connection := self._idle.take(route):
            try:
                return await self._send(request, connection)
            except ENGINE_ERRORS:
                pass  # the server may close an idle connection just as it is used again
        if route.proxy and not route.allow_private:
            await self._vet_behind_proxy(route.origin.host.decode())
        return await self._send(request, _Connection(route, self._resolver), is_new=True)

    async def aclose(self) -> None:
        self._idle.keep_only(0)

    async def _send(self, request: httpx.Request, connection: _Connection, is_new: bool = False) -> httpx.Response:
        trip: Trip = request.extensions["trip"]
        trip.dialer = connection.dialer
        try:
            if is_new:
                await connection.connect()
            status, headers, stream = await connection.send(request, trip.target)
        except BaseException:
            connection.abort()
            raise
        return httpx.Response(status, headers=headers, stream=_Body(stream, connection, self._idle))

    async def _vet_behind_proxy(self, name: str) -> None:
        """The proxy makes the connection, so the best to be had is what the name means here."""
        try:
            addresses = await self._resolver.addresses(name)
        except DownloadError:
            return  # behind many proxies, only the proxy can resolve outside names
        for address in addresses:
            only_public(name, [address])
