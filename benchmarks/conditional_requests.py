"""Times the requests of a refresh with no frontier, filters or catalog, which is the least that a refresh can take."""

import asyncio
import gc
import time

import uvloop

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.http import HttpDownloader
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from large_site import LargeSite


def measure(site: LargeSite) -> float:
    """Returns the seconds that the downloader needs to learn that each page is unchanged."""
    gc.set_threshold(20_000)  # as the command does
    with site.serving():
        started = time.perf_counter()
        uvloop.run(_request_all(site))
        return time.perf_counter() - started


async def _request_all(site: LargeSite) -> None:
    settings, numbers = FetcherSettings(), iter(range(site.pages))
    downloader = HttpDownloader(settings, Sites(settings))

    async def request_remaining() -> None:
        for number in numbers:
            headers = {"If-None-Match": site.etag(number)}
            request = Request(site.url(number), max_bytes=lambda _: 0, allow_private=True, headers=headers)
            answer = await downloader.download(request)
            if answer.status != 304:
                raise RuntimeError(f"{site.url(number)} answered {answer.status}")

    try:
        await asyncio.gather(*(request_remaining() for _ in range(settings.concurrency)))
    finally:
        await downloader.close()
