"""Runs the fetcher and the indexer as separate processes that share only a broker or a file."""

import itertools
import json
import random
import signal
import time

import pytest

from support.command import QUICK
from support.waiting import eventually, unused_port
from support.website import Answer, tree

PAGES = tree(12)
ORDERS = [" ".join(order) for order in itertools.permutations(["feed", "fetch", "index"])]


def never_changing(html):
    return lambda visit: (
        Answer(status=304) if "If-None-Match" in visit.headers else Answer(html, headers={"ETag": '"1"'})
    )


@pytest.fixture
def unchanging_site(website):
    return website({path: never_changing(html) for path, html in PAGES.items()})


@pytest.fixture
def flags(rabbit, task):
    return "--broker", rabbit.url, "--task", task


def test_feed_fetch_and_index_need_never_run_together(machines, website, flags, task):
    feeder, indexer = machines("feeder"), machines("indexer")
    feeder.run("feed", feeder.save("urls.txt", website(PAGES).url), *flags)
    machines("fetcher").run("fetch", *QUICK, *flags, "--until-done")
    indexer.run("index", *flags, "--until-done")
    assert indexer.hits("common", "--task", task) == sorted(PAGES)


@pytest.mark.extended
@pytest.mark.parametrize("order", ORDERS)
def test_halves_start_in_any_order(machines, website, flags, task, order):
    parts, jobs = {name: machines(name) for name in order.split()}, []
    urls = parts["feed"].save("urls.txt", website(PAGES).url)
    arguments = {"feed": [urls], "fetch": [*QUICK, "--until-done"], "index": ["--until-done"]}
    for name, machine in parts.items():
        jobs.append(machine.start(name, *arguments[name], *flags))
        time.sleep(2)
    for job in jobs:
        job.wait()
    assert parts["index"].hits("common", "--task", task) == sorted(PAGES)


def test_fetch_piped_into_index(machines, website, tmp_path):
    fetcher, indexer = machines("fetcher"), machines("indexer")
    (tmp_path / "piped").write_text(fetcher.run("fetch", website(PAGES).url, *QUICK, "--to", "-").stdout)
    with (tmp_path / "piped").open() as piped:
        indexer.start("index", "--from", "-", stdin=piped).wait()
    assert indexer.hits("common") == sorted(PAGES)


@pytest.mark.extended
def test_refresh_appends_only_changes_unless_file_is_reset(machines, unchanging_site):
    site, fetcher, indexer = unchanging_site, machines("fetcher"), machines("indexer")
    file = fetcher.folder / "pages.jsonl"

    def pages_after_fetching():
        fetcher.run("fetch", site.url, *QUICK, "--to", file)
        return [json.loads(line)["kind"] for line in file.read_text().splitlines()].count("page")

    assert pages_after_fetching() == pages_after_fetching() == len(PAGES)
    file.unlink()
    assert pages_after_fetching() == len(PAGES)
    indexer.run("index", "--from", file)
    assert indexer.hits("common") == sorted(PAGES)


@pytest.mark.extended
def test_a_replica_that_is_added_later_gets_every_page(machines, unchanging_site, flags, task):
    site, fetcher = unchanging_site, machines("fetcher")
    for queues in (["east"], ["east", "west"]):
        fetcher.run("fetch", site.url, *QUICK, *flags, "-D", f"broker.queues={json.dumps(queues)}")
    for name in queues:
        indexer = machines(name)
        indexer.run("index", *flags, "-D", f"sources.amqp.queue={name}", "--until-done")
        assert indexer.hits("common", "--task", task) == sorted(PAGES)


@pytest.mark.extended
def test_an_indexer_that_is_killed_again_and_again_loses_nothing_and_ends(machines, website, flags, task):
    routes, indexer, chance = tree(2000), machines("indexer"), random.Random(6)
    machines("fetcher").run("fetch", website(routes).url, *QUICK, *flags)
    for _ in range(30):
        job = indexer.start("index", *flags, "--until-done")
        time.sleep(chance.uniform(0.3, 1.5))
        job.kill()
        if not indexer.ask("status", *flags)["broker"]["documents"]:
            time.sleep(1)  # the broker may still be taking back what the indexer held
            if not indexer.ask("status", *flags)["broker"]["documents"]:
                break
    else:
        indexer.run("index", *flags, "--until-done")
    assert indexer.hits("common", "--task", task) == sorted(routes)


@pytest.mark.extended
def test_without_a_broker_feed_gives_up_and_the_others_wait_until_stopped(machines, website):
    address, machine = f"127.0.0.1:{unused_port()}", machines("machine")
    broker = "--broker", f"amqp://me:hunter2@{address}/"
    feeder = machine.start("feed", machine.save("urls.txt", "http://127.0.0.1/"), *broker)
    fetcher, indexer = machine.start("fetch", website(PAGES).url, *QUICK, *broker), machine.start("index", *broker)
    assert address in feeder.wait(1).stderr
    for job, status in ((fetcher, 128 + signal.SIGTERM), (indexer, 0)):
        eventually(lambda job=job: address in job.stderr)
        job.process.terminate()
        assert "without waiting" not in job.wait(status).stderr
    assert not any("hunter2" in job.stderr for job in machine.jobs)
