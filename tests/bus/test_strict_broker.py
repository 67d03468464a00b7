"""Tests a RabbitMQ node with a short consumer_timeout, and users with no more rights than the manual lists."""

import asyncio
import re
import shlex
import time
from pathlib import Path

import pytest

from bus.parts import Bus, opened, pages
from crawlbus_shared.amqp import consumer
from crawlbus_shared.items import End
from support.command import QUICK
from support.rabbit import Rabbit
from support.website import tree

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("strict-node")]

GUIDE = Path(__file__).parents[2] / "docs/guides/two-machines.md"


@pytest.fixture(scope="module")
def node():
    made = Rabbit("consumer_timeout = 1000")
    made.control("eval", "application:set_env(rabbit, channel_tick_interval, 200).")
    yield made
    made.close()


@pytest.mark.parametrize("blocks_the_loop", [False, True])
async def test_batches_slower_than_consumer_timeout_are_stored_once(node, task, monkeypatch, caplog, blocks_the_loop):
    monkeypatch.setattr(consumer, "MAX_BATCH_MESSAGES", 3)
    bus, stored = Bus(node.url, task), []
    await bus.send(sent := [*pages(6), End()])
    async with asyncio.timeout(90), opened(bus.source()) as source:
        while (batch := await source.read()) is not None:
            if batch.items:
                stored += batch.items
                time.sleep(2) if blocks_the_loop else await asyncio.sleep(2)
            await source.acknowledge()
    assert stored == sent and re.search("timed out|consumer_timeout", caplog.text)
    await bus.wait_for_depths(documents=0)


def test_the_rights_in_the_manual_are_enough(node, machine, website):
    node.control("add_user", "crawlbus", "secret")
    node.control(*shlex.split(re.search(r"rabbitmqctl (set_permissions .*)", GUIDE.read_text())[1]))
    machine.env["CRAWLBUS_BROKER"] = f"amqp://crawlbus:secret@{node.address}/%2F"
    site = website(tree(3))
    machine.run("fetch", site.url, *QUICK)
    with node.channel() as channel:
        channel.basic_publish("", "crawlbus.default.documents", b"unreadable")
    machine.run("index", "--until-done", status=None)
    assert machine.hits("token2") == ["/n2"]
    assert "unreadable" in machine.run("dead-letters").stdout
    machine.run("dead-letters", "--replay")
    machine.run("feed", machine.save("urls.txt", site.url))
    assert machine.ask("status")["broker"].items() >= {"documents": 1, "urls": 1, "dead_letters": 0}.items()
