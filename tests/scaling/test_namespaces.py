"""The broker, Redis, two fetchers, an indexer and a site, each on a host of its own."""

import threading
from contextlib import closing

import pytest

from support.namespaces import Network
from support.rabbit import Rabbit
from support.redis import Redis
from support.waiting import eventually
from support.website import tree

pytestmark = pytest.mark.extended

PAGES = tree(600)


def test_network_outage_loses_no_page(cleanup, machines, website):
    network = cleanup.enter_context(Network())
    hosts = {name: network.add_host() for name in ("broker", "redis", "site", "one", "two", "indexer")}
    with hosts["broker"].entered():
        listener = f"{hosts['broker'].address}:5672"
        cleanup.enter_context(closing(Rabbit(f"listeners.tcp.outside = {listener}\nloopback_users = none")))
    with hosts["redis"].entered():
        redis = cleanup.enter_context(closing(Redis(password="secret", host=hosts["redis"].address)))

    # The site serves only as many pages as the test allows, so each cut falls in mid-crawl however fast the machine.
    allowance = threading.Semaphore(0)
    cleanup.callback(allowance.release, 10 * len(PAGES))
    with hosts["site"].entered():
        routes = dict.fromkeys(PAGES, lambda visit: allowance.acquire() and PAGES[visit.path])
        site = website(routes, address=(hosts["site"].address, 80))

    bus, jobs, indexer = ("--broker", f"amqp://guest:guest@{listener}/%2F?heartbeat=3"), {}, machines("indexer")
    for name in ("one", "two"):
        flags = "--frontier", redis.url, "--delay", 0, "--per-host", 8, "--concurrency", 4, "--timeout", 200
        with hosts[name].entered():
            jobs[name] = machines(name).start("fetch", site.url, *bus, *flags, "--user-agent", name)
    with hosts["indexer"].entered():
        jobs["indexer"] = indexer.start("index", *bus, "--until-done")

    def asked_by(name):
        return {visit.path for visit in site.visits if visit.headers["User-Agent"] == name} & PAGES.keys()

    def serve_until(condition):
        eventually(lambda: condition() or allowance.release(), timeout=90)

    serve_until(lambda: min(len(asked_by("one")), len(asked_by("two"))) >= 10)
    with hosts["one"].cut_off():
        allowance.release(20)
        eventually(lambda: "Cannot reach Redis" in jobs["one"].stderr, timeout=60)
        serve_until(lambda: asked_by("one") & asked_by("two"))  # its leases have passed on
    before = len(asked_by("one"))
    serve_until(lambda: len(asked_by("one")) > before)
    with hosts["broker"].cut_off(), hosts["redis"].cut_off():
        allowance.release(8)
        eventually(lambda: "Cannot reach Redis" in jobs["two"].stderr and listener in jobs["indexer"].stderr, 60)
    assert len(set(site.fetched)) < len(PAGES)
    allowance.release(10 * len(PAGES))

    for job in jobs.values():
        job.wait()
    assert indexer.hits("common") == sorted(PAGES)
