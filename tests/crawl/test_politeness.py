import itertools
import threading
import time

import pytest

from support.waiting import unused_port
from support.website import Answer, anchors, moved, text, tree


def gaps(visits):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(visits)]


def answers(*first, then="fine"):
    remaining = iter(first)
    return lambda _: next(remaining, then)


def test_default_delay_follows_every_request(fetcher, website):
    site = website(tree(3))
    fetcher.run(site.url, pace=())
    assert min(gaps(site.visits)) >= 0.245
    assert {visit.headers["User-Agent"].partition("/")[0] for visit in site.visits} == {"crawlbus"}


def test_crawl_delay_overrides_flags_with_many_seeds(fetcher, website):
    site = website({"/robots.txt": text("User-agent: crawlbus\nCrawl-delay: 0.3")}, "page")
    fetcher.run(*(f"{site.url}/{number}" for number in range(4)), "--depth", 0)
    assert len(site.visits) == 5 and min(gaps(site.visits)) >= 0.295


def test_host_delay_overrides_global_delay(fetcher, website):
    site = website(tree(3))
    fetcher.machine.save("c.toml", f'[hosts."{site.host}"]\ndelay = 0.2\nper_host = 1')
    fetcher.run(site.url, "-c", "c.toml")
    assert min(gaps(site.visits)) >= 0.195


@pytest.mark.parametrize("flags", [("--per-host", 3), ("--per-host", 9, "--concurrency", 3)])
def test_concurrency_limits(fetcher, website, flags):
    together, inside, counts = threading.Barrier(3, timeout=20), [], []

    def meet(visit):
        inside.append(visit)
        counts.append(len(inside))
        together.wait()
        time.sleep(0.05)
        inside.remove(visit)
        return visit.path

    site = website({"/": anchors(*range(9))}, meet)
    fetcher.run(site.url, pace=("--delay", 0, *flags))
    assert (max(counts), len(fetcher.pages)) == (3, 10)


def test_retry_after_delays_only_its_host(fetcher, website):
    busy = website({"/": anchors("/a", "/b"), "/a": answers(Answer(status=429, headers={"Retry-After": "2"}))}, "fine")
    other = website(tree(5), latency=0.05)
    fetcher.run(busy.url, other.url, pace=("--delay", 0))
    refused = next(number for number, visit in enumerate(busy.visits) if visit.path == "/a")
    assert gaps(busy.visits)[refused] >= 1.99
    assert other.visits[-1].time < busy.visits[-1].time
    assert {"/a", "/b"} <= set(fetcher.pages)


def test_only_transient_errors_are_retried_with_backoff(fetcher, website):
    routes = {"/flaky": answers(Answer(status=502)), "/down": Answer(status=500), "/locked": Answer(status=401)}
    site = website({"/": anchors(*routes, "/lost"), **routes})
    fetcher.run(site.url, "--retries", 2)
    assert [site.fetched.count(path) for path in (*routes, "/lost")] == [2, 3, 1, 1]
    first, second = gaps([visit for visit in site.visits if visit.path == "/down"])
    assert first >= 0.99 and second >= 1.99
    assert (sorted(fetcher.failures), fetcher.reasons) == (["/down", "/locked"], {"/lost": "not-found"})


def test_few_timeouts_do_not_block_the_host(fetcher, website):
    site = website({"/": anchors(*range(4), "/last"), "/last": "alive"}, lambda _: time.sleep(5))
    fetcher.run(site.url, "--timeout", 0.7, "--retries", 0, pace=("--delay", 0))
    assert fetcher.pages["/last"] == "alive" and len(fetcher.failures) == 4


def test_unresponsive_host_is_abandoned(fetcher, website):
    def last_words(_):
        site.latency = 5
        return anchors(*range(200))

    site = website({"/": last_words})
    fetcher.run(site.url, "--timeout", 0.7, "--retries", 0, pace=("--delay", 0))
    assert len(fetcher.failures) == 200 and len(site.visits) < 10


def test_unreachable_seed_is_reported_and_others_are_crawled(fetcher, website):
    dead = f"127.0.0.1:{unused_port()}"
    assert dead in fetcher.run(f"http://{dead}/x", "--retries", 1, status=1).stderr
    assert dead in fetcher.run(f"http://{dead}/x", website(tree(2)).url, "--retries", 0).stderr
    assert len(fetcher.pages) == 2


@pytest.mark.parametrize(
    ("robots", "crawled"),
    [
        (Answer(status=403), True),
        (Answer(status=500), False),
        (Answer(status=429), False),
        (moved("/robots.txt"), True),
    ],
)
def test_robots_txt_status_codes(fetcher, website, robots, crawled):
    site = website({"/robots.txt": robots, "/": "home"})
    job = fetcher.run(site.url, "--retries", 0, status=0 if crawled else 1)
    assert bool(site.fetched) == crawled and ("robots.txt" in job.stderr) != crawled


def test_robots_txt_is_retried_followed_and_then_cached(fetcher, website):
    robots = {
        "/robots.txt": answers(Answer(status=503), then=moved("/rules")),
        "/rules": text("User-agent: *\nDisallow: /n2"),
    }
    site = website(tree(9) | robots)
    fetcher.run(site.url)
    assert (site.fetched.count("/rules"), fetcher.reasons) == (1, {"/n2": "robots"})
