"""Draws one page in a tab, and decides how long to wait for its content."""

import asyncio
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from crawlbus_fetcher.downloader.rendering.base import Snapshot, TabError
from crawlbus_fetcher.downloader.rendering.loader import PageLoader
from crawlbus_fetcher.downloader.rendering.shells import Content, judge_content
from crawlbus_fetcher.downloader.response import Download, DownloadError, ErrorKind

if TYPE_CHECKING:
    from crawlbus_fetcher.downloader.rendering.tab import Tab

CONTENT_TYPE = "text/html; charset=utf-8"
_MAX_UNSETTLED_SECONDS = 10  # for a page that has content and never settles, or has none and only polls
_MAX_IDLE_SECONDS = 1  # for a page that lacks content and waits for nothing that we can see
_NAVIGATION_TIMEOUT = 20
_LINK = re.compile(rb"<(?:a|area|i?frame) ")


class Drawn(NamedTuple):
    """A page as the browser drew it."""

    html: bytes
    text_hash: int
    content: Content


async def draw(tab: "Tab", loader: PageLoader, timeout: float) -> Drawn | Download:
    """Returns the drawn page, or the response that a script put in its place. Raises DownloadError or TabError."""
    tab.loader = loader
    try:
        await asyncio.wait_for(tab.goto(loader.page.url), _NAVIGATION_TIMEOUT)
    except TimeoutError:
        raise TabError("the browser does not respond") from None
    reading = asyncio.create_task(_read(tab, loader, timeout))
    endings: list[asyncio.Future[Any]] = [reading, loader.leaves]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        reading.cancel()
        tab.detach()
    snapshot, result = reading.result() if reading.done() else (None, None)
    if not (snapshot and snapshot.is_idle):
        try:
            await asyncio.wait_for(tab.clear(), _NAVIGATION_TIMEOUT / 4)
        except (TimeoutError, TabError):
            await tab.close()
    return loader.leaves.result() if loader.leaves.done() or not result else result


async def _read(tab: "Tab", loader: PageLoader, timeout: float) -> tuple[Snapshot, Drawn]:
    latest, limit = None, loader.limits.page_bytes
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            max_wait, since = 0.0, 0.0
            while True:
                snapshot = await tab.snapshot(limit)
                if len(html := snapshot.html.encode(errors="replace")) > limit:
                    raise DownloadError.too_large(limit)
                content = await asyncio.to_thread(judge_content, html, CONTENT_TYPE)
                latest = snapshot, Drawn(html, snapshot.text_hash, content)
                if (now_due := _max_wait(snapshot, content, timeout)) != max_wait:
                    max_wait, since = now_due, time.monotonic()
                if time.monotonic() - since >= max_wait:
                    break
    if latest is None or (latest[1].content is Content.NONE and not latest[0].is_settled):
        # A script that never ends will not end the next time either.
        kind: ErrorKind = "refused" if latest is None else "interrupted"
        raise DownloadError(kind, f"its scripts did not finish within the timeout of {timeout:g} s")
    if loader.outage and latest[1].content is not Content.PLENTY:
        raise DownloadError("interrupted", loader.outage)
    if loader.problem and latest[1].content is Content.NONE:
        raise DownloadError("refused", f"its JavaScript drew nothing, and {loader.problem}")
    if latest[1].content is Content.NONE and not _LINK.search(latest[1].html):
        raise DownloadError("refused", "its JavaScript drew no text and no link; it may need a WebSocket or a click")
    return latest


def _max_wait(snapshot: Snapshot, content: Content, timeout: float) -> float:
    """Returns for how many seconds a page may stay in this state before it is taken as it is."""
    if not content.is_missing:
        return 0 if snapshot.is_settled else _MAX_UNSETTLED_SECONDS
    if snapshot.is_idle:
        return _MAX_IDLE_SECONDS
    return _MAX_UNSETTLED_SECONDS if snapshot.is_settled else timeout
