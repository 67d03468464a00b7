"""Tests TLS, limits, alarms and crashes, which need a RabbitMQ node of their own."""

import asyncio
import json
import random

import pytest
import trustme
from pika.exceptions import ChannelClosedByBroker

from bus.parts import Bus, opened, page, pages, until
from crawlbus_shared.amqp import queue_check
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.items import End
from crawlbus_shared.pipeline import Batch
from support.rabbit import Rabbit
from support.waiting import unused_port

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("bus-node")]

MESSAGE_LIMIT = 1_000_000


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder, authority, tls_port = tmp_path_factory.mktemp("tls"), trustme.CA(), unused_port()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    settings = {
        "listeners.ssl.default": f"127.0.0.1:{tls_port}",
        "ssl_options.cacertfile": folder / "ca.pem",
        "ssl_options.certfile": folder / "cert.pem",
        "ssl_options.keyfile": folder / "key.pem",
        "ssl_options.verify": "verify_none",
        "ssl_options.fail_if_no_peer_cert": "false",
        "max_message_size": MESSAGE_LIMIT,
    }
    made = Rabbit("\n".join(f"{key} = {value}" for key, value in settings.items()))
    made.tls_url, made.ca_file = f"amqps://guest:guest@127.0.0.1:{tls_port}/", folder / "ca.pem"
    yield made
    made.close()


def urls_of(reports):
    return {report.url for report in reports if report != End()}


async def test_tls_with_a_private_authority(node, task):
    bus = Bus(node.tls_url, task, ca_file=node.ca_file)
    await bus.send(sent := [*pages(300, text="word " * 3000), End()])
    assert await bus.receive() == sent


async def test_tls_mistakes_are_named_at_once(node, task, tmp_path):
    with pytest.raises(CrawlbusError, match=r"not trusted.*ca_file"):
        await Bus(node.tls_url, task).storage().open()
    with pytest.raises(CrawlbusError, match=r"not trusted.*mismatch"):
        await Bus(node.tls_url.replace("127.0.0.1", "localhost"), task, ca_file=node.ca_file).storage().open()
    with pytest.raises(CrawlbusError, match=r"TLS.*Check the port"):
        await Bus(node.url.replace("amqp:", "amqps:"), task).storage().open()
    with pytest.raises(CrawlbusError, match="amqps://"):
        await Bus(node.tls_url.replace("amqps:", "amqp:"), task).broker.queue_depths()
    with pytest.raises(ConfigError, match=r"missing\.pem"):
        await Bus(node.tls_url, task, ca_file=tmp_path / "missing.pem").storage().open()


async def test_size_limit_is_read_from_brokers_refusal(node, task):
    bus = Bus(node.url, task)
    await bus.send([page(0), page(1, text="word " * MESSAGE_LIMIT), page(2), End()])
    received = await bus.receive()
    assert urls_of(received) == urls_of(pages(3))
    assert bus.progress.notes == [f"{page(1).url} was cut short, since a message holds at most {MESSAGE_LIMIT} bytes."]


async def test_full_queue_blocks_publisher(node, task):
    node.control("set_policy", task, f"^crawlbus.{task}.documents", json.dumps({"max-length": 20}))
    bus = Bus(node.url, task)
    sending = asyncio.create_task(bus.send(*[pages(50, start) for start in range(0, 300, 50)], [End()]))
    await bus.wait_for_reason("is full")
    received = await bus.receive()
    await sending
    assert urls_of(received) == urls_of(pages(300)) and received[-1] == End()


async def test_disk_alarm_blocks_publisher_but_not_shutdown(node, task):
    bus, stopped = Bus(node.url, task), Bus(node.url, f"{task}-stopped")
    sent = [*pages(2000, text="word " * 3000), End()]
    node.control("set_disk_free_limit", "1000000GB")
    try:
        await asyncio.sleep(1)
        sending, doomed = asyncio.create_task(bus.send(sent)), asyncio.create_task(stopped.send(sent))
        await bus.wait_for_reason("low on disk")
        await stopped.wait_for_reason("low on disk")
        doomed.cancel()
        assert (await asyncio.wait([doomed], timeout=10))[0]
    finally:
        node.control("set_disk_free_limit", "50MB")
    await sending
    assert await bus.receive() == sent


async def test_heartbeats_detect_frozen_broker(node, task):
    bus = Bus(f"{node.url}?heartbeat=1", task)
    async with opened(bus.source()) as source:
        reading = asyncio.create_task(source.read())
        with node.frozen():
            await bus.wait_for_reason("unavailable")
        await bus.send([page(1)])
        assert (await reading).items == [page(1)]


async def test_the_first_confirmed_message_survives_a_crash(node, task):
    bus = Bus(node.url, task)
    async with opened(bus.storage()) as storage:
        await storage.store(Batch([page(1)]))
        node.restart()
        await storage.store(Batch([End()]))
    assert await bus.receive() == [page(1), End()]


@pytest.mark.parametrize("first", ["fetcher", "indexer", "both"])
async def test_unresponsive_new_queue_is_recreated(node, task, first, caplog):
    bus = Bus(node.url, task)
    async with opened(bus.storage()):
        node.restart()
    receiving = None if first == "fetcher" else asyncio.create_task(bus.receive())
    if first == "indexer":
        await until(lambda: "made again" in caplog.text, 120)
    await bus.send([page(1), End()])
    assert await (receiving or bus.receive()) == [page(1), End()]
    assert "made again" in caplog.text


async def test_verified_queue_is_kept_and_recreated_queue_is_verified_again(node, task, monkeypatch):
    bus = Bus(node.url, task)
    await bus.send([page(1)])
    node.restart()
    monkeypatch.setattr(queue_check, "_PROBE_TIMEOUT", 0)  # no queue answers in time
    await bus.send([End()])
    assert await bus.receive() == [page(1), End()]
    with node.channel() as channel:
        channel.queue_delete(bus.topology.documents())
        with pytest.raises(ChannelClosedByBroker, match="NOT_FOUND"):
            channel.exchange_declare(f"{bus.topology.documents()}#proven", passive=True)


async def test_broker_crashes_while_publishing_lose_nothing(node, task):
    fetcher, indexer, chance, sent = Bus(node.url, task), Bus(node.url, task), random.Random(6), []

    async def crash_three_times():
        for _ in range(3):
            await asyncio.sleep(chance.uniform(3, 6))
            await asyncio.to_thread(node.restart)

    receiving = asyncio.create_task(indexer.receive())
    async with opened(fetcher.storage()) as storage:
        crashing = asyncio.create_task(crash_three_times())
        while not crashing.done():
            sent += (batch := pages(50, start=len(sent)))
            await storage.store(Batch(batch))
        await crashing
        await storage.store(Batch([End()]))
    assert urls_of(await receiving) == urls_of(sent)
