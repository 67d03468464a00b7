"""Kill any process at any moment, and in the end every page is in the index exactly once."""

import pytest

from faults.kill_loop import CRAWL_VICTIMS, SPLIT_NIGHTS, SPLIT_VICTIMS, KillLoop
from support.command import QUICK
from support.waiting import eventually


@pytest.mark.parametrize("engine", ["whoosh", pytest.param("tantivy", marks=pytest.mark.extended)])
def test_kills_in_a_crawl_and_its_refresh(changing_site, rng, machines, engine):
    loop = KillLoop(changing_site(150), rng, machines, engine)
    loop.run(rng.sample(CRAWL_VICTIMS, len(CRAWL_VICTIMS)), kills_per_round=2)
    assert not loop.faults


@pytest.mark.parametrize("engine", ["whoosh", pytest.param("tantivy", marks=pytest.mark.extended)])
def test_kills_on_both_sides_of_a_broker_and_of_the_broker(changing_site, rng, machines, disposable_rabbit, engine):
    loop = KillLoop(changing_site(200), rng, machines, engine, disposable_rabbit)
    loop.run(rng.sample(SPLIT_VICTIMS, len(SPLIT_VICTIMS)), kills_per_round=4)
    assert not loop.faults


@pytest.mark.extended
@pytest.mark.timeout(900)
def test_kills_during_bad_nights(changing_site, rng, machines, rabbit):
    loop = KillLoop(changing_site(80), rng, machines, "whoosh", rabbit)
    loop.run(["fetcher", "indexer"] * 10, kills_per_round=2, nights=SPLIT_NIGHTS)
    assert not loop.faults


def test_a_resumed_crawl_fetches_again_only_what_was_in_flight(changing_site, machine):
    site = changing_site(100)
    site.allow(60)
    job = machine.start("crawl", site.url, *QUICK)
    eventually(lambda: len(site.held) == 8, 120)
    eventually(lambda: machine.ask("status")["frontier"]["done"] >= 60, 120)
    in_flight = set(site.held)
    job.kill()
    site.allow()
    machine.crawl(site.url)
    assert site.requests == {number: 2 if number in in_flight else 1 for number in range(100)}
    assert not site.compare(machine)


def test_the_comparison_notices_an_index_that_is_behind(changing_site, machine):
    site = changing_site(40)
    machine.crawl(site.url)
    before = set(site.pages.items())
    site.change()
    after = set(site.pages.items())
    assert site.compare(machine) == {"lost": len(after - before), "outdated": len(before - after)}


@pytest.mark.extended
@pytest.mark.timeout(900)
def test_an_indexer_that_is_restarted_dozens_of_times_loses_nothing(changing_site, rng, machines, rabbit):
    loop = KillLoop(changing_site(1000), rng, machines, "whoosh", rabbit)
    loop.run(["indexer", "indexer alone"] * 18, kills_per_round=18)
    assert not loop.faults


@pytest.mark.extended
def test_queued_seed_survives_killed_fetcher(changing_site, machine, rabbit, task):
    site, bus = changing_site(60), ("--broker", rabbit.url, "--task", task)
    machine.run("feed", machine.save("urls.txt", site.url), *bus)
    fetch = "fetch", *QUICK, *bus, "--until-done"
    for pages in (0, 30):
        site.allow(pages)
        job = machine.start(*fetch)
        eventually(lambda: site.held and len(site.answered) >= pages, 120)  # noqa: B023
        job.kill()
        site.abort_held_requests()
    site.allow()
    machine.run(*fetch)
    machine.run("index", *bus, "--until-done")
    assert not site.compare(machine, "--task", task)
