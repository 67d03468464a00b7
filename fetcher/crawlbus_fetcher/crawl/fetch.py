"""Fetches one leased URL, and decides on retries and on the host's next delay."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from msgspec import structs

from crawlbus_fetcher.crawl.precheck import Allowed, Precheck
from crawlbus_fetcher.crawl.responses import RETRYABLE, ResponseHandler, body_of
from crawlbus_fetcher.downloader.base import Downloader, Request, Reserve
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Entry, StoredCopy
from crawlbus_fetcher.frontier.politeness import MAX_RETRY_AFTER, OVERLOADED, backoff, host_delay
from crawlbus_fetcher.frontier.results import Result, Retry
from crawlbus_fetcher.parsers.base import Document
from crawlbus_fetcher.robots.cache import RobotsCache
from crawlbus_fetcher.sites import Sites, SiteSettings
from crawlbus_shared.items import Page
from crawlbus_shared.urls import absolute, normalize

_MAX_SAME_URL_REDIRECTS = 2

# Called when a request has ended, with the host's delay and the size of the body, which is None for a 304.
OnResponse: TypeAlias = Callable[[HostDelay, int | None], Awaitable[None]]


@dataclass
class UrlFetcher:
    """Takes a lease through the checks, the download and the response handler."""

    sites: Sites
    precheck: Precheck
    downloader: Downloader
    robots_cache: RobotsCache
    responses: ResponseHandler

    async def fetch(self, lease: Entry, on_response: OnResponse, reserve: Reserve) -> Result | Retry:
        """Returns the URL's result, or when to try it again."""
        site = self.sites.for_url(lease.url)
        allowed = await self.precheck.check(lease, site)
        if not isinstance(allowed, Allowed):
            return allowed
        if moved := await self.responses.handle_session_id(lease):
            return moved
        conditions, requested_at = _conditional_headers(allowed.copy), time.time()
        try:
            download, delay = await self._download(lease, site, allowed, conditions, reserve)
        except DownloadError as error:
            # The time until a failure says nothing of the server's load.
            await on_response(host_delay(site, 0, allowed.robots.crawl_delay), 0)
            if error.kind == "unreachable":
                self.robots_cache.record_unreachable(lease.url)
            if error.kind in ("unreachable", "interrupted") and _has_retries_left(lease, site):
                return Retry(backoff(lease.attempts))
            return self.responses.handle_error(lease, error, requested_at)
        will_retry = download.status in RETRYABLE and _has_retries_left(lease, site)
        if download.status == 200 and "?" in lease.url and not lease.sitemap:  # while this lease still holds the host
            await self.responses.session_ids.test(lease.url, partial(self._read_page, lease, allowed, download, delay))
        size = None if download.status == 304 else len(download.body)
        await on_response(self._apply_backoff(lease, download, delay, will_retry), size)
        if will_retry:
            return Retry(backoff(lease.attempts))
        if moved := await self.responses.handle_session_id(lease):
            return moved
        return await self.responses.handle(lease, download, requested_at, was_conditional=bool(conditions))

    async def _read_page(
        self, lease: Entry, allowed: Allowed, download: Download, delay: HostDelay, url: str
    ) -> Page | None:
        """Parses the lease's own download, or requests a variant of its URL, for the test of session IDs."""
        if url != lease.url:
            if not allowed.robots.allows(url) or not await self.precheck.filters.passes(url, lease.url, lease.depth):
                return None
            await asyncio.sleep(delay.seconds)
            variant, site = structs.replace(lease, url=url), self.sites.for_url(url)
            try:
                download, _ = await self._download(variant, site, allowed, {}, None)
            except DownloadError:
                return None
        parsed = await self.responses.parsers.parse(body_of(url, download)) if download.status == 200 else None
        return parsed.page if isinstance(parsed, Document) else None

    async def _download(
        self, lease: Entry, site: SiteSettings, allowed: Allowed, headers: dict[str, str], reserve: Reserve | None
    ) -> tuple[Download, HostDelay]:
        """Downloads the URL, following only redirects that normalise to the same URL.

        A server may insist on its own spelling of a URL, or on a session ID in it, which the frontier cannot queue.
        """
        max_bytes, urls, started = partial(self.responses.max_bytes, lease), [lease.url], 0.0

        async def wait_for_room(size: int) -> None:
            nonlocal started
            began = time.monotonic()
            if reserve:
                await reserve(size)
            started += time.monotonic() - began  # this wait says nothing of the server's load

        while True:
            started = time.monotonic()
            request = Request(
                urls[-1],
                max_bytes,
                allow_private=allowed.allow_private,
                headers=headers,
                reserve=wait_for_room,
                is_page=not lease.sitemap,
                robots=allowed.robots.allows,
                round=lease.round,
            )
            download = await self.downloader.download(request)
            seconds = time.monotonic() - started - (download.drawing_seconds or 0)
            delay = host_delay(site, seconds, allowed.robots.crawl_delay)
            may_follow = download.is_redirect and len(urls) <= min(_MAX_SAME_URL_REDIRECTS, site.limits.redirects)
            target = absolute(download.location or "", urls[-1]) if may_follow else None
            is_loop = target in urls and not (lease.sitemap and download.set_cookie)  # a page is queued again instead
            if target is None or is_loop or not allowed.robots.allows(target):
                return download, delay
            if not await self.responses.session_ids.is_same_url(normalize(target) or target, lease.url):
                return download, delay
            urls.append(target)
            await asyncio.sleep(delay.seconds)

    def _apply_backoff(self, lease: Entry, download: Download, delay: HostDelay, will_retry: bool) -> HostDelay:
        """Lengthens the host's delay if the response says that the server is overloaded."""
        retry_after = download.retry_after or 0
        if download.status not in OVERLOADED and not (retry_after and download.status in RETRYABLE):
            self.robots_cache.record_response(lease.url)
            return delay
        if lease.sitemap and not retry_after:
            return delay
        self.robots_cache.record_overload(lease.url, download.status, retry_after)
        if retry_after > MAX_RETRY_AFTER:
            return delay
        seconds = max(delay.seconds, retry_after, backoff(lease.attempts if will_retry else 0))
        return HostDelay(seconds, delay.one_at_a_time, overloaded=True, backoff_reason=f"it answered {download.status}")


def _has_retries_left(lease: Entry, site: SiteSettings) -> bool:
    is_guessed_sitemap = lease.sitemap and lease.via is None
    return lease.attempts < site.retries and not is_guessed_sitemap


def _conditional_headers(copy: StoredCopy | None) -> dict[str, str]:
    validators = {"If-None-Match": copy.etag, "If-Modified-Since": copy.last_modified} if copy else {}
    if copy and copy.is_doubtful:  # the real page may be older than the notice that stood in for it
        del validators["If-Modified-Since"]
    return {name: value for name, value in validators.items() if value and value.isascii() and value.isprintable()}
