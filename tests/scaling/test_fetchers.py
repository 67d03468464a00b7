"""Several fetchers on one Redis frontier, as separate processes."""

import itertools
import signal
import subprocess
import threading
from contextlib import closing

import pytest

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.backends.redis import RedisStore
from crawlbus_fetcher.frontier.models import FrontierConfig
from crawlbus_fetcher.frontier.transaction import Transaction
from support.command import QUICK
from support.waiting import eventually, unused_port
from support.website import Answer, text, tree

PAGES = tree(30)


def agents(*sites):
    return {visit.headers["User-Agent"] for site in sites for visit in site.visits}


def gaps(visits):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(visits)]


def test_fetchers_share_work_without_duplicates(fleets, website, gate):
    fleet = fleets(password="hunter2")
    sites = [website(gate.guard(PAGES | {"/n29": Answer(status=404)})) for _ in range(3)]
    jobs = fleet.run(3, gate, *(site.url for site in sites), "--delay", 0, "--concurrency", 1)
    assert [sorted(site.fetched) for site in sites] == [sorted(PAGES)] * 3
    assert (len(agents(*sites)), len(fleet.reports("page")), len(fleet.reports("end"))) == (3, 87, 1)
    assert not any("hunter2" in job.stderr or "disk" in job.stderr for job in jobs)

    status = fleet.status()
    assert (status["finished"], status["fetchers"], status["done"], len(status["broken_links"])) == (True, 0, 90, 3)
    assert fleet.desk.ask("why", f"{sites[0].url}/n29", *fleet.flags)["reason"] == "not-found"
    assert "Forgot" in fleet.desk.run("reset", *fleet.flags).stdout
    assert fleet.redis.ask("DBSIZE") == 0


def test_politeness_holds_across_fetchers(fleet, website, gate):
    busy, crowds, lock, small = set(), [], threading.Lock(), tree(5)

    def crowded(visit):
        with lock:
            busy.add(visit.path)
            crowds.append(len(busy))
        threading.Event().wait(0.05)
        with lock:
            busy.remove(visit.path)
        return PAGES[visit.path]

    refusals = [Answer(status=429, headers={"Retry-After": "2"})]
    delayed = website(gate.guard(small))
    asking = website(gate.guard(small | {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.4")}))
    overloaded = website(gate.guard(small | {"/": lambda _: refusals.pop() if refusals else small["/"]}))
    limited = website(gate.guard(dict.fromkeys(PAGES, crowded)))
    settings = fleet.desk.folder / fleet.desk.save(
        "hosts.toml",
        f'[hosts."{delayed.host}"]\ndelay = 0.3\nper_host = 1\n[hosts."{overloaded.host}"]\nper_host = 1\n',
    )
    seeds = [delayed.url, *(asking.url + path for path in small), overloaded.url, limited.url]
    fleet.run(2, gate, *seeds, "--delay", 0, "--per-host", 2, "--concurrency", 3, "-c", settings)

    assert min(gaps(delayed.visits)) >= 0.3 and min(gaps(asking.visits)) >= 0.4 and max(crowds) <= 2
    assert gaps(overloaded.visits)[[visit.path for visit in overloaded.visits].index("/")] >= 2
    assert len(fleet.reports("page")) == 3 * len(small) + len(PAGES)


def test_fetchers_join_and_leave_during_a_crawl(fleet, website, gate):
    site = website(gate.guard(PAGES, "/n7"))
    first = fleet.start(site.url, *QUICK)
    eventually(lambda: len(fleet.pages()) == len(PAGES) - 2, timeout=90)
    second = fleet.start(site.url, *QUICK)
    fleet.wait_for(2)
    first.process.terminate()
    first.wait(128 + signal.SIGTERM)
    gate.open()
    second.wait()
    assert (sorted(site.fetched), fleet.pages()) == (sorted([*PAGES, "/n7"]), sorted(PAGES))
    assert len(fleet.reports("end")) == 1


def test_fetcher_whose_seeds_come_after_the_end_begins_no_refresh(fleet, website):
    site = website(tree(5) | {"/n4": '<a href="http://127.0.0.1:1/">out of scope</a>'})
    slow = fleet.start("--urls", "-", *QUICK, stdin=subprocess.PIPE)
    eventually(lambda: fleet.redis.ask("EXISTS", "crawlbus:default:records"), timeout=90)
    fleet.start(site.url, *QUICK).wait()
    slow.process.communicate(site.url.encode())
    slow.wait()
    assert (len(site.fetched), len(fleet.reports("gone")), len(fleet.reports("end"))) == (5, 1, 1)


def test_refresh_is_completed_when_the_fetcher_that_began_it_dies(fleet, website):
    site = website(tree(5))
    fleet.start(site.url, *QUICK, "--every", "1d")
    eventually(lambda: fleet.reports("end") and fleet.status()["finished"], timeout=90)
    with closing(RedisStore(fleet.redis.url, "default")) as store, store.transaction() as transaction:
        rounds.begin(tx := Transaction(transaction), FrontierConfig(lease_seconds=0), full_refresh=True)
        tx.commit()
    eventually(lambda: len(fleet.reports("end")) == 2)
    assert sorted(site.fetched) == sorted([*site.routes] * 2)


@pytest.mark.extended
def test_removal_guard_fails_every_fetcher_of_a_refresh(fleet, website, gate):
    site = website(gate.guard(PAGES))
    gate.open()
    fleet.start(site.url, *QUICK).wait()
    site.routes.update(gate.guard({path: Answer(status=404) for path in list(PAGES)[5:]} | {"/n1": "<p>edited"}))
    site.visits.clear()
    jobs = fleet.run(2, gate, site.url, *QUICK, "--concurrency", 2, status=1)
    assert sorted(site.fetched) == sorted(PAGES)
    assert all(job.stderr.count("25 of the 30 pages") == 1 for job in jobs)
    assert (fleet.reports("gone"), len(fleet.reports("end"))) == ([], 2)
    assert sum(page["text"] == "edited" for page in fleet.reports("page")) == 1


def test_bad_seed_fails_no_fetcher_while_another_seed_is_good(fleet, website, gate):
    good, bad = (website(gate.guard({"/": page})) for page in ("<p>fine", Answer(status=404)))
    fleet.run(2, gate, good.url, bad.url, "--delay", 0, "--concurrency", 1)
    assert fleet.pages() == ["/"]


def test_last_fetcher_to_reach_its_page_limit_sends_the_end_marker(fleet, website, gate):
    fleet.run(2, gate, website(gate.guard(PAGES)).url, *QUICK, "--max-pages", 3)
    assert (len(fleet.pages()), len(fleet.reports("end"))) == (6, 1)


@pytest.mark.parametrize("state", ["whole", "older", "empty"])
@pytest.mark.extended
def test_restart_of_redis_loses_no_page(fleets, website, gate, state):
    fleet = fleets("--appendonly", "yes" if state == "whole" else "no")
    reached = []

    def snapshot(visit):
        if state == "older" and not reached:
            fleet.redis.ask("SAVE")
        reached.append(visit)
        return PAGES["/"]

    site = website(gate.guard(PAGES | {"/": snapshot}, "/n2"))
    jobs = [fleet.start(site.url, *QUICK) for _ in range(2)]
    fleet.wait_for(2)
    eventually(lambda: "/n5" in fleet.pages(), timeout=60)
    fleet.redis.restart()
    gate.open()
    for job in jobs:
        assert ("has lost" in job.wait().stderr) == ("nothing on disk" in job.stderr) == (state != "whole")
    assert fleet.pages() == sorted(PAGES)
    assert state != "whole" or (sorted(site.fetched), len(fleet.reports("end"))) == (sorted(PAGES), 1)


def test_wrong_password_is_an_error_at_once(fleets):
    fleet = fleets(password="right")
    fleet.flags = "--frontier", fleet.redis.url.replace("right", "hunter2")
    for job in (fleet.start(f"http://127.0.0.1:{unused_port()}/"), fleet.desk.start("reset", *fleet.flags)):
        assert "refused the user name or password" in job.wait(1).stderr and "hunter2" not in job.stderr


@pytest.mark.extended
def test_redis_that_never_answers_is_an_error(fleet):
    fleet.redis.kill()
    assert "Cannot reach Redis" in fleet.start(f"http://127.0.0.1:{unused_port()}/").wait(1).stderr


@pytest.mark.extended
def test_fetcher_that_waits_for_redis_stops_on_a_signal(fleet, website, gate):
    job = fleet.start(website(gate.guard(PAGES, "/n1")).url, *QUICK)
    fleet.wait_for(1)
    fleet.redis.kill()
    eventually(lambda: "Cannot reach Redis" in job.stderr)
    job.process.terminate()
    assert "Run the same command again" in job.wait(128 + signal.SIGTERM).stderr


@pytest.mark.extended
def test_killed_fetchers_leases_expire_and_reset_waits_for_live_ones(fleet, website, gate):
    site = website(gate.guard(PAGES, "/n1"))
    doomed = fleet.start(site.url, *QUICK)
    eventually(lambda: "/n1" in site.fetched, timeout=60)
    heir = fleet.start(site.url, *QUICK)
    fleet.wait_for(2)
    assert "Stop them all" in fleet.desk.run("reset", *fleet.flags, status=1).stderr
    doomed.kill()
    gate.open()
    heir.wait()
    assert (fleet.pages(), len(fleet.reports("end"))) == (sorted(PAGES), 1)


@pytest.mark.extended
def test_fetcher_without_seeds_fails_when_redis_comes_back_empty(fleets, website, gate):
    fleet, site = fleets("--appendonly", "no"), website(gate.guard(PAGES, "/n1"))
    seeded = fleet.start(site.url, *QUICK)
    fleet.wait_for(1)
    helper = fleet.start(*QUICK)
    fleet.wait_for(2)
    seeded.kill()
    fleet.redis.restart()
    gate.open()
    assert "does not have all the seeds" in helper.wait(1).stderr and not fleet.reports("end")


@pytest.mark.extended
def test_services_share_one_refresh(fleet, website):
    site = website(tree(5))
    jobs = [fleet.start(site.url, *QUICK, "--every", "3s") for _ in range(2)]
    eventually(lambda: len(fleet.reports("end")) >= 4, timeout=90)
    for job in jobs:
        job.process.terminate()
    for job in jobs:
        job.wait()
    ends = len(fleet.reports("end"))
    assert all(ends <= site.fetched.count(path) <= ends + 1 for path in site.routes)
