"""What every frontier does, whatever its store."""

import math
from dataclasses import replace

import pytest

from crawlbus_fetcher.frontier import enqueue, leases, out_of_scope, results, rounds
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, Links, Outcome, State, StoredCopy, entry_key
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import Drop


def url(name):
    return name if "://" in name else f"http://a.test/{name}"


def names(entries):
    return [lease.url.rpartition("/")[2] for lease in entries]


class Driver:
    """One fetcher's view of a store, with a clock that a test can put forward."""

    def __init__(self, store, per_host=100, max_depth=None, **config):
        self.store, self.ahead = store, 0
        self.config = FrontierConfig(Sites(FetcherSettings(depth=max_depth, per_host=per_host)), **config)

    def do(self, operation, *args):
        with self.store.transaction() as transaction:
            tx = Transaction(transaction)
            tx.now += self.ahead
            answer = operation(tx, *args)
            tx.commit()
        return answer

    def seed(self, *seeds):
        self.do(rounds.begin, self.config)
        self.add(*(Candidate(url(name), seed=True, defines_scope=True) for name in seeds))

    def add(self, *candidates):
        return self.do(enqueue.add_candidates, self.config, candidates)

    def lease_batch(self, most=100):
        return self.do(leases.lease, self.config, most, 100)

    def lease(self, most=100):
        return self.lease_batch(most).to_fetch

    def record(self, lease, *links, digest="same"):
        self.do(leases.release, lease, HostDelay(0, False))
        targets = [url(name) for name in links]
        result = Result(
            Outcome("indexed", version=lease.version, copy=StoredCopy(digest, 0)),
            Page(url=lease.url, version=lease.version, title="", text=digest),
            [Candidate(target, lease.depth + 1, lease.url) for target in targets],
            Links.pack(lease.url, targets),
        )
        return self.do(results.record, self.config, lease, result)

    def fetch(self, lease, *links):
        self.record(lease, *links)
        self.do(results.acknowledge, [lease])

    def claim_end(self):
        self.serial = self.do(lambda tx: tx.crawl.serial)
        return self.do(rounds.claim_end, self.config, self.serial)

    def end(self):
        self.do(rounds.end, self.config, self.serial)
        return self.do(lambda tx: tx.crawl.finished)

    def entry(self, name):
        return self.do(Transaction.get, Entry, entry_key(url(name)))


@pytest.fixture
def fetcher(store):
    return Driver(store)


def test_duplicate_url_is_leased_once(fetcher):
    fetcher.seed("x", "x")
    (lease,) = fetcher.lease()
    fetcher.fetch(lease, "x")
    assert (fetcher.lease(), fetcher.lease_batch().crawl.counts) == ([], {"indexed": 1})


@pytest.mark.parametrize(("depth_first", "order"), [(False, ["b", "a1"]), (True, ["a1", "b"])])
def test_order_of_traversal(store, depth_first, order):
    fetcher = Driver(store, depth_first=depth_first)
    fetcher.seed("root")
    fetcher.fetch(fetcher.lease()[0], "a", "b")
    fetcher.fetch(fetcher.lease(1)[0], "a1")
    assert names(fetcher.lease()) == order


def test_per_host_limit_holds_across_fetchers(store):
    one, two = Driver(store, per_host=2), Driver(store, per_host=2)
    one.seed("a", "b", "c", "http://b.test/d")
    first = one.lease(1)
    assert sorted(names(first + two.lease())) == ["a", "b", "d"]
    assert one.lease() == []
    one.do(leases.release, first[0], HostDelay(0, False))
    assert names(two.lease()) == ["c"]


def test_host_delay_does_not_block_other_hosts(store):
    fetcher = Driver(store, per_host=1)
    fetcher.seed("a", "b")
    fetcher.do(leases.release, fetcher.lease()[0], HostDelay(10, False))
    fetcher.seed("http://b.test/c")
    batch = fetcher.lease_batch()
    assert names(batch.to_fetch) == ["c"] and 0 < batch.idle_seconds <= 10
    fetcher.ahead = 10
    assert names(fetcher.lease()) == ["b"]


@pytest.mark.parametrize("delay", [HostDelay(0, one_at_a_time=True), HostDelay(0, False, overloaded=True)])
def test_crawl_delay_or_an_overload_leaves_one_slot(fetcher, delay):
    fetcher.seed("a", "b", "c")
    fetcher.do(leases.release, fetcher.lease(1)[0], delay)
    fetcher.ahead = 1
    assert names(fetcher.lease()) == ["b"]


def test_expired_lease_is_reassigned_and_late_acknowledgement_ignored(store):
    dead, heir = Driver(store, per_host=1), Driver(store, per_host=1)
    dead.seed("a")
    (old,) = dead.lease()
    assert heir.lease() == []
    heir.ahead = dead.config.lease_seconds + 1
    (new,) = heir.lease()
    assert new.version > old.version
    assert not dead.record(old).is_accepted
    dead.do(results.acknowledge, [old])
    assert heir.entry("a").state is State.LEASED


def test_renewed_lease_does_not_expire(fetcher):
    fetcher.seed("a")
    entries = fetcher.lease()
    fetcher.ahead = fetcher.config.lease_seconds - 5
    fetcher.do(leases.renew, fetcher.config, entries)
    fetcher.ahead += 10
    assert fetcher.lease() == []


def test_links_are_crawlable_before_the_report_is_durable_but_the_crawl_is_not_done(fetcher):
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.record(first, "b")
    fetcher.fetch(fetcher.lease()[0])
    assert not fetcher.claim_end()
    fetcher.do(leases.expire, fetcher.config, math.inf)
    assert names(fetcher.lease()) == ["a"]


def test_retry_is_delayed_and_counted(fetcher):
    fetcher.seed("a")
    (lease,) = fetcher.lease()
    fetcher.do(leases.release, lease, HostDelay())
    fetcher.do(leases.retry, lease, 8)
    assert fetcher.lease() == [] and fetcher.lease_batch().crawl.unfinished == 1
    fetcher.ahead = 8
    assert [force.attempts for force in fetcher.lease()] == [1]


def test_version_increases_when_the_clock_goes_back(fetcher):
    fetcher.ahead = 3600
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.fetch(first)
    fetcher.ahead = 0
    fetcher.add(Candidate(url("a"), seed=True, force=True))
    fetcher.ahead = 3601
    assert fetcher.lease()[0].version > first.version


def test_url_that_is_fed_while_in_flight_is_fetched_once_more(fetcher):
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.add(*[Candidate(url("a"), seed=True, force=True)] * 2)
    assert fetcher.lease() == [] and fetcher.record(first).is_accepted
    fetcher.do(results.acknowledge, [first])
    (second,) = fetcher.lease()
    fetcher.fetch(second)
    assert second.version > first.version and fetcher.lease() == []


def test_shorter_route_found_late_brings_deep_pages_within_the_limit(store):
    fetcher = Driver(store, max_depth=3)
    fetcher.seed("root")
    fetcher.fetch(fetcher.lease()[0], "slow", "a")
    slow, quick = fetcher.lease()
    fetcher.fetch(quick, "b")
    fetcher.fetch(fetcher.lease()[0], "c")
    fetcher.fetch(fetcher.lease()[0], "d")
    batch = fetcher.lease_batch()
    assert (batch.to_fetch, [(lease.url, lease.pending.reason) for lease in batch.to_report]) == (
        [],
        [(url("d"), "depth")],
    )
    fetcher.fetch(slow, "c")
    fetcher.do(results.acknowledge, batch.to_report)
    assert [(lease.url, lease.depth) for lease in fetcher.lease()] == [(url("d"), 3)]


def test_depth_lowered_in_flight_reaches_the_links(fetcher):
    fetcher.seed("root")
    fetcher.add(Candidate(url("far"), 5, url("root")))
    root, far = fetcher.lease()
    fetcher.fetch(root, "far")
    fetcher.fetch(far, "leaf")
    assert fetcher.entry("leaf").depth == 2


def test_refusal_is_reported_until_acknowledged_and_displaces_no_page(fetcher):
    fetcher.add(Candidate("http://b.test/x", 1, url("a"), Drop("elsewhere", "scope")))
    assert fetcher.lease_batch().to_report[0].pending.version == 1
    fetcher.ahead = fetcher.config.lease_seconds + 1
    fetcher.do(results.acknowledge, fetcher.lease_batch().to_report)
    assert fetcher.lease_batch().crawl.counts == {"scope": 1}


def test_directory_is_in_scope_while_any_seed_lies_in_it(fetcher):
    fetcher.seed("docs/a", "docs/b")

    def leave(tx, name):
        entry = tx.get(Entry, entry_key(url(name)))
        enqueue.set_defines_scope(tx, entry, False)
        return enqueue.known_scope(tx, [], ["a.test/docs/", "a.test/"])

    assert [fetcher.do(leave, "docs/a"), fetcher.do(leave, "docs/b")] == [{"a.test/docs/"}, set()]


def test_one_fetcher_ends_the_round_unless_it_dies(store):
    one, two = Driver(store), Driver(store)
    one.seed("a")
    two.fetch(two.lease()[0])
    one.do(rounds.mark_seeding_done, one.config)
    assert (one.claim_end(), two.claim_end()) == (True, False)
    two.ahead = one.config.lease_seconds + 1
    assert two.claim_end() and not one.end() and two.end() and not one.claim_end()


def test_round_stays_open_for_every_fetcher_that_has_more_seeds(store):
    slow, quick = Driver(store), Driver(store)
    slow.seed("a")
    quick.seed("a")
    quick.fetch(quick.lease()[0])
    slow.ahead = 15
    slow.do(rounds.heartbeat, slow.config)
    quick.ahead = 30
    assert not quick.claim_end()
    slow.do(rounds.mark_seeding_done, slow.config)
    assert quick.claim_end()


def test_work_after_the_end_marker_keeps_the_round_open(store):
    ender, other = Driver(store), Driver(store)
    ender.seed("a")
    ender.fetch(ender.lease()[0])
    assert ender.claim_end()
    other.add(Candidate(url("b")))
    other.fetch(other.lease()[0])
    assert not ender.end() and ender.claim_end() and ender.end()


@pytest.mark.parametrize(("started", "expected"), [(-1, 1), (1, 2)])
def test_only_a_run_that_started_after_the_end_begins_a_refresh(fetcher, started, expected):
    fetcher.seed()
    assert fetcher.claim_end() and fetcher.end()
    fetcher.do(lambda tx: rounds.begin(tx, fetcher.config, since=tx.crawl.ended_at + started))
    assert fetcher.lease_batch().crawl.round == expected


def test_shared_host_has_one_slot_until_its_crawl_delay_is_known(fetcher):
    def lease():
        return fetcher.do(leases.lease, fetcher.config, 9, 0, True).to_fetch

    fetcher.seed("a", "b", "c")
    (first,) = lease()
    assert lease() == []
    fetcher.do(leases.release, first, HostDelay(0, False))
    assert names(lease()) == ["b", "c"]


def test_confirm_drops_reassigned_leases(store):
    late, heir = Driver(store), Driver(store)
    late.seed("a")
    batch = late.lease_batch()
    assert names(late.do(leases.confirm, late.config, batch).to_fetch) == ["a"]
    heir.ahead = late.config.lease_seconds + 1
    assert names(heir.lease()) == ["a"] and late.do(leases.confirm, late.config, batch).to_fetch == []


def test_refresh_holds_changed_pages_of_a_large_host(fetcher):
    pages = [f"p{number}" for number in range(20)]
    fetcher.seed(*pages)
    for lease in fetcher.lease():
        fetcher.fetch(lease)
    assert fetcher.claim_end() and fetcher.end()
    fetcher.do(rounds.begin, fetcher.config)
    fetcher.add(*(Candidate(url(name), force=True) for name in pages[:3]))
    same, changed, allowed = fetcher.lease()
    assert (same.round, same.copy.digest) == (2, "same")
    assert fetcher.record(same).is_accepted and not fetcher.record(changed, digest="other").is_accepted
    fetcher.config = replace(fetcher.config, allow_removals=True)
    assert fetcher.record(allowed, digest="other").is_accepted


def test_failed_transaction_changes_nothing(fetcher):
    def fail(tx):
        enqueue.add_candidates(tx, fetcher.config, [Candidate(url("a"))])
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fetcher.do(fail)
    assert fetcher.lease() == []


def test_operations_in_one_transaction_see_each_other(fetcher):
    fetcher.seed("a", "b")

    def several(tx):
        first = leases.lease(tx, fetcher.config, 1, 0).to_fetch
        enqueue.add_candidates(tx, fetcher.config, [Candidate(url("c"))])
        return first + leases.lease(tx, fetcher.config, 5, 0).to_fetch

    assert names(fetcher.do(several)) == ["a", "b", "c"]


def test_clear_empties_the_store(fetcher):
    fetcher.seed("a")
    fetcher.store.clear()
    assert (fetcher.lease(), fetcher.lease_batch().crawl.round) == ([], 0)


def test_lease_that_ends_frees_its_slot_in_the_same_transaction(store):
    fetcher = Driver(store, per_host=1)
    fetcher.seed("a", "b")
    (lease,) = fetcher.lease()
    fetcher.do(results.record, fetcher.config, lease, Result(Outcome("unsupported"), delay=HostDelay(100, False)))
    assert not fetcher.lease()
    fetcher.ahead = 101
    assert names(fetcher.lease()) == ["b"]


def test_lease_with_lost_result_is_not_acknowledged(store):
    fetcher = Driver(store, per_host=1)
    fetcher.seed("a")
    fetcher.do(results.acknowledge, fetcher.lease())
    fetcher.ahead = fetcher.config.lease_seconds + 1
    assert names(fetcher.lease()) == ["a"]


def test_entries_outside_the_scope_are_limited(store, monkeypatch):
    monkeypatch.setattr(out_of_scope, "MAX_RECORDED", 2)
    driver, refusal = Driver(store), Drop("outside", "scope")
    driver.seed("seed")
    driver.add(*(Candidate(f"http://{n}.test/", 1, url("seed"), refusal, is_outside=True) for n in range(5)))
    assert names(driver.lease()) == ["seed"]
    assert [host.name for host in driver.do(rounds.next_hosts, -math.inf)[1]] == ["a.test", "0.test", "1.test"]
    assert not out_of_scope.must_check_links(driver.lease_batch().crawl)

    driver.seed("http://4.test/")
    crawl, hosts = driver.lease_batch().crawl, driver.do(rounds.next_hosts, -math.inf)[1]
    assert out_of_scope.must_check_links(crawl)
    assert [host.name for host in hosts if host.widened_at > crawl.links_checked_at] == ["4.test"]

    driver.seed("http://3.test/")  # while the links are being checked
    driver.do(out_of_scope.mark_links_checked, crawl.widened_at)
    crawl = driver.lease_batch().crawl
    assert out_of_scope.must_check_links(crawl)
    driver.do(out_of_scope.mark_links_checked, crawl.widened_at)
    assert not out_of_scope.must_check_links(driver.lease_batch().crawl)
