"""What the crawler tells one host about itself."""

import asyncio
import base64
import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple, cast

import httpcore
import httpx

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.compression import ACCEPT_ENCODING, BodyDecoder
from crawlbus_fetcher.downloader.pool import ENGINE_ERRORS, Route, Transport, Trip
from crawlbus_fetcher.downloader.proxies import PROXY_FORM, Proxies, parse_proxy
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.downloader.sessions import Cookies
from crawlbus_fetcher.downloader.tls import Trust
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import ConfigError, SettingError
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import origin_of

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ORDINARY_HEADER = re.compile(r"accept.*|user-agent|host|referer|origin|from|cache-control|connection|dnt", re.I)


class Identity:
    """The headers and cookies of every request to a host, and the secrets among them."""

    def __init__(self, host: str, settings: HostSettings, user_agent: str) -> None:
        own = {name.title(): value.strip() for name, value in settings.headers.items()}
        cookies = _split_cookies(own.pop("Cookie", "")) | settings.cookies
        if settings.username is not None:
            pair = f"{settings.username}:{settings.password or ''}"
            own["Authorization"] = f"Basic {base64.b64encode(_as_bytes(pair)).decode()}"
        usual = {"Host": host, "User-Agent": user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        self.headers = {name.encode(): _as_bytes(value) for name, value in (usual | own).items()}
        self.cookies = {name: _as_bytes(value.strip()).decode("latin-1") for name, value in cookies.items()}

        values = [value for name, value in own.items() if not _ORDINARY_HEADER.fullmatch(name)]
        tokens = [value.rpartition(" ")[2] for value in values]  # without "Bearer"
        secrets = [*tokens, *cookies.values(), settings.password or ""]
        self.secrets = tuple(secret for secret in secrets if len(secret) > 2)  # "1" or "en" would match anything


def _split_cookies(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition("=") for pair in header.split(";") if pair.strip())
    return dict((name, value) if equals else ("", name) for name, equals, value in pairs)


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # the environment may hold bytes that are not UTF-8


_MOST_SITES = 2000
_FEWEST_IDLE = 64
_SKIM_BYTES = 64 * 1024
_SKIM_SECONDS = 0.05
_NO_CONTENT = httpx.ByteStream(b"")


class _Site(NamedTuple):
    """What all requests to one origin share."""

    url: httpx.URL
    route: Route
    identity: Identity


@dataclass
class HttpDownloader:
    """Makes the requests."""

    settings: FetcherSettings
    hosts: Hosts
    proxy: (
        Annotated[
            str,
            setting('The proxy, as http://user:password@host:port; "" for none. Overrides HTTP_PROXY.', secret=True),
        ]
        | None
    ) = field(default=None, repr=False)
    ca_file: Annotated[Path, setting("Certificates of private authorities, trusted beside the system's.")] | None = None

    def __post_init__(self) -> None:
        if self.proxy and not parse_proxy(self.proxy):
            raise SettingError("proxy", f"this is not an http or https proxy; {PROXY_FORM}")
        self._proxies = Proxies(self.proxy)
        self._trust = Trust(self.ca_file)
        self._cookies = Cookies()
        self._transport = Transport(most_idle=max(self.settings.concurrency, _FEWEST_IDLE))
        self._site = lru_cache(_MOST_SITES)(self._describe_site)

    async def open(self) -> None:
        if self.ca_file:
            self._trust.context(verify=True)  # so that a bad file stops the run before it starts

    async def close(self) -> None:
        await self._transport.aclose()

    async def download(self, request: Request) -> Download:
        return await self.get(
            request.url,
            limit=request.max_bytes,
            allow_private=request.allow_private,
            headers=request.headers,
            truncate=request.truncate,
        )

    async def get(
        self,
        url: str,
        *,
        limit: Callable[[str | None], int],
        allow_private: bool,
        headers: Mapping[str, str] | None = None,
        truncate: bool = False,
    ) -> Download:
        """One request for an absolute URL, with no redirect followed. Raises only DownloadError.

        `limit` gives the most bytes for the Content-Type of a 2xx answer; 0 means not to read the body.
        """
        origin = origin_of(url)
        site = self._site(origin, allow_private)
        trip = Trip(site.route, url[len(origin) :].encode())
        fields = self._request_headers(url, site.identity, headers or {})
        request = httpx.Request("GET", site.url, headers=fields, stream=_NO_CONTENT, extensions={"trip": trip})
        try:
            async with asyncio.timeout(self.settings.timeout):  # httpx's timeouts are per read
                response = await self._transport.handle_async_request(request)
                try:
                    set_cookie = self._keep_cookies(url, response.headers)
                    download = Download(response.status_code, response.headers, set_cookie=set_cookie)
                    download.body = await _read_body(response, download, limit, truncate)
                finally:
                    await response.aclose()
        except (TimeoutError, *ENGINE_ERRORS) as error:
            raise self._explain(error, trip) from None
        except DownloadError as error:
            if site.route.proxy and trip.dialer and not trip.dialer.socket:
                raise DownloadError(error.kind, f"the proxy is out of reach: {error.detail}") from None
            raise
        download.has_cookies, download.secrets = self._cookies.has_any(url), site.identity.secrets
        return download

    def _describe_site(self, origin: str, allow_private: bool) -> _Site:
        settings = self.hosts.at_origin(origin)
        try:
            url = httpx.URL(origin)
            port = url.port if url.port is not None else 443 if url.scheme == "https" else 80
            proxy = self._proxies.choose(url.scheme, url.raw_host.decode(), port)
            if proxy and proxy.url.scheme == b"https":
                proxy.ssl_context = self._trust.context(verify=True)
            context = self._trust.context(settings.verify_tls) if url.scheme == "https" else None
        except (httpx.InvalidURL, ConfigError) as error:
            raise DownloadError("refused", str(error)) from None
        route = Route(httpcore.Origin(url.raw_scheme, url.raw_host, port), allow_private, proxy, context)
        return _Site(url, route, Identity(origin.partition("://")[2], settings, self.settings.user_agent))

    def _request_headers(self, url: str, identity: Identity, extra: Mapping[str, str]) -> dict[bytes, bytes]:
        fields = identity.headers | {name.title().encode(): value.encode() for name, value in extra.items()}
        if cookies := self._cookies.header(url, identity.cookies):
            fields[b"Cookie"] = cookies.encode("latin-1")
        return fields

    def _keep_cookies(self, url: str, headers: httpx.Headers) -> bool:
        lines = [value.decode("latin-1") for name, value in headers.raw if name.lower() == b"set-cookie"]
        return bool(lines) and self._cookies.store(url, lines)

    def _explain(self, error: Exception, trip: Trip) -> DownloadError:
        """In our own words: the parser's messages quote header lines, which may hold a credential."""
        if isinstance(error, httpcore.ProxyError):
            status = str(error)[:3]
            remedy = "; check the user name and password in its URL" if status == "407" else ""
            detail = f"the proxy answered {status} when asked for a tunnel{remedy}"
            return DownloadError("unreachable" if status.startswith("5") else "refused", detail)
        if isinstance(error, httpcore.LocalProtocolError):
            return DownloadError("refused", "the request cannot be written as HTTP")
        if isinstance(error, TimeoutError):
            limit = f"within the timeout of {self.settings.timeout:g} s"
            if trip.was_answered:
                return DownloadError("interrupted", f"the response did not end {limit}")
            return DownloadError("unreachable", f"no answer {limit}")
        if trip.was_answered:
            return DownloadError("interrupted", "the response was cut short or is not valid HTTP")
        return DownloadError("unreachable", "the server closed the connection without an answer")


async def _read_body(
    response: httpx.Response, head: Download, limit: Callable[[str | None], int], truncate: bool
) -> bytes:
    content_type, length = head.content_type, int(head.fields.get("content-length", 0))
    most = limit(content_type) if response.is_success else 0
    if not most:
        if length <= _SKIM_BYTES:
            await _skim(response)
        return b""
    decoder = BodyDecoder(head.fields.get("content-encoding", ""), content_type or "", most, truncate)
    if length > most and not truncate and not decoder.is_encoded:
        raise DownloadError.too_large(most)
    async with _raw_chunks(response) as chunks:
        async for chunk in chunks:
            decoder.feed(chunk)
            if decoder.is_cut:
                break
    return decoder.finish()


async def _skim(response: httpx.Response) -> None:
    """Reads past an unwanted body if that is quick, since only then can the connection serve again."""
    with contextlib.suppress(TimeoutError, *ENGINE_ERRORS):
        async with asyncio.timeout(_SKIM_SECONDS), _raw_chunks(response) as chunks:
            room = _SKIM_BYTES
            async for chunk in chunks:
                if (room := room - len(chunk)) < 0:
                    break


def _raw_chunks(response: httpx.Response) -> contextlib.aclosing[AsyncGenerator[bytes, None]]:
    return contextlib.aclosing(cast("AsyncGenerator[bytes]", aiter(cast("AsyncIterable[bytes]", response.stream))))


Http = HttpDownloader
