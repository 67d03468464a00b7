"""Fetches and caches robots.txt, and gives up on servers that are dead.

The two go together: when a server stops answering, asking again for its robots.txt tells a dead server from a few
bad URLs.
"""

import asyncio
import logging
import time
from dataclasses import dataclass

from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.politeness import MAX_RETRY_AFTER, backoff
from crawlbus_fetcher.hosts import hostname_of
from crawlbus_fetcher.lru import LruDict
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.urls import host_of, normalize, origin_of

log = logging.getLogger(__name__)

_MAX_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB
_MAX_REDIRECTS = 5
_RULES_TTL = 24 * 3600
_GIVEN_UP_TTL = 3600  # for a service, whose run never ends
_MAX_SERVERS = 20_000
_MAX_UNANSWERED = 3
_MIN_LOGGED_DELAY = 10  # a crawl this slow looks stuck


@dataclass(frozen=True)
class HostBlocked:
    """Says that no page of the server may be fetched now."""

    cause: str
    retry_in: float | None = None  # None when it is given up


@dataclass(frozen=True)
class HostAllowed:
    """Says that the server may be crawled, within its rules."""

    rules: RobotsRules
    waited: float | None = None  # for robots.txt, when it was not in the cache
    fetched_here: bool = False


@dataclass
class _ServerState:
    rules: RobotsRules | None = None
    given_up: HostBlocked | None = None
    expires: float = 0
    failures: int = 0  # of robots.txt
    unanswered: int = 0  # requests in a row
    overloads: int = 0
    fetching: "asyncio.Future[HostAllowed | HostBlocked] | None" = None


class RobotsCache:
    """Keeps the robots.txt rules and the recent failures of each origin."""

    def __init__(self, settings: FetcherSettings, downloader: Downloader, scope: Scope) -> None:
        self._settings, self._downloader, self._scope = settings, downloader, scope
        self._servers = LruDict[_ServerState](_MAX_SERVERS)

    @property
    def is_full(self) -> bool:
        return len(self._servers) >= _MAX_SERVERS

    def clear(self) -> None:
        self._servers.clear()

    async def check(self, url: str, named: bool) -> HostAllowed | HostBlocked:
        """Return the rules of the URL's server, fetching them if needed. A `named` host may be private."""
        server, started = self._server(url), time.monotonic()
        if started < server.expires:
            if server.given_up:
                return server.given_up
            if server.rules:
                return HostAllowed(server.rules)
        if server.fetching:
            answer = await asyncio.shield(server.fetching)
            return HostAllowed(answer.rules, answer.waited) if isinstance(answer, HostAllowed) else answer
        server.fetching = fetching = asyncio.get_running_loop().create_future()
        try:
            found = await self._fetch(origin_of(url), named, self._is_disregarded(url))
            answer = self._store(server, found, time.monotonic() - started)
            fetching.set_result(answer)
            return answer
        finally:
            server.fetching = None
            fetching.cancel()

    def record_response(self, url: str) -> None:
        """Reset the server's counts of failed requests."""
        server = self._server(url)
        server.unanswered = server.overloads = 0

    def record_unreachable(self, url: str) -> None:
        """Count an unanswered request. After several, robots.txt is fetched again to test the server."""
        server = self._server(url)
        server.unanswered += 1
        if server.unanswered >= _MAX_UNANSWERED:
            server.rules, server.unanswered = None, 0

    def record_overload(self, url: str, status: int, retry_after: float) -> None:
        """Count a response that signals overload. Give the server up after too many, or too long a pause."""
        server = self._server(url)
        server.overloads += 1
        if retry_after > MAX_RETRY_AFTER:
            _give_up(server, f"{host_of(url)} answered {status} and asked for a pause of {retry_after:.0f} s")
        elif server.overloads > 20 + 5 * self._settings.retries:
            _give_up(server, f"{host_of(url)} was overloaded ({status}) {server.overloads} times in a row")

    def _server(self, url: str) -> _ServerState:
        key = origin_of(url) + " disregarded" * self._is_disregarded(url)  # the sites of one host may differ in this
        return self._servers.put(key, self._servers.get(key) or _ServerState())

    def _is_disregarded(self, url: str) -> bool:
        return "robots.txt" in self._scope.sites.for_url(url).disregard

    def _store(
        self, server: _ServerState, found: RobotsRules | HostBlocked, seconds: float
    ) -> HostAllowed | HostBlocked:
        if isinstance(found, RobotsRules):
            server.rules, server.given_up, server.failures = found, None, 0
            server.expires = time.monotonic() + _RULES_TTL
            return HostAllowed(found, seconds, fetched_here=True)
        if found.retry_in is None or found.retry_in > MAX_RETRY_AFTER or server.failures >= self._settings.retries:
            return _give_up(server, found.cause)
        server.failures += 1
        return HostBlocked(found.cause, max(found.retry_in, backoff(server.failures - 1)))

    async def _fetch(self, origin: str, named: bool, is_disregarded: bool) -> RobotsRules | HostBlocked:
        """Fetch the rules. A file that is disregarded is still read for its sitemaps."""
        url: str | None = f"{origin}/robots.txt"
        name = hostname_of(host_of(f"{origin}/"))
        for _ in range(_MAX_REDIRECTS + 1):
            if url is None:
                break
            host = host_of(url)
            private = (named and hostname_of(host) == name) or self._scope.is_named(host)
            try:
                download = await self._downloader.download(Request(url, lambda _: _MAX_BYTES, private, truncate=True))
            except DownloadError as error:
                return HostBlocked(f"{error.detail} (asking for {url})", None if error.kind == "refused" else 0)
            if (download.status >= 500 or download.status == 429) and not is_disregarded:
                cause = f"{url} answered {download.status}, and nothing may be crawled while robots.txt is unreachable"
                return HostBlocked(cause, download.retry_after or 0)
            if 200 <= download.status < 300:
                return self._parse(download.body, url, is_disregarded)
            url = normalize(download.location, url) if download.location and download.status < 400 else None
        return RobotsRules(b"", self._settings.user_agent)

    def _parse(self, content: bytes, url: str, is_disregarded: bool) -> RobotsRules:
        if len(content) == _MAX_BYTES:  # half a rule would match more than the whole
            content = content[: max(content.rfind(b"\n"), content.rfind(b"\r"), 0)]
        rules = RobotsRules(content, self._settings.user_agent)
        if is_disregarded:
            rules.disregard()
        if (rules.crawl_delay or 0) >= _MIN_LOGGED_DELAY:
            log.info("%s asks for %g s between requests (Crawl-delay)", url, rules.crawl_delay)
        return rules


def _give_up(server: _ServerState, cause: str) -> HostBlocked:
    server.rules, server.failures, server.overloads = None, 0, 0
    server.given_up, server.expires = HostBlocked(cause), time.monotonic() + _GIVEN_UP_TTL
    return server.given_up
