import asyncio
import socket
from pathlib import Path

import pytest

from bus.parts import Bus, TcpRelay, opened, page, pages
from crawlbus_shared.amqp import broker, publisher
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.errors import ConfigError, CrawlbusError, SettingError
from crawlbus_shared.items import End
from crawlbus_shared.pipeline import Batch
from support.waiting import unused_port


@pytest.fixture
def relay(rabbit, cleanup):
    made = TcpRelay(rabbit)
    cleanup.callback(made.close)
    return made


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@127.0.0.1",
        "http://me:hunter2@127.0.0.1/",
        "amqp://me:hunter2@/",
        "amqp://me:hunter2@127.0.0.1:port/",
        "amqp://me:hunter2@127.0.0.1:99999/",
        "amqp://me:hunter2/x@127.0.0.1/",
        "amqp://me:12#hunter2@127.0.0.1/",
        "amqp://me:hunter2@127.0.0.1/?unknown=1",
        "amqp://me:hunter2@[::1/",
        "amqp://me:hunter2@two..dots/",
    ],
)
def test_bad_broker_url_error_does_not_quote_it(url):
    with pytest.raises(SettingError, match="amqp://USER") as caught:
        Bus(url, "any")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("settings", [{"queues": ["a b"]}, {"ca_file": Path("ca.pem")}])
def test_invalid_broker_settings_are_named(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        Bus("amqp://127.0.0.1/", "any", **settings)


def test_components_need_a_url():
    for build in (Bus(None, "any").source, Bus("", "any").storage):
        with pytest.raises(ConfigError, match="--broker"):
            build()


def test_identity_follows_the_route_and_not_the_login():
    def identity(url="amqp://me:hunter2@127.0.0.1/", task="any", responses=False, **settings):
        return Bus(url, task, **settings).storage(responses=responses).identity

    assert identity() == identity("amqp://you:other@127.0.0.1:5672/%2F") and "hunter2" not in identity()
    others = [identity(task="b"), identity("amqp://127.0.0.1/b"), identity(queues=["b"]), identity(responses=True)]
    assert len({identity(), *others}) == 5


@pytest.mark.parametrize(
    ("right", "wrong", "remedy"), [("guest@", "hunter2@", "user name and the password"), ("%2F", "no", "virtual host")]
)
async def test_a_wrong_login_fails_on_opening(rabbit, task, caplog, right, wrong, remedy):
    bus = Bus(rabbit.url.replace(right, wrong), task)
    for component in (bus.source(), bus.storage()):
        with pytest.raises(CrawlbusError, match=f"{rabbit.address} refused.*{remedy}") as caught:
            await component.open()
        assert "hunter2" not in f"{caught.value} {caplog.text} {bus.broker!r}"


async def test_a_conflicting_declaration_is_not_retried(bus):
    connection = await bus.broker.connect()
    try:
        await connection.declare_exchange(f"{bus.task}.conflict")
        with pytest.raises(CrawlbusError, match=r"refused: inequivalent.*another --task") as caught:
            await connection.declare_exchange(f"{bus.task}.conflict", auto_delete=True)
    finally:
        await connection.close()
    assert not isinstance(caught.value, UnavailableError)


async def test_status_fails_quickly_when_broker_is_down_or_silent(monkeypatch):
    monkeypatch.setattr(broker, "_STATUS_TIMEOUT", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port, cause in ((unused_port(), "Connection refused"), (mute.getsockname()[1], "it does not answer")):
            with pytest.raises(CrawlbusError, match=f"127.0.0.1:{port}: {cause}"):
                await Bus(f"amqp://127.0.0.1:{port}/", "any").broker.queue_depths()


async def test_publisher_and_consumer_reconnect_after_outage(bus, relay):
    relay.cut()
    fetcher, indexer = Bus(relay.url, bus.task), Bus(relay.url, bus.task)
    both = asyncio.gather(fetcher.send(sent := [*pages(3), End()]), indexer.receive())
    await fetcher.wait_for_reason(relay.address)
    await indexer.wait_for_reason(relay.address)
    relay.is_accepting = True
    assert (await both)[1] == sent
    assert not fetcher.progress.waiting and not indexer.progress.waiting


async def test_waiting_can_be_cancelled(task):
    bus = Bus(f"amqp://127.0.0.1:{unused_port()}/", task)
    sending = asyncio.create_task(bus.send([End()]))
    await bus.wait_for_reason("Connection refused")
    sending.cancel()
    await asyncio.wait([sending])
    assert sending.cancelled() and bus.progress.published == 0


async def test_unconfirmed_messages_are_resent(bus, relay, monkeypatch):
    monkeypatch.setattr(publisher, "CONFIRM_TIMEOUT", 1)
    fetcher = Bus(relay.url, bus.task)
    async with opened(fetcher.storage()) as storage:
        await storage.store(Batch([page(0)]))
        relay.answers = False
        storing = asyncio.create_task(storage.store(Batch([page(1), End()])))
        await fetcher.wait_for_reason("confirmed nothing")
        relay.answers = True
        await storing
    received = await bus.receive()
    assert received.count(page(1)) >= 2 and received[-1] == End()


async def test_an_acknowledgement_never_reaches_a_later_connection(bus, relay):
    await bus.send([page(0)])
    async with opened(Bus(relay.url, bus.task).source()) as source:
        await source.read()
        relay.cut()
        await source.acknowledge()
        relay.is_accepting = True
        assert (await source.read()).items == [page(0)]
    await bus.wait_for_depths(documents=1)
