"""Detects soft 404s: missing pages that a server answers with status 200."""

import asyncio
import re
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import unquote

from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier import leases
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.politeness import host_delay
from crawlbus_fetcher.parsers.base import Body, Document
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.robots.cache import HostAllowed, RobotsCache
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Page
from crawlbus_shared.urls import normalize, origin_of, path_of, route_of

_MAX_HOSTS = 5000
_MAX_TEXT_LENGTH = 5000
_MIN_SIMILARITY = 0.8
_SAYS_MISSING = re.compile(
    r"\b404\b|not found|no such (?:page|file|document|article)|(?:page|file|article) (?:is )?missing"
    r"|(?:n[o'’]t|never) (?:be found|find|exist)|no longer (?:exists|available)|nothing (?:was )?found"
    r"|nicht gefunden|introuvable|non trouv|n[oã]o? encontrad|non trovat|niet gevonden|nie znaleziono|не найден"
    r"|見つかりません|不存在|未找到|找不到|찾을 수 없"
)
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class _MissingPage:
    """Describes a host's answer for a URL that cannot exist: a page with these words, or a redirect."""

    words: frozenset[str] = frozenset()
    target: str | None = None


@dataclass
class Soft404Detector:
    """Compares a page that calls itself missing with the answer to a made-up URL, asked once per host and round."""

    sites: Sites
    frontier: Frontier
    scope: Scope
    downloader: Downloader
    robots_cache: RobotsCache
    parsers: ParserPool
    _probes: dict[tuple[str, int], "asyncio.Future[_MissingPage]"] = field(default_factory=dict)

    async def is_missing(self, lease: Entry, page: Page) -> bool:
        if not _says_missing(page):
            return False
        key = lease.host, lease.round
        if (probe := self._probes.get(key)) is None:
            if len(self._probes) >= _MAX_HOSTS:
                self._probes.clear()
            probe = self._probes[key] = asyncio.get_running_loop().create_future()
            try:
                probe.set_result(await self._probe(lease))
            finally:
                probe.cancel()
        missing = await asyncio.shield(probe)
        # The probe's page may use the words of this URL in its fixed text.
        ours, theirs = _words_of(page), missing.words - _words_in(unquote(page.url))
        is_alike = bool(missing.words) and len(ours & theirs) >= _MIN_SIMILARITY * len(ours | theirs)
        return is_alike or missing.target == page.url

    async def _probe(self, lease: Entry) -> _MissingPage:
        url = _made_up_sibling(lease.url)
        if (download := await self._download(lease, url)) is None:
            return _MissingPage()
        if download.is_redirect:
            return _MissingPage(target=normalize(download.location or "", url))
        if not download.body:  # any status but 2xx
            return _MissingPage()
        parsed = await self.parsers.parse(Body(url, download.body, download.content_type))
        if isinstance(parsed, Document) and _says_missing(parsed.page):
            return _MissingPage(_words_of(parsed.page))
        return _MissingPage()

    async def _download(self, lease: Entry, url: str) -> Download | None:
        """Requests the URL within robots.txt and the host's delay. Returns None if that gives no response."""
        await self.scope.prepare([url])
        site, allow_private = self.sites.for_url(url), self.scope.is_named(lease.host)
        robots = await self.robots_cache.check(url, allow_private)
        if not isinstance(robots, HostAllowed) or not robots.rules.allows(url):
            return None
        # The other requests end within the timeout, unless they are waiting for this very probe.
        deadline = time.monotonic() + self.sites.settings.timeout
        while seconds := await self.frontier.apply(leases.reserve_extra_request, lease, time.monotonic() < deadline):
            await asyncio.sleep(seconds)
        if self.sites.settings.order == "depth":  # which applies the page's own delay only after this
            await asyncio.sleep(host_delay(site, 0, robots.rules.crawl_delay).seconds)
        started = time.monotonic()
        request = Request(
            url, lambda _: site.limits.page_bytes, allow_private, is_page=True, robots=robots.rules.allows
        )
        try:
            download = await self.downloader.download(request)
        except DownloadError:
            download = None
        seconds = time.monotonic() - started - (download.drawing_seconds or 0) if download else 0
        delay = host_delay(site, seconds, robots.rules.crawl_delay)
        await self.frontier.apply(leases.release, lease, delay)
        return download


def _says_missing(page: Page) -> bool:
    if len(page.text) > _MAX_TEXT_LENGTH:
        return False
    headings = [section.title for section in page.sections[:3] if section.level]
    return bool(_SAYS_MISSING.search("\n".join([page.title, *headings]).lower()))  # quicker than re.I


def _made_up_sibling(url: str) -> str:
    """Returns a URL that the same application answers: with other values in the query, or another last segment."""
    name, (address, _, query) = f"crawlbus{secrets.token_hex(6)}", url.partition("?")
    if route := route_of(url):
        return f"{url.partition('#')[0]}{route[: len(route) - len(route.lstrip('#!/'))]}{name}"
    if "=" in query:
        return f"{address}?{re.sub('=[^&]*', f'={name}', query)}"
    directory, _, last = path_of(url).rstrip("/").rpartition("/")
    suffix = re.search(r"\.[a-z]{2,5}$", last)
    return f"{origin_of(url)}{directory}/{name}{suffix[0] if suffix else ''}"


def _words_of(page: Page) -> frozenset[str]:
    """Returns a page's words, without those of its own URL, which error pages often repeat."""
    return _words_in(f"{page.title} {page.text}") - _words_in(f"{page.url} {unquote(page.url)}")


def _words_in(text: str) -> frozenset[str]:
    """Returns the distinct words, without the IDs and times that vary among copies of one page."""
    return frozenset(word for word in _WORD.findall(text.lower()) if word.isalpha() or word == "404")
