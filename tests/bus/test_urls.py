import asyncio

import pytest

from bus.parts import Bus, opened, store
from crawlbus_shared.amqp import urls
from crawlbus_shared.amqp.urls import UrlQueueSource, UrlQueueStorage
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link
from support.waiting import unused_port


async def read(source, count):
    links = []
    while len(links) < count:
        links += (await source.read()).items
        await source.acknowledge()
    return links


async def test_fed_and_bare_urls_become_seeds(bus, rabbit):
    await store(UrlQueueStorage(bus.broker, bus.progress), [Link("http://site.test/fed", via="elsewhere", depth=3)])
    with rabbit.channel() as channel:
        for body in ("no URL", "HTTP://Site.test:80/bare#part\r\n"):
            channel.basic_publish("", f"crawlbus.{bus.task}.urls", body, mandatory=True)
    async with opened(UrlQueueSource(bus.broker, bus.progress)) as source:
        assert await read(source, 2) == [Link("http://site.test/fed"), Link("http://site.test/bare")]
    await bus.wait_for_depths(dead_letters=1)


async def test_the_queue_is_drained_only_when_all_is_acknowledged(bus):
    await store(UrlQueueStorage(bus.broker, bus.progress), [Link("http://site.test/")])
    async with opened(UrlQueueSource(bus.broker, bus.progress)) as source:
        assert not await source.is_drained()
        await source.read()
        assert not await source.is_drained()
        await source.acknowledge()
        reading = asyncio.create_task(source.read())
        assert await source.is_drained()
        reading.cancel()


async def test_a_second_fetcher_stands_by(bus):
    first, second = (UrlQueueSource(bus.broker, bus.progress) for _ in range(2))
    async with opened(first), opened(second):
        reading = asyncio.create_task(second.read())
        await store(UrlQueueStorage(bus.broker, bus.progress), [Link(f"http://site.test/{n}") for n in range(10)])
        assert len(await read(first, 10)) == 10
        await bus.wait_for_reason("stands by")
        assert not await second.is_drained()
        reading.cancel()


async def test_feed_times_out_when_broker_is_down(monkeypatch, caplog):
    monkeypatch.setattr(urls, "OUTAGE_TIMEOUT", 1)
    address = f"127.0.0.1:{unused_port()}"
    bus = Bus(f"amqp://me:hunter2@{address}/", "any")
    with pytest.raises(CrawlbusError, match=f"{address}: Connection refused") as caught:
        await store(UrlQueueStorage(bus.broker, bus.progress))
    assert caught.value.exit_status == 1
    assert "hunter2" not in f"{caught.value} {caplog.text} {bus.progress}"
