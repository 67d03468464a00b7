"""Lends a bounded number of tabs, and reuses each for the pages of one origin."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crawlbus_fetcher.downloader.rendering.assets import AssetCache
from crawlbus_fetcher.downloader.rendering.browser import Browser
from crawlbus_fetcher.lru import LruDict

if TYPE_CHECKING:
    from crawlbus_fetcher.downloader.rendering.tab import Tab

_MAX_TABS = 6
_MAX_PAGES_PER_TAB = 100  # sites leak memory
_MAX_CACHE_SECONDS = 600
_MAX_TEXT_HASHES = 1000


@dataclass
class Caches:
    """Holds what may be reused within one round of a crawl, for a few minutes."""

    round: int = 0
    expires: float = field(default_factory=lambda: time.monotonic() + _MAX_CACHE_SECONDS)
    assets: AssetCache = field(default_factory=AssetCache)
    text_hashes: LruDict[int] = field(default_factory=lambda: LruDict(_MAX_TEXT_HASHES))  # of drawn pages, by URL


@dataclass
class _PooledTab:
    tab: "Tab"
    origin: str
    caches: Caches  # a tab keeps scripts and data too, so it ends with these
    storage: object
    pages: int = 0


class TabPool:
    """Opens tabs as they are needed."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._slots = asyncio.Semaphore(_MAX_TABS)
        self._idle: list[_PooledTab] = []
        self._busy = 0
        self._caches = Caches()
        browser.on_close = self._forget

    def caches(self, round: int) -> Caches:
        """Returns the caches, which start empty in each round so that a refresh sees new scripts."""
        if round > self._caches.round or time.monotonic() > self._caches.expires:
            self._caches = Caches(max(round, self._caches.round))
        return self._caches

    @asynccontextmanager
    async def tab(self, origin: str, is_fresh: bool) -> AsyncIterator["Tab"]:
        """Lends a tab. One that is left with an exception is closed."""
        async with self._slots:
            self._busy += 1
            try:
                with self._browser.in_use():
                    pooled = await self._take(origin, is_fresh)
                    try:
                        yield pooled.tab
                    except Exception:
                        await pooled.tab.close()
                        raise
                    pooled.pages += 1
                    self._idle.append(pooled)
            finally:
                self._busy -= 1

    async def close(self) -> None:
        await self._browser.close()

    async def _take(self, origin: str, is_fresh: bool) -> _PooledTab:
        while expired := next(filter(self._is_expired, self._idle), None):
            self._idle.remove(expired)
            await expired.tab.close()
        if not is_fresh and (found := next((each for each in reversed(self._idle) if each.origin == origin), None)):
            self._idle.remove(found)
            return found
        if self._busy + len(self._idle) > _MAX_TABS:
            await self._idle.pop(0).tab.close()
        caches, storage = self._caches, self._browser.storage
        return _PooledTab(await self._browser.open_tab(), origin, caches, storage)

    def _is_expired(self, pooled: _PooledTab) -> bool:
        is_stale = pooled.caches is not self._caches or pooled.storage is not self._browser.storage
        return is_stale or pooled.pages >= _MAX_PAGES_PER_TAB or not pooled.tab.is_usable

    def _forget(self) -> None:
        self._idle, self._caches = [], Caches()
