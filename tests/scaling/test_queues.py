"""More than one process on a queue of the broker."""

import itertools
import json

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import tree

PAGES = tree(12)


@pytest.fixture
def bus(rabbit, task):
    return "--broker", rabbit.url, "--task", task


def feed(machine, bus, *sites):
    machine.run("feed", machine.save("urls.txt", "\n".join(site.url for site in sites)), *bus)


def test_fed_urls_are_shared_and_each_replica_gets_all_before_one_end_marker(
    fleet, machines, website, gate, rabbit, bus, task
):
    sites = [website(gate.guard(tree(12, f"common site{number}"))) for number in range(2)]
    flags = *bus, *fleet.flags, "-D", 'broker.queues=["east", "west", "witness"]', "--concurrency", 1, "--delay", 0
    feed(fleet.desk, bus, *sites)
    jobs = [machines(name).start("fetch", *flags, "--until-done", "--user-agent", name) for name in "ab"]
    eventually(lambda: all(site.fetched for site in sites), timeout=90)  # one each
    gate.open()
    for job in jobs:
        job.wait()
    assert [sorted(site.fetched) for site in sites] == [sorted(PAGES)] * 2

    with rabbit.channel() as channel:
        queue = f"crawlbus.{task}.documents:witness"
        eventually(lambda: channel.queue_declare(queue, passive=True).method.message_count == 25)
        messages = itertools.islice(channel.consume(queue), 25)
        assert [json.loads(body)["kind"] for *_, body in messages] == ["page"] * 24 + ["end"]
    for name in ("east", "west"):
        replica = machines(name)
        replica.run("index", *bus, "-D", f"sources.amqp.queue={name}", "--until-done")
        assert replica.hits("common", "--task", task) == sorted([*PAGES, *PAGES])


@pytest.mark.extended
def test_fetcher_that_does_not_read_the_url_queue_still_ends_with_the_crawl(fleet, machines, website, bus):
    first, second = website(PAGES), website(PAGES, latency=0.1)
    machines("service").start("fetch", *QUICK, *bus, *fleet.flags)
    feed(fleet.desk, bus, first)
    eventually(lambda: first.fetched, timeout=60)
    helper = machines("helper").start("fetch", *QUICK, *bus, *fleet.flags, "--until-done")
    eventually(lambda: "stands by" in helper.stderr or helper.process.poll() is not None, timeout=60)
    feed(fleet.desk, bus, second)
    helper.wait()


@pytest.mark.extended
def test_without_a_shared_frontier_a_second_fetcher_stands_by_and_takes_over(machines, website, bus):
    early, late, desk = website(PAGES), website(PAGES), machines("desk")
    first = machines("first").start("fetch", *QUICK, *bus, "--user-agent", "first")
    feed(desk, bus, early)
    eventually(lambda: len(early.fetched) == len(PAGES), timeout=90)
    second = machines("second").start("fetch", *QUICK, *bus, "--user-agent", "second", "--until-done")
    eventually(lambda: "stands by" in second.stderr, timeout=90)
    first.kill()
    feed(desk, bus, late)
    second.wait()
    for site, name in ((early, "first"), (late, "second")):
        assert sorted(site.fetched) == sorted(PAGES)
        assert {visit.headers["User-Agent"] for visit in site.visits} == {name}


@pytest.mark.extended
def test_second_indexer_on_one_queue_stands_by_and_takes_over(machines, website, bus, task):
    fetcher, one, two = machines("fetcher"), machines("one"), machines("two")
    first = one.start("index", *bus)
    fetcher.run("fetch", website(tree(3, "early")).url, *QUICK, *bus)
    eventually(lambda: "/n2" in one.run("search", "token2", "--task", task, status=None).stdout, timeout=90)
    second = two.start("index", *bus, "--until-done")
    eventually(lambda: "stands by" in second.stderr, timeout=90)
    first.process.terminate()
    first.wait()
    fetcher.run("fetch", website(tree(3, "late")).url, *QUICK, *bus)
    second.wait()
    assert (two.hits("early", "--task", task), len(two.hits("late", "--task", task))) == ([], 3)
