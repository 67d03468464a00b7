"""What every storage promises. Each case gives its settings, and reads what it holds as another program would."""

import asyncio
import csv
import json
import random
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple

import pytest
import sqlalchemy

from components.archives import checked_records
from components.driving import disk_full_at, page
from crawlbus import open_index
from crawlbus.config.registry import COMPONENTS
from crawlbus_shared.amqp.topology import DEFAULT_QUEUE
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import REPORT_TYPES, End, Failed, Gone, Link, Outlink, Unchanged
from crawlbus_shared.pipeline import Batch, pump


def task_folder(bench):
    return bench.folder / "data" / "tasks" / bench.tables["task"]


def in_index(bench):
    with open_index(bench.tables["data"], bench.tables["task"]) as index:
        return [hit.url for hit in index.search("words", limit=1000).hits]


def in_queue(suffix):
    def read(bench):
        topology = bench.build("storages", "amqp")[-2].topology
        queue = topology.urls if suffix == "urls" else topology.documents(suffix)
        with bench.fixture("rabbit").channel() as channel:
            channel.basic_publish("", queue, b"{}")  # marks the end of what waits
            bodies = takewhile(b"{}".__ne__, (body for *_, body in channel.consume(queue, auto_ack=True)))
            return [json.loads(body).get("url") for body in bodies]

    return read


def in_jsonl(bench):
    return [json.loads(line).get("url") for line in (bench.folder / "out/pages.jsonl").read_bytes().splitlines()]


def in_log(name, column):
    def read(bench):
        with (task_folder(bench) / name).open(newline="") as file:
            return [row[column] for row in csv.DictReader(file, delimiter="\t")]

    return read


def in_folder(bench):
    bodies = task_folder(bench) / "bodies"
    with closing(sqlite3.connect(bodies / ".crawlbus/files.sqlite")) as manifest:
        return [url for url, path in manifest.execute("SELECT url, path FROM files") if (bodies / path).is_file()]


def in_warc(bench):
    return [url for _, url, _ in checked_records(task_folder(bench) / "crawl.warc.gz")]


def in_sql(bench):
    url = bench.settings.get("url", f"sqlite:///{task_folder(bench)}/pages.sqlite")
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        return list(connection.scalars(sqlalchemy.text("SELECT url FROM pages")))


class Case(NamedTuple):
    type: str
    held: Callable
    settings: Callable = lambda bench: {}
    is_local: bool = True
    holds_pages: bool = True


def on_the_broker(bench):
    bench.use_broker()
    return {}


CASES = {
    "index": Case("index", in_index),
    "amqp": Case("amqp", in_queue(DEFAULT_QUEUE), on_the_broker, is_local=False),
    "url-queue": Case("url-queue", in_queue("urls"), on_the_broker, is_local=False, holds_pages=False),
    "jsonl": Case("jsonl", in_jsonl, lambda bench: {"path": "out/pages.jsonl"}),
    "fetch-log": Case("fetch-log", in_log("fetch-log.tsv", "url"), holds_pages=False),
    "link-log": Case("link-log", in_log("link-log.tsv", "source"), holds_pages=False),
    "folder": Case("folder", in_folder),
    "warc": Case("warc", in_warc),
    "sqlite": Case("sql", in_sql),
    "postgresql": Case("sql", in_sql, lambda bench: {"url": bench.fixture("postgres").new_database()}, is_local=False),
}


class Subject:
    def __init__(self, bench, case):
        self.bench, self.case = bench, case
        bench.settings = case.settings(bench)

    def open(self):
        return self.bench.open("storages", self.case.type, **self.bench.settings)

    def held(self):
        return set(filter(None, self.case.held(self.bench)))


@pytest.fixture(params=CASES)
def subject(request, bench):
    return Subject(bench, CASES[request.param])


def those(keep):
    return pytest.mark.parametrize("subject", [name for name, case in CASES.items() if keep(case)], indirect=True)


class Once:
    def __init__(self, items):
        self._batches = [Batch(items)]

    async def read(self):
        return self._batches.pop() if self._batches else None


async def send(storage, items):
    """Through the pump, which gives each storage the kinds that it accepts."""
    try:
        await pump(Once(items), [], [storage], asyncio.Event())
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


def items_for(*numbers, **more):
    pages = [
        page(f"/{number}", **{"text": f"words n{number}", "links": [Outlink("https://a.org/", "a")]} | more)
        for number in numbers
    ]
    return [*pages, *(Link(it.url) for it in pages)]


def urls_for(*numbers):
    return {f"https://example.org/{number}" for number in numbers}


def test_every_built_in_storage_is_covered():
    assert {case.type for case in CASES.values()} == COMPONENTS["storages"].keys()


def test_constructor_touches_no_file(subject):
    storage = subject.bench.build("storages", subject.case.type, **subject.bench.settings)[-1]
    assert set(type(storage).accepts) <= {*REPORT_TYPES, Link, Unchanged}
    assert not list(subject.bench.folder.iterdir())


async def test_batch_is_durable_when_store_returns(subject):
    bench = subject.bench
    async with subject.open() as storage:
        await send(storage, items_for(1, 2))
        if subject.case.type != "index":
            assert subject.held() == urls_for(1, 2)
            return
        shutil.copytree(bench.folder / "data", bench.folder / "crashed")
    bench.tables["data"] = str(bench.folder / "crashed")  # the engine catches up when it is next opened
    async with subject.open() as storage:
        await send(storage, [End()])
    assert subject.held() == urls_for(1, 2)


async def test_accepts_repeats_concurrent_stores_and_reopening(subject):
    async with subject.open() as storage:
        await storage.store(Batch([]))
        await asyncio.gather(*(send(storage, items_for(0, 0, number)) for number in range(8)))
        identity = getattr(storage, "identity", None)
    async with subject.open() as storage:
        await send(storage, [*items_for(7, 8), End()])
        assert getattr(storage, "identity", None) == identity
    assert subject.held() == urls_for(*range(9))
    assert identity or not subject.case.holds_pages


async def test_unusual_reports_are_stored(subject):
    odd = 'nul\0 tab\t line\r\n "quote" \u2028 \U0001f600'
    outcome = {"version": 2**63 - 1, "via": "https://example.org/", "status": 200, "fetched_at": 1e18}
    items = [
        page("/" + "long" * 3000, title=odd, text=odd, fields={"name": odd}, links=[Outlink("https://a.org/", odd)]),
        page("/bare", response=None),
        page("file:///tmp/a%20b.html"),
        Gone(url="https://example.org/gone", detail=odd, **outcome),
        Failed(url="https://example.org/failed", detail=odd, **outcome),
        Unchanged(url="https://example.org/same", **outcome),
    ]
    async with subject.open() as storage:
        await send(storage, [*items, *items_for(1), End()])
    assert urls_for(1) <= subject.held()


@those(lambda case: case.is_local and case.holds_pages)
async def test_identity_changes_after_reset(subject):
    async with subject.open() as first:
        await send(first, items_for(1))
    for folder in subject.bench.folder.iterdir():
        shutil.rmtree(folder)
    async with subject.open() as second:
        assert second.identity != first.identity


@those(lambda case: case.is_local)
async def test_a_full_disk_is_a_clear_error_that_loses_nothing(subject):
    noise = random.Random(0).randbytes(1_500_000)
    text = noise.hex()
    large = items_for(2, body=noise, text=text, via=text, links=[Outlink("https://a.org/", text)])
    async with subject.open() as storage:
        await send(storage, items_for(1))
        with disk_full_at(1_000_000), pytest.raises(CrawlbusError, match="space"):
            await send(storage, large)
    async with subject.open() as storage:
        await send(storage, [*items_for(3), End()])
    assert subject.held() == urls_for(1, 3)
