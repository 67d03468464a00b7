"""Applies the crawler's rules to the requests that one page makes while it is drawn."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace

import httpx

from crawlbus_fetcher.downloader.base import Downloader, IsNamed, Request
from crawlbus_fetcher.downloader.rendering.assets import AssetCache
from crawlbus_fetcher.downloader.rendering.base import BrowserRequest
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.urls import origin_of

_MAX_REQUESTS = 1000
_MAX_AT_ONCE = 6  # as in a browser
_METHODS = ("GET", "HEAD", "OPTIONS", "POST")  # GraphQL reads with POST


@dataclass
class PageLoader:
    """Answers the browser's requests for one page, and notes what went wrong with them."""

    downloader: Downloader
    is_named: IsNamed
    assets: AssetCache
    limits: Limits
    page: Request
    response: Download  # to the page's own request
    leaves: "asyncio.Future[Download]" = field(default_factory=asyncio.Future)  # what stands in the page's place
    problem: str = ""  # the first request that was refused or failed
    outage: str = ""  # the first to a named host that may succeed another time
    _counts: Counter[str] = field(default_factory=Counter)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_AT_ONCE))

    async def __call__(self, request: BrowserRequest) -> Download | None:
        if request.is_navigation:
            return await self._navigate(request)
        is_own = origin_of(request.url) == origin_of(self.page.url)
        if refusal := self._refusal(request, is_own):
            self.problem = self.problem or _describe(request, refusal)
            return None
        # A page of a host that the user did not name must not borrow the access to those that are named.
        is_named = self.page.allow_private and (is_own or await self.is_named(request.url))
        try:
            download = await self._load(request, is_own, is_named)
        except DownloadError as error:
            self._note(request, error.detail, error.kind in ("unreachable", "interrupted") and (is_own or is_named))
            return None
        if download.status >= 400:
            is_passing = download.status >= 500 or download.status in (408, 429)
            self._note(request, f"the server answered {download.status}", is_passing and (is_own or is_named))
        self._counts["bytes"] += len(download.body)
        return download

    async def _navigate(self, request: BrowserRequest) -> Download | None:
        """Gives the page itself, also when it reloads. A page that goes elsewhere counts as a redirect."""
        self._counts["loads"] += 1
        if self._counts["loads"] == 1:
            return self.response
        if request.method != "GET" or self._counts["loads"] > 1 + self.limits.redirects:
            return None
        if request.url != self.page.url.partition("#")[0]:
            download = Download(302, httpx.Headers({"location": request.url + request.route}))
        else:
            try:
                download = await self._load(request, is_own=True, is_named=self.page.allow_private)
            except DownloadError as error:
                self._note(request, error.detail, is_outage=True)
                return None
            if download.status == 200:
                return download
        if not self.leaves.done():
            self.leaves.set_result(download)
        return None

    def _refusal(self, request: BrowserRequest, is_own: bool) -> str | None:
        self._counts["requests"] += 1
        if request.method not in _METHODS:
            return f"crawlbus sends no {request.method} request"
        if is_own and self.page.robots and not self.page.robots(request.url):
            return "robots.txt disallows it"
        if request.redirects > self.limits.redirects:
            return f"it redirects more than {self.limits.redirects} times"
        if self._counts["requests"] > _MAX_REQUESTS:
            return f"a page may make {_MAX_REQUESTS:,} requests"
        if self._counts["bytes"] > self.limits.document_bytes:
            return f"a page may load {self.limits.document_bytes:,} bytes in all (limits.document_bytes)"
        return None

    async def _load(self, request: BrowserRequest, is_own: bool, is_named: bool) -> Download:
        if not is_own:  # a browser's cookies ignore ports, and ours do not
            request = replace(request, headers={k: v for k, v in request.headers.items() if k != "cookie"})
        sent = request.for_downloader(self.limits.page_bytes, is_named, anonymous=not (is_own or is_named))

        async def download() -> Download:
            async with self._slots:
                response = await self.downloader.download(sent)
            if not is_own:
                response.headers.pop("set-cookie", None)
            return response

        if request.is_asset and request.method == "GET":  # the answer to CORS depends on who asks
            return await self.assets.get((sent.url, origin_of(self.page.url), sent.headers.get("origin")), download)
        return await download()

    def _note(self, request: BrowserRequest, cause: str, is_outage: bool) -> None:
        self.problem = self.problem or _describe(request, cause)
        if is_outage:
            self.outage = self.outage or _describe(request, cause)


def _describe(request: BrowserRequest, cause: str) -> str:
    return f"it could not load {request.url.partition('?')[0]}: {cause}"  # a query may hold a token
