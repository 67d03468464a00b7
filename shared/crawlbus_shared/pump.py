"""The loop behind every command: read, filter, store, acknowledge."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from msgspec import structs

from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import REPORT_TYPES, End, Item, Link, Page, as_gone
from crawlbus_shared.pipeline import Batch, Drop, Filter, Source, Storage

Filtered = TypeVar("Filtered", Link, Page)


@dataclass(frozen=True)
class Rule:
    """A filter, with the words that name it in a refusal, such as "filter no-drafts, site.toml:12"."""

    filter: Filter
    label: str
    takes: tuple[type, ...] = (Link,)


def judge(item: Filtered, rules: Iterable[Rule]) -> Filtered | Drop:
    for rule in rules:
        if not isinstance(item, rule.takes):
            continue
        try:
            verdict = rule.filter(item)
        except Exception as error:
            raise CrawlbusError(f"{rule.label} failed on {item.url}: {error!r}. Mend it and run again.") from error
        if isinstance(verdict, Drop):
            return replace(verdict, detail=f"{verdict.detail} ({rule.label})")
        if not isinstance(verdict, type(item)):
            raise CrawlbusError(f"{rule.label} returned {verdict!r}. It must return the item or a Drop.")
        item = verdict
    return item


async def pump(source: Source, rules: Sequence[Rule], storages: Sequence[Storage], stop: asyncio.Event) -> None:
    """Runs until the source is exhausted or `stop` is set. A batch that was read is stored before it returns."""
    while (batch := await _read(source, stop)) is not None:
        items = list(_filter(batch.items, rules))
        async with asyncio.TaskGroup() as group:
            for storage in storages:
                if share := _share(items, storage):
                    group.create_task(storage.store(Batch(share)))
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


def _filter(items: Iterable[Item], rules: Sequence[Rule]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Page):
            page = judge(item, rules)
            yield as_gone(item, page.reason, page.detail) if isinstance(page, Drop) else page
        elif isinstance(item, Link):
            if not isinstance(link := judge(item, rules), Drop):
                yield link
        else:
            yield item


def _share(items: Iterable[Item], storage: Storage) -> list[Item]:
    accepted = getattr(storage, "accepts", REPORT_TYPES)
    share = [item for item in items if isinstance(item, accepted)]
    return share if getattr(storage, "wants_responses", False) else [_without_response(item) for item in share]


def _without_response(item: Item) -> Item:
    if isinstance(item, Link | End) or item.response is None:
        return item
    return structs.replace(item, response=None)
