"""Defines sources, filters and storages, and the pump that moves batches through them.

Any component or service may also have `async def open()` and `async def close()`. A constructor only checks its
settings: it touches no file and no network, so that a configuration can be checked without doing any work.
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from msgspec import structs

from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import REPORT_TYPES, End, Item, Link, Page, as_gone
from crawlbus_shared.settings import is_built_in

Filtered = TypeVar("Filtered", Link, Page)


@dataclass(frozen=True)
class Batch:
    """Items that are read, stored and acknowledged together."""

    items: Sequence[Item]


@dataclass(frozen=True)
class Drop:
    """What a filter returns to drop an item. `why` shows the sentence in `detail`."""

    detail: str
    reason: str = "filtered"


class BuiltInDrop(Drop):
    """A verdict by a rule that comes with crawlbus, and so may change with an upgrade."""


class Source(Protocol):
    """Yields batches. It may also have:

    - `async def acknowledge()`, called when the batch last read is durable in every storage;
    - `produces`, a tuple of the item types that it yields.
    """

    async def read(self) -> Batch | None:
        """Returns the next batch, or None when there will be no more. A stop cancels the call."""


class Filter(Protocol):
    """Passes an item, changed or not, or drops it. The parameter's annotation says whether it takes links or pages."""

    def __call__(self, item: Any, /) -> Any: ...


class Storage(Protocol):
    """Keeps batches. It may also have:

    - `accepts`, a tuple of the item types that it wants (Page, Gone, Failed and End by default);
    - `wants_responses = True`, to get each response's headers and body in `report.response`;
    - `identity`, a string set by `open()` that changes when the storage starts afresh. A refresh sends every page
      again, and not only what changed, when it meets an identity that it does not know.
    """

    async def store(self, batch: Batch) -> None:
        """Stores the batch, and returns only when it is durable. The same items may come again."""


@dataclass(frozen=True)
class NamedFilter:
    """A filter with the label that messages name it by, such as "filter no-drafts, site.toml:12"."""

    filter: Filter
    label: str
    takes: tuple[type, ...] = (Link,)
    identity: str = ""  # of a page filter; it changes with the filter's settings and code


def apply_filters(item: Filtered, filters: Iterable[NamedFilter]) -> Filtered | Drop:
    """Passes an item through the filters in order, and returns the result or the first Drop."""
    for named in filters:
        if not isinstance(item, named.takes):
            continue
        try:
            result = named.filter(item)
        except Exception as error:
            if is_built_in(type(named.filter)):  # our own bug keeps its traceback
                raise
            raise CrawlbusError(f"{named.label} failed on {item.url}: {error!r}. Mend it and run again.") from error
        if isinstance(result, Drop):
            return replace(result, detail=f"{result.detail} ({named.label})")
        if not isinstance(result, type(item)):
            raise CrawlbusError(f"{named.label} returned {result!r}. It must return the item or a Drop.")
        if isinstance(item, Page) and isinstance(result, Page) and not result.readers:
            result.readers = item.readers  # a filter that builds a new page must not open it to all
        item = result
    return item


async def pump(
    source: Source, filters: Sequence[NamedFilter], storages: Sequence[Storage], stop: asyncio.Event
) -> None:
    """Moves batches from a source through the filters into the storages, and then acknowledges them.

    Runs until the source is exhausted or `stop` is set. A batch that was read is stored before it returns.
    """
    while (batch := await _read(source, stop)) is not None:
        items = list(_filter(batch.items, filters))
        async with asyncio.TaskGroup() as group:
            for storage in storages:
                if selected := _items_for(items, storage):
                    group.create_task(storage.store(Batch(selected)))
        if acknowledge := getattr(source, "acknowledge", None):
            await acknowledge()


async def _read(source: Source, stop: asyncio.Event) -> Batch | None:
    if stop.is_set():
        return None
    reading, stopping = asyncio.ensure_future(source.read()), asyncio.ensure_future(stop.wait())
    try:
        await asyncio.wait([reading, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        reading.cancel()
        await asyncio.wait([reading])
    return None if reading.cancelled() else reading.result()


def _filter(items: Iterable[Item], filters: Sequence[NamedFilter]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Page):
            page = apply_filters(item, filters)
            yield as_gone(item, page.reason, page.detail) if isinstance(page, Drop) else page
        elif isinstance(item, Link):
            if not isinstance(link := apply_filters(item, filters), Drop):
                yield link
        else:
            yield item


def _items_for(items: Iterable[Item], storage: Storage) -> list[Item]:
    accepted = getattr(storage, "accepts", REPORT_TYPES)
    selected = [item for item in items if isinstance(item, accepted)]
    return selected if getattr(storage, "wants_responses", False) else [_without_response(item) for item in selected]


def _without_response(item: Item) -> Item:
    if isinstance(item, Link | End) or item.response is None:
        return item
    return structs.replace(item, response=None)
