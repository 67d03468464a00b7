"""The crawler as a source: reports wait here, and their acknowledgement settles their leases."""

import asyncio
from collections.abc import Awaitable, Callable

from crawlbus_fetcher.frontier.models import Entry
from crawlbus_shared.items import End, Failed, Gone, Item, Page, Unchanged
from crawlbus_shared.pipeline import Batch

_MOST_REPORTS = 500
_MOST_BYTES = 16 * 1024 * 1024
_LINGER_SECONDS = 0.3  # each batch costs the storages a wait for the disk
_BYTES_PER_LINK = 200


class Outbox:
    def __init__(self, settle: Callable[[list[Entry]], Awaitable[None]]) -> None:
        self._settle = settle
        self._items: list[Item] = []
        self._leases: list[Entry] = []
        self._bytes = 0
        self._out: list[Entry] = []  # the leases of the batch that is being stored
        self._has_items, self._hurry, self._drained = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._closed = False

    @property
    def room(self) -> int:
        return max(0, _MOST_REPORTS - len(self._items)) if self._bytes < _MOST_BYTES else 0

    def put(self, lease: Entry, report: Page | Gone | Failed | Unchanged) -> None:
        self._items.append(report)
        self._leases.append(lease)
        if isinstance(report, Page):
            self._bytes += len(report.text) + _BYTES_PER_LINK * (len(report.links) + len(report.sections))
        if report.response is not None:
            self._bytes += len(report.response.body)
        self._has_items.set()
        if not self.room:
            self._hurry.set()

    def flush(self) -> None:
        """For when no other report is about to come."""
        if self._items:
            self._hurry.set()

    async def send_end(self) -> None:
        """Returns when the end marker is durable."""
        self._items.append(End())
        self._drained.clear()
        self._has_items.set()
        self._hurry.set()
        await self._drained.wait()

    def close(self) -> None:
        """What is waiting is still handed out."""
        self._closed = True
        self._has_items.set()
        self._hurry.set()

    async def read(self) -> Batch | None:
        if not self._closed:
            await self._has_items.wait()
            timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._hurry.set)
            await self._hurry.wait()
            timer.cancel()
        self._has_items.clear()
        self._hurry.clear()
        items, self._items, self._bytes = self._items, [], 0
        self._out, self._leases = self._leases, []
        return Batch(items) if items else None

    async def acknowledge(self) -> None:
        await self._settle(self._out)
        if not self._items:
            self._drained.set()
