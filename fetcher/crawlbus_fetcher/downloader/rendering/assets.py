"""Caches scripts and style sheets, which the pages of a site share."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

from crawlbus_fetcher.downloader.response import Download

_MAX_BYTES = 64 * 1024 * 1024
_ENTRY_BYTES = 4096  # for the headers, and so that empty files are bounded too
_CACHING_HEADERS = ("cache-control", "expires", "pragma", "age", "date", "vary", "set-cookie")


class AssetCache:
    """Downloads each asset once, also when several tabs ask at the same time."""

    def __init__(self) -> None:
        self._downloads: dict[Hashable, Download] = {}  # least recently used first
        self._bytes = 0
        self._locks = WeakValueDictionary[Hashable, asyncio.Lock]()

    async def get(self, key: Hashable, download: Callable[[], Awaitable[Download]]) -> Download:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key in self._downloads:
                found = self._downloads[key] = self._downloads.pop(key)
                return found
            found = await download()
            if found.status == 200 and "no-store" not in found.fields.get("cache-control", ""):
                self._add(key, found)
            return found

    def _add(self, key: Hashable, download: Download) -> None:
        for name in _CACHING_HEADERS:
            download.headers.pop(name, None)
        download.headers["cache-control"] = "max-age=86400"  # so a tab keeps it, compiled, for its next pages
        self._downloads[key] = download
        self._bytes += len(download.body) + _ENTRY_BYTES
        while self._bytes > _MAX_BYTES:
            self._bytes -= len(self._downloads.pop(next(iter(self._downloads))).body) + _ENTRY_BYTES
