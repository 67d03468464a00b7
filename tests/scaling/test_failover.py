"""A Redis primary and its replica change roles during a crawl, behind an address that follows the primary."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crawlbus_fetcher.frontier.backends import redis as redis_store
from crawlbus_fetcher.frontier.backends.base import StoreUnavailableError
from crawlbus_fetcher.frontier.backends.redis import RedisStore
from support.command import QUICK
from support.redis import Redis, Relay
from support.waiting import eventually, unused_port
from support.website import tree

PAGES = tree(30)
SYNC_AT_ONCE = "--repl-diskless-sync-delay", "0"


def wait_until_replica(server):
    eventually(lambda: server.ask("ROLE")[::3] == [b"slave", b"connected"])


@pytest.mark.parametrize("how", ["planned", pytest.param("crash with a lagging replica", marks=pytest.mark.extended)])
def test_failover_loses_no_page(fleets, website, gate, cleanup, how):
    fleet = fleets(*SYNC_AT_ONCE)
    primary = fleet.redis
    replica = cleanup.enter_context(closing(Redis("--replicaof", primary.host, primary.port, *SYNC_AT_ONCE)))
    address = cleanup.enter_context(closing(Relay(primary)))
    wait_until_replica(replica)
    fleet.flags = "--frontier", address.url
    site = website(gate.guard(PAGES, "/n2"))
    if how != "planned":
        replica.ask("REPLICAOF", "127.0.0.1", unused_port())
    jobs = [fleet.start(site.url, *QUICK) for _ in range(2)]
    fleet.wait_for(2)
    eventually(lambda: "/n5" in fleet.pages(), timeout=60)

    primary.ask("FAILOVER") if how == "planned" else primary.kill()
    gate.open()
    eventually(lambda: all("Trying again" in job.stderr for job in jobs), timeout=60)
    replica.ask("REPLICAOF", "NO", "ONE")
    address.server = replica
    for job in jobs:
        assert ("has lost" in job.wait().stderr) == (how != "planned")
    assert fleet.pages() == sorted(PAGES)
    assert how != "planned" or sorted(site.fetched) == sorted(PAGES)


@pytest.mark.parametrize("refusal", ["read only", "MASTER is down", "UNBLOCKED"])
def test_refusals_of_a_demoted_primary_are_temporary(cleanup, monkeypatch, refusal):
    server = cleanup.enter_context(closing(Redis("--replica-serve-stale-data", "no" if "down" in refusal else "yes")))
    store = cleanup.enter_context(closing(RedisStore(server.url, "task")))

    def write():
        with store.transaction() as transaction:
            transaction.commit([])

    if refusal == "UNBLOCKED":  # it waits for the lock
        server.ask("SET", "crawlbus:task:lock", "other")
        monkeypatch.setattr(redis_store, "_LOCK_POLL_INTERVAL", 9)
        attempt = cleanup.enter_context(ThreadPoolExecutor()).submit(write).result
        eventually(lambda: server.ask("INFO", "clients")["blocked_clients"])
    server.ask("REPLICAOF", "127.0.0.1", unused_port())
    with pytest.raises(StoreUnavailableError, match=refusal):
        attempt() if refusal == "UNBLOCKED" else write()
    server.ask("REPLICAOF", "NO", "ONE")
    server.ask("DEL", "crawlbus:task:lock")
    write()
