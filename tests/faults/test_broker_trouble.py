"""A broker that is away, blocked or full: the fetcher waits in bounded memory, says why, and goes on by itself."""

import contextlib
import json
import signal
import time

import pytest

from support.command import QUICK
from support.waiting import eventually

pytestmark = [pytest.mark.extended, pytest.mark.timeout(900)]

MOST_UNCONFIRMED = 1200  # a batch on its way, another in the outbox, and what is being fetched and parsed


@contextlib.contextmanager
def away(node, task):
    node.kill()
    try:
        yield "is unavailable"
    finally:
        node.start()


@contextlib.contextmanager
def away_for_minutes(node, task):
    """Longer than a lease, a heartbeat and the deadline of a confirmation."""
    with away(node, task) as cause:
        yield cause
        time.sleep(150)


@contextlib.contextmanager
def frozen(node, task):
    with node.frozen():
        yield "is unavailable"


@contextlib.contextmanager
def disk_alarm(node, task):
    node.control("set_disk_free_limit", "1000000GB")
    try:
        yield "low on disk"
    finally:
        node.control("set_disk_free_limit", "50MB")


@contextlib.contextmanager
def full(node, task):
    node.control("set_policy", task, f"^crawlbus.{task}.documents", json.dumps({"max-length": 20}))
    try:
        yield "is full"
    finally:
        node.control("clear_policy", task)


def start_fetching(site, machine, bus):
    """Returns when the fetcher has published something, and the site holds its requests."""
    site.allow(50)
    job = machine.start("fetch", site.url, *QUICK, *bus)
    eventually(lambda: site.held and machine.ask("status", *bus)["frontier"]["done"] >= 50, 120)
    return job


def has_stalled(site):
    before = len(site.answered)
    time.sleep(3)
    return len(site.answered) == before


@pytest.mark.parametrize("trouble", [away_for_minutes, disk_alarm, full])
def test_fetcher_resumes_after_broker_fault(changing_site, machine, disposable_rabbit, task, trouble):
    site, bus = changing_site(1500, words=5), ("--broker", disposable_rabbit.url, "--task", task)
    fetcher, index = start_fetching(site, machine, bus), ("index", *bus, "--until-done")
    indexer = None if trouble is full else machine.start(*index)
    with trouble(disposable_rabbit, task) as cause:
        site.allow()
        eventually(lambda: cause in fetcher.stderr, 120)
        eventually(lambda: has_stalled(site), 120)
        assert len(site.answered) <= MOST_UNCONFIRMED
    assert "Going on" in fetcher.wait().stderr
    (indexer or machine.start(*index)).wait()
    assert set(site.requests.values()) == {1}
    assert not site.compare(machine, "--task", task)


@pytest.mark.parametrize("trouble", [away, frozen, disk_alarm, full])
def test_signals_during_broker_fault_lose_nothing(changing_site, machine, disposable_rabbit, task, trouble):
    site, bus = changing_site(200), ("--broker", disposable_rabbit.url, "--task", task)
    fetcher, indexer = start_fetching(site, machine, bus), None
    if trouble is not full:
        indexer = machine.start("index", *bus)
        eventually(lambda: machine.ask("status", *bus)["broker"]["documents"] == 0, 120)
    with trouble(disposable_rabbit, task) as cause:
        site.allow()
        eventually(lambda: len(site.answered) == len(site) and (trouble is frozen or cause in fetcher.stderr), 120)
        fetcher.process.send_signal(signal.SIGINT)
        if indexer:
            indexer.process.terminate()
            assert "without waiting" not in indexer.wait(0).stderr
        assert "without waiting" not in fetcher.wait(128 + signal.SIGINT).stderr
    machine.run("fetch", site.url, *QUICK, *bus)
    machine.run("index", *bus, "--until-done")
    assert not site.compare(machine, "--task", task)
