"""Buffers reports on their way to the storages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import End, Failed, Gone, Item, Page, Unchanged
from crawlbus_shared.pipeline import Batch

_MAX_REPORTS = 500
_MAX_BYTES = 16 * 1024 * 1024
_LINGER_SECONDS = 0.3  # each batch costs the storages a wait for the disk
_BYTES_PER_LINK = 200


class Outbox:
    """Acts as a pipeline source of reports. Acknowledging a batch completes its leases."""

    def __init__(self, on_stored: Callable[[list[Entry]], Awaitable[None]], sites: Sites) -> None:
        self._on_stored, self._sites = on_stored, sites
        self._items: list[Item] = []
        self._leases: list[Entry] = []
        self._bytes = 0
        self._in_flight: list[Entry] = []  # the leases of the batch that is being stored
        self._has_items, self._flush, self._drained = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._closed = False

    @property
    def room(self) -> int:
        return max(0, _MAX_REPORTS - len(self._items)) if self._bytes < _MAX_BYTES else 0

    def put(self, lease: Entry, report: Page | Gone | Failed | Unchanged) -> None:
        if isinstance(report, Failed):  # a page must not stay open because its server is down
            report.readers = list(self._sites.for_url(report.url).readers)
        self._items.append(report)
        self._leases.append(lease)
        if isinstance(report, Page):
            self._bytes += len(report.text) + _BYTES_PER_LINK * (len(report.links) + len(report.sections))
        if report.response is not None:
            self._bytes += len(report.response.body)
        self._has_items.set()
        if not self.room:
            self._flush.set()

    def flush(self) -> None:
        """Sends the buffered reports without waiting for more."""
        if self._items:
            self._flush.set()

    async def send(self, reports: Sequence[Gone | End]) -> None:
        """Sends reports that have no lease, and returns once they are stored durably."""
        self._items += reports
        self._drained.clear()
        self._has_items.set()
        self._flush.set()
        await self._drained.wait()

    def close(self) -> None:
        """Ends the source after the buffered reports have been read."""
        self._closed = True
        self._has_items.set()
        self._flush.set()

    async def read(self) -> Batch | None:
        if not self._closed:
            await self._has_items.wait()
            timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._flush.set)
            await self._flush.wait()
            timer.cancel()
        self._has_items.clear()
        self._flush.clear()
        items, self._items, self._bytes = self._items, [], 0
        self._in_flight, self._leases = self._leases, []
        return Batch(items) if items else None

    async def acknowledge(self) -> None:
        await self._on_stored(self._in_flight)
        if not self._items:
            self._drained.set()
