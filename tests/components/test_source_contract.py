"""What every source promises. Each case prepares the same URLs, and returns the source's settings."""

import asyncio
import contextlib
import json

import pytest

from components.archives import response
from components.driving import page
from crawlbus.config.registry import COMPONENTS
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import End, Link
from crawlbus_shared.pipeline import Batch

PATHS = [f"/page{number}.html" for number in range(5)]
URLS = [f"https://example.org{path}" for path in PATHS]


async def urls(bench):
    return {"urls": URLS}


async def url_file(bench):
    return {"path": bench.save("urls.txt", "\n".join(URLS)).name}


async def url_queue(bench):
    bench.use_broker()
    async with bench.open("storages", "url-queue") as storage:
        await storage.store(Batch([Link(url) for url in URLS]))
    return {}


async def amqp(bench):
    bench.use_broker()
    async with bench.open("storages", "amqp") as storage:
        await storage.store(Batch([*(page(url, response=None) for url in URLS), End()]))
    return {}


async def jsonl(bench):
    reports = [{"kind": "page", "url": url, "version": 1, "title": "T", "text": "words"} for url in URLS]
    lines = [json.dumps({"format": 1} | report) for report in [*reports, {"kind": "end"}]]
    return {"path": bench.save("pages.jsonl", "\n".join(lines)).name}


async def folder(bench):
    for path in PATHS:
        bench.save(f"site{path}", "<title>T</title>words")
    return {"path": "site", "base_url": "https://example.org/"}


async def warc(bench):
    return {"path": bench.save("site.warc", b"".join(map(response, PATHS))).name}


CASES = {case.__name__.replace("_", "-"): case for case in (urls, url_file, url_queue, amqp, jsonl, folder, warc)}
each_source = pytest.mark.parametrize("name", CASES)


async def read_to_the_end(source):
    items = []
    while not (items and getattr(source, "endless", False) and await source.is_drained()):
        if (batch := await source.read()) is None:
            assert await source.read() is None
            break
        assert isinstance(batch, Batch)
        items += batch.items
        if hasattr(source, "acknowledge"):
            await source.acknowledge()
    return items


def urls_of(items):
    return sorted(item.url for item in items if not isinstance(item, End))


def test_every_built_in_source_is_covered():
    assert CASES.keys() == COMPONENTS["sources"].keys()


@each_source
async def test_source_yields_its_declared_types_and_ends(bench, name):
    settings = await CASES[name](bench)
    files = set(bench.folder.rglob("*"))
    assert bench.build("sources", name, **settings) and set(bench.folder.rglob("*")) == files
    async with bench.open("sources", name, **settings) as source:
        items = await read_to_the_end(source)
    assert urls_of(items) == URLS
    assert all(isinstance(item, type(source).produces) for item in items)
    assert Link in source.produces or items[-1] == End()


@each_source
async def test_unacknowledged_items_are_redelivered(bench, name):
    settings = await CASES[name](bench)
    async with bench.open("sources", name, **settings) as source:
        assert (await source.read()).items
    async with bench.open("sources", name, **settings) as source:
        assert urls_of(await read_to_the_end(source)) == URLS


@each_source
async def test_a_cancelled_read_loses_nothing(bench, name):
    async with bench.open("sources", name, **await CASES[name](bench)) as source:
        reading, items = asyncio.ensure_future(source.read()), []
        await asyncio.sleep(0.001)
        reading.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            items += (await reading).items
            if hasattr(source, "acknowledge"):
                await source.acknowledge()
        if urls_of(items) != URLS:
            items += await read_to_the_end(source)
    assert urls_of(items) == URLS


@pytest.mark.parametrize("name", ["url-file", "jsonl", "folder", "warc"])
async def test_a_missing_path_is_named_on_opening(bench, name):
    source = bench.open("sources", name, path="nowhere")
    with pytest.raises(ConfigError, match="nowhere"):
        async with source:
            pass
