"""The layer of the downloader stack that decides which pages to draw."""

import logging
import time
from dataclasses import replace

import httpx

from crawlbus_fetcher.downloader.base import Downloader, IsNamed, Request
from crawlbus_fetcher.downloader.rendering.base import TabError
from crawlbus_fetcher.downloader.rendering.browser import Browser, NoBrowserError
from crawlbus_fetcher.downloader.rendering.drawing import CONTENT_TYPE, Drawn, draw
from crawlbus_fetcher.downloader.rendering.loader import PageLoader
from crawlbus_fetcher.downloader.rendering.pool import TabPool
from crawlbus_fetcher.downloader.rendering.shells import Content, has_scripts, is_plainly_static, judge_content
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.parsers.mime import sniff
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.formats import HTML
from crawlbus_shared.urls import origin_of

log = logging.getLogger(__name__)

# These describe the shell, which stays the same when the content changes.
_VALIDATORS = ("etag", "last-modified")


class RenderingDownloader:
    """Replaces the body of a page that needs its scripts with the page as Chromium draws it."""

    def __init__(self, inner: Downloader, sites: Sites, is_named: IsNamed, browser: Browser) -> None:
        self._inner, self._sites, self._is_named = inner, sites, is_named
        self._pool = TabPool(browser)
        self._given_remedies: set[str] = set()
        self._warned_origins: set[str] = set()

    async def close(self) -> None:
        await self._pool.close()

    async def download(self, request: Request) -> Download:
        address, is_route, _ = request.url.partition("#")
        response = await self._inner.download(replace(request, url=address) if is_route else request)
        if not request.is_page or response.status != 200:
            return response
        mode = self._sites.for_url(request.url).render
        if (content := _content_to_draw(address, response, is_always=mode == "always")) is None:
            return _redirect_to(address) if is_route else response
        if mode == "never":
            return self._not_drawn(address, response, content, "render is set to never, so crawl with --render auto")
        started = time.monotonic()
        try:
            drawn = await self._draw_route(request, response) if is_route else await self._draw(request, response)
        except NoBrowserError as error:
            if mode == "always" and not content.is_missing:  # the stored copy may hold much more than this
                content = Content.NONE
            return self._not_drawn(address, response, content, str(error))
        if isinstance(drawn, Drawn):
            headers = _without(response.headers, "content-disposition", "content-type", *_VALIDATORS)
            headers["content-type"] = CONTENT_TYPE
            drawn = replace(response, headers=headers, body=drawn.html)
        drawn.drawing_seconds = time.monotonic() - started
        return drawn

    async def _draw_route(self, request: Request, response: Download) -> Drawn | Download:
        """Draws a route. One that shows the same text as the URL without it is only an anchor."""
        drawn, address = await self._draw(request, response), request.url.partition("#")[0]
        if not isinstance(drawn, Drawn):
            return drawn
        if (text_hash := self._pool.caches(request.round).text_hashes.get(address)) is None:
            try:
                home = await self._draw(replace(request, url=address), response)
            except DownloadError:
                home = None
            text_hash = home.text_hash if isinstance(home, Drawn) else 0
            self._pool.caches(request.round).text_hashes.put(address, text_hash)
        return _redirect_to(address) if drawn.text_hash == text_hash else drawn

    async def _draw(self, request: Request, response: Download, is_retry: bool = False) -> Drawn | Download:
        caches, limits = self._pool.caches(request.round), self._sites.for_url(request.url).limits
        loader = PageLoader(self._inner, self._is_named, caches.assets, limits, request, response)
        try:
            async with self._pool.tab(origin_of(request.url), is_fresh=is_retry) as tab:
                drawn = await draw(tab, loader, self._sites.settings.timeout)
        except TabError as error:
            if is_retry:
                raise DownloadError("refused", f"it could not be drawn: {error}") from None
            return await self._draw(request, response, is_retry=True)  # another page may be to blame
        is_doubtful = isinstance(drawn, Drawn) and drawn.content is not Content.PLENTY and loader.problem
        if is_doubtful and (origin := origin_of(request.url)) not in self._warned_origins:
            self._warned_origins.add(origin)
            log.warning("%s may be incomplete: it shows little text, and %s.", request.url, loader.problem)
        if isinstance(drawn, Drawn) and "#" not in request.url:
            caches.text_hashes.put(request.url, drawn.text_hash)
        return drawn

    def _not_drawn(self, url: str, response: Download, content: Content, remedy: str) -> Download:
        """Marks a shell. It keeps no validators, so that the next refresh draws it if there is a browser by then."""
        if remedy not in self._given_remedies:
            self._given_remedies.add(remedy)
            log.warning("Pages such as %s need JavaScript; %s", url, remedy)
        headers = _without(response.headers, *_VALIDATORS)
        return replace(response, headers=headers, needs_scripts=remedy, is_empty_shell=content is Content.NONE)


def _content_to_draw(url: str, response: Download, is_always: bool) -> Content | None:
    """Returns what a page shows without its scripts, or None if it need not be drawn."""
    if not is_always and is_plainly_static(response.body):
        return None
    if not has_scripts(response.body) or sniff(response.body, response.content_type, url) is not HTML:
        return None
    content = judge_content(response.body, response.content_type)
    return content if is_always or content.is_missing else None


def _redirect_to(url: str) -> Download:
    return Download(301, httpx.Headers({"location": url}))


def _without(headers: httpx.Headers, *names: str) -> httpx.Headers:
    return httpx.Headers([pair for pair in headers.raw if pair[0].decode("latin-1").lower() not in names])
