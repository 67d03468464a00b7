"""Downloads over HTTP with httpx."""

import asyncio
import contextlib
import resource
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Annotated, NamedTuple

import httpcore
import httpx
import socksio

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.compression import BodyDecoder
from crawlbus_fetcher.downloader.identity import Identity, to_bytes
from crawlbus_fetcher.downloader.pool import TRANSPORT_ERRORS, PoolTransport, RequestContext, Route
from crawlbus_fetcher.downloader.proxies import PROXY_HELP, Proxies, parse_proxy
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.downloader.sessions import CookieStore
from crawlbus_fetcher.downloader.silence import SilenceTracker
from crawlbus_fetcher.downloader.spool import load, open_spool
from crawlbus_fetcher.downloader.tls import TlsContexts, explain_certificate_refusal
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.errors import ConfigError, SettingError
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import host_of, origin_of

_MAX_CACHED_ORIGINS = 2000
_MAX_IDLE_CONNECTIONS = 1024
_MAX_HOST_LENGTH = 255  # in DNS and in SOCKS
_MAX_DRAIN_BYTES = 64 * 1024
_DRAIN_TIMEOUT = 0.05
_NO_BODY = httpx.ByteStream(b"")


class _Origin(NamedTuple):
    """Holds what all requests to one origin share."""

    url: httpx.URL
    route: Route
    identity: Identity


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _Client(httpx.AsyncClient):
    """Does without httpx's one cookie jar for all hosts, which would grow without bound."""

    cookies = _NoCookies()  # type: ignore[override]


@dataclass
class HttpDownloader:
    """Makes the requests with httpx."""

    settings: FetcherSettings
    sites: Sites
    proxy: (
        Annotated[
            str,
            setting('An http://, https:// or socks5:// proxy; "" for none. Overrides HTTP_PROXY.', secret=True),
        ]
        | None
    ) = field(default=None, repr=False)
    ca_file: Annotated[Path, setting("Certificates of private authorities, trusted beside the system's.")] | None = None

    def __post_init__(self) -> None:
        if self.proxy and not parse_proxy(self.proxy):
            raise SettingError("proxy", f"this is {PROXY_HELP}")
        self._proxies = Proxies(self.proxy)
        self._tls = TlsContexts(self.ca_file)
        self.silence = SilenceTracker()
        self._cookies = CookieStore()
        self._transport = PoolTransport(max_idle=max(self.settings.concurrency, _room_for_idle_connections()))
        self._client = _Client(transport=self._transport, event_hooks={"response": [_hide_location]}, trust_env=False)
        self._origin = lru_cache(_MAX_CACHED_ORIGINS)(self._build_origin)

    async def open(self) -> None:
        if self.ca_file:
            self._tls.get(verify=True)  # so that a bad file stops the run before it starts
        for table in self.sites.hosts.tables.values():
            if table.client_cert:
                self._tls.for_host(table)

    async def close(self) -> None:
        await self._transport.aclose()

    async def download(self, request: Request) -> Download:
        """Send the request without following redirects. Raise DownloadError if no usable response arrives."""
        with open_spool() as spool:
            with self.silence.request(host_of(request.url)) as on_data:
                download = await self._exchange(request, spool, on_data)
            download.body = await load(spool, request.reserve)  # waiting for room is no part of the timeout
        return download

    async def _exchange(self, request: Request, spool: IO[bytes], on_data: Callable[[], None]) -> Download:
        prefix = origin_of(request.url)
        origin = self._origin(prefix, request.allow_private, request.anonymous, request.channel)
        cookies = request.cookies or self._cookies
        context = RequestContext(origin.route, request.url[len(prefix) :].partition("#")[0].encode())
        context.continues_handshake = bool(request.channel) and "Authorization" in request.headers
        try:
            async with asyncio.timeout(self.settings.timeout):  # httpx's timeouts are per read
                response = await self._client.send(self._build_request(request, origin, context), stream=True)
                try:
                    headers = response.extensions.get("original_headers", response.headers)
                    download = Download(response.status_code, headers, secrets=origin.identity.secrets)
                    if "set-cookie" in download.fields and not request.anonymous:
                        download.set_cookie = cookies.store(request.url, headers)
                    if (
                        download.status == 401
                        and context.socket
                        and (tls := context.socket.get_extra_info("ssl_object"))
                    ):
                        download.certificate = tls.getpeercert(True)
                    await _read_body(request, response, download, spool, on_data)
                finally:
                    await response.aclose()
                    response.stream = _NO_BODY  # ends a reference cycle, which only the collector would free
        except (TimeoutError, *TRANSPORT_ERRORS) as error:
            raise self._explain(error, context) from None
        except DownloadError as error:
            if origin.route.proxy and context.backend and not context.socket:
                raise DownloadError(error.kind, f"the proxy is out of reach: {error.detail}") from None
            raise
        download.has_cookies = cookies.has_any(request.url)
        return download

    def _build_origin(self, origin: str, allow_private: bool, anonymous: bool, channel: int) -> _Origin:
        """Builds a new route for each channel, which keeps their connections apart."""
        settings = self.sites.for_url(origin).access
        if anonymous:
            settings = HostSettings(verify_tls=settings.verify_tls)
        try:
            url = httpx.URL(origin)
            port = url.port if url.port is not None else 443 if url.scheme == "https" else 80
            proxy = self._proxies.choose(url.scheme, url.raw_host.decode(), port)
            if proxy and proxy.url.scheme == b"https":
                proxy.ssl_context = self._tls.get(verify=True)
            context = self._tls.for_host(settings) if url.scheme == "https" else None
        except (httpx.InvalidURL, ConfigError) as error:
            raise DownloadError("refused", str(error)) from None
        if len(url.raw_host) > _MAX_HOST_LENGTH:
            raise DownloadError("refused", f"the host's name is longer than {_MAX_HOST_LENGTH} characters")
        route = Route(httpcore.Origin(url.raw_scheme, url.raw_host, port), allow_private, proxy, context)
        return _Origin(url, route, Identity(origin.partition("://")[2], settings, self.settings.user_agent))

    def _build_request(self, request: Request, origin: _Origin, context: RequestContext) -> httpx.Request:
        headers, given_cookies = origin.identity.merge(request.headers)
        if not request.anonymous and (cookies := (request.cookies or self._cookies).header(request.url, given_cookies)):
            headers[b"Cookie"] = to_bytes(cookies)
        if request.body or request.method == "POST":
            headers[b"Content-Length"] = b"%d" % len(request.body)
        body = httpx.ByteStream(request.body)
        return httpx.Request(request.method, origin.url, headers=headers, stream=body, extensions={"context": context})

    def _explain(self, error: Exception, context: RequestContext) -> DownloadError:
        """Describe a failure without the parser's message, which may quote a header that holds a credential."""
        socket = context.socket
        if isinstance(error, httpcore.ProxyError) and socket and socket.head:
            status = int(socket.head.split()[1])
            remedy = "; check the user name and password in its URL" if status == 407 else ""
            detail = f"the proxy answered {status} when asked for a tunnel{remedy}"
            return DownloadError("unreachable" if status >= 500 else "refused", detail)
        if isinstance(error, httpcore.ProxyError):
            return DownloadError("unreachable", f"the SOCKS proxy made no connection: {str(error).rstrip('.')}")
        if isinstance(error, socksio.SOCKSError):
            return DownloadError("unreachable", "the proxy did not answer in SOCKS5; check its scheme and port")
        if isinstance(error, httpcore.LocalProtocolError):
            return DownloadError("refused", "the request cannot be written as HTTP")
        if socket and socket.tls_error and (refusal := explain_certificate_refusal(socket.tls_error)):
            return refusal
        has_answered = socket and socket.has_answered
        if isinstance(error, TimeoutError):
            limit = f"within the timeout of {self.settings.timeout:g} s"
            if has_answered:
                return DownloadError("interrupted", f"the response did not end {limit}")
            return DownloadError("unreachable", f"no answer {limit}")
        if has_answered:
            return DownloadError("interrupted", "the response was cut short or is not valid HTTP")
        return DownloadError("unreachable", "the server closed the connection without an answer")


def _room_for_idle_connections() -> int:
    """Hosts take turns, so a pool with fewer connections than there are hosts would reuse none."""
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MAX_IDLE_CONNECTIONS if open_files < 0 else min(_MAX_IDLE_CONNECTIONS, open_files // 4)


async def _hide_location(response: httpx.Response) -> None:
    """Keep a redirect's target from httpx, which raises on an odd one even when it follows no redirects."""
    if response.has_redirect_location:
        response.extensions["original_headers"] = response.headers.copy()
        del response.headers["location"]


async def _read_body(
    request: Request, response: httpx.Response, head: Download, spool: IO[bytes], on_data: Callable[[], None]
) -> None:
    length = int(head.fields.get("content-length", 0))
    is_wanted = response.is_success or (request.error_bodies and response.is_error)
    limit = request.max_bytes(head.content_type) if is_wanted else 0
    if not limit:
        if response.status_code == 304:  # which has no body to wait for
            async for _ in response.aiter_raw():
                pass
        elif length <= _MAX_DRAIN_BYTES:
            await _drain(response, None if request.channel else _DRAIN_TIMEOUT)  # a handshake needs its connection
        return
    decoder = BodyDecoder(
        head.fields.get("content-encoding", ""), head.content_type or "", limit, request.truncate, spool
    )
    if length > limit and not request.truncate and not decoder.is_encoded:
        raise DownloadError.too_large(limit)
    async for chunk in response.aiter_raw():
        on_data()
        decoder.feed(chunk)
        if decoder.is_truncated:
            break
    decoder.flush()


async def _drain(response: httpx.Response, timeout: float | None) -> None:
    """Read past an unwanted body if that is quick, since only then can the connection be reused."""
    with contextlib.suppress(TimeoutError, *TRANSPORT_ERRORS):
        async with asyncio.timeout(timeout):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _MAX_DRAIN_BYTES:
                    break
