"""Slow hosts and large bodies get a share of the crawl, and no more."""

import asyncio
import threading

import pytest

from crawlbus_fetcher.crawl import slots
from crawlbus_fetcher.crawl.body_budget import BodyBudget
from crawlbus_fetcher.crawl.slots import Slots
from support.command import QUICK
from support.waiting import eventually
from support.website import anchors, tree


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(slots, "time", Clock())
    return slots.time


def test_slow_host_is_counted_apart_until_it_answers_in_time(clock):
    shared = Slots(2)
    shared.take(1, "slow")
    shared.take(2, "slow")
    assert shared.free()[0] == 0
    clock.now = 10
    free, slow = shared.free()
    assert (free, set(slow.names), slow.fetches) == (2, {"slow"}, 0)
    shared.release(1)
    shared.release(2)
    assert "slow" in shared.free()[1].names
    shared.take(3, "slow")
    shared.release(3)
    assert not shared.free()[1].names


def test_stalling_hosts_leave_room_for_a_healthy_one(machine, website, cleanup):
    over = threading.Event()
    cleanup.callback(over.set)
    stalling = [website({"/": anchors(*"abcdefgh")}, lambda _: over.wait() and "late") for _ in range(3)]
    healthy = website(tree(40))
    machine.start("fetch", *(site.url for site in [*stalling, healthy]), *QUICK, "--concurrency", 3, "--to", "out")
    eventually(lambda: len(healthy.fetched) == 40, 120)
    assert all(len(site.fetched) == len(set(site.fetched)) for site in stalling)  # no request has timed out


def test_bodies_wait_for_room_in_their_order_of_arrival():
    budget, admitted = BodyBudget(100), []

    async def reserve(key, size):
        await budget.reserve(key, size)
        admitted.append(key)

    async def release(*keys):
        for key in keys:
            budget.release(key)
        for _ in range(10):
            await asyncio.sleep(0)
        return admitted

    async def check():
        tasks = [asyncio.create_task(reserve(key, size)) for key, size in enumerate([60, 40, 500, 1])]
        assert await release() == [0, 1]
        assert await release(0) == [0, 1]
        assert await release(1) == [0, 1, 2]  # a body that is larger than the budget goes alone
        assert await release(2) == [0, 1, 2, 3]
        await asyncio.gather(*tasks)

    asyncio.run(check())
