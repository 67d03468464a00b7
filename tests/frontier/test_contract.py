"""What every frontier does, whatever its store."""

import math
from dataclasses import replace

import pytest

from crawlbus_fetcher.frontier import enqueue, results, rounds
from crawlbus_fetcher.frontier import leases as leasing
from crawlbus_fetcher.frontier.enqueue import Offer
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Copy, Entry, Links, Outcome, Policy, State, entry_key
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import Drop


def url(name):
    return name if "://" in name else f"http://a.test/{name}"


def names(leases):
    return [lease.url.rpartition("/")[2] for lease in leases]


class Driver:
    """One fetcher's view of a store, with a clock that a test can put forward."""

    def __init__(self, store, **policy):
        self.store, self.ahead = store, 0
        self.policy = Policy(**{"per_host": lambda host: 100} | policy)

    def do(self, rule, *args):
        with self.store.transaction() as transaction:
            ledger = Ledger(transaction)
            ledger.now += self.ahead
            answer = rule(ledger, *args)
            ledger.commit()
        return answer

    def seed(self, *seeds):
        self.do(rounds.begin, self.policy)
        self.offer(*(Offer(url(name), seed=True, gives_scope=True) for name in seeds))

    def offer(self, *offers):
        return self.do(enqueue.admit, self.policy, offers)

    def grant(self, most=100):
        return self.do(leasing.lease, self.policy, most, 100)

    def lease(self, most=100):
        return self.grant(most).to_fetch

    def record(self, lease, *links, digest="same"):
        self.do(leasing.release, lease, HostDelay(0, False))
        targets = [url(name) for name in links]
        result = Result(
            Outcome("indexed", version=lease.version, copy=Copy(digest, 0)),
            Page(url=lease.url, version=lease.version, title="", text=digest),
            [Offer(target, lease.depth + 1, lease.url) for target in targets],
            Links.pack(lease.url, targets),
        )
        return self.do(results.record, self.policy, lease, result)

    def fetch(self, lease, *links):
        self.record(lease, *links)
        self.do(results.settle, [lease])

    def claim_end(self):
        self.serial = self.do(lambda ledger: ledger.crawl.serial)
        return self.do(rounds.claim_end, self.policy, self.serial)

    def end(self):
        self.do(rounds.end, self.policy, self.serial)
        return self.do(lambda ledger: ledger.crawl.finished)

    def entry(self, name):
        return self.do(Ledger.get, Entry, entry_key(url(name)))


@pytest.fixture
def fetcher(store):
    return Driver(store)


def test_a_url_offered_twice_is_leased_once(fetcher):
    fetcher.seed("x", "x")
    (lease,) = fetcher.lease()
    fetcher.fetch(lease, "x")
    assert (fetcher.lease(), fetcher.grant().crawl.counts) == ([], {"indexed": 1})


@pytest.mark.parametrize(("depth_first", "order"), [(False, ["b", "a1"]), (True, ["a1", "b"])])
def test_order_of_traversal(store, depth_first, order):
    fetcher = Driver(store, depth_first=depth_first)
    fetcher.seed("root")
    fetcher.fetch(fetcher.lease()[0], "a", "b")
    fetcher.fetch(fetcher.lease(1)[0], "a1")
    assert names(fetcher.lease()) == order


def test_the_per_host_limit_holds_across_fetchers(store):
    one, two = Driver(store, per_host=lambda host: 2), Driver(store, per_host=lambda host: 2)
    one.seed("a", "b", "c", "http://b.test/d")
    first = one.lease(1)
    assert sorted(names(first + two.lease())) == ["a", "b", "d"]
    assert one.lease() == []
    one.do(leasing.release, first[0], HostDelay(0, False))
    assert names(two.lease()) == ["c"]


def test_a_resting_host_holds_up_no_other(store):
    fetcher = Driver(store, per_host=lambda host: 1)
    fetcher.seed("a", "b")
    fetcher.do(leasing.release, fetcher.lease()[0], HostDelay(10, False))
    fetcher.seed("http://b.test/c")
    grant = fetcher.grant()
    assert names(grant.to_fetch) == ["c"] and 0 < grant.idle_seconds <= 10
    fetcher.ahead = 10
    assert names(fetcher.lease()) == ["b"]


@pytest.mark.parametrize("rest", [HostDelay(0, one_at_a_time=True), HostDelay(0, False, overloaded=True)])
def test_a_crawl_delay_or_an_overload_leaves_one_slot(fetcher, rest):
    fetcher.seed("a", "b", "c")
    fetcher.do(leasing.release, fetcher.lease(1)[0], rest)
    fetcher.ahead = 1
    assert names(fetcher.lease()) == ["b"]


def test_a_lapsed_lease_passes_on_and_its_late_settlement_counts_for_nothing(store):
    dead, heir = Driver(store, per_host=lambda host: 1), Driver(store, per_host=lambda host: 1)
    dead.seed("a")
    (old,) = dead.lease()
    assert heir.lease() == []
    heir.ahead = dead.policy.lease_seconds + 1
    (new,) = heir.lease()
    assert new.version > old.version
    assert not dead.record(old).stands
    dead.do(results.settle, [old])
    assert heir.entry("a").state is State.LEASED


def test_a_renewed_lease_does_not_lapse(fetcher):
    fetcher.seed("a")
    leases = fetcher.lease()
    fetcher.ahead = fetcher.policy.lease_seconds - 5
    fetcher.do(leasing.renew, fetcher.policy, leases)
    fetcher.ahead += 10
    assert fetcher.lease() == []


def test_links_are_crawlable_before_the_report_is_durable_but_the_crawl_is_not_done(fetcher):
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.record(first, "b")
    fetcher.fetch(fetcher.lease()[0])
    assert not fetcher.claim_end()
    fetcher.do(leasing.expire, fetcher.policy, math.inf)
    assert names(fetcher.lease()) == ["a"]


def test_a_retry_waits_and_counts(fetcher):
    fetcher.seed("a")
    (lease,) = fetcher.lease()
    fetcher.do(leasing.release, lease, HostDelay())
    fetcher.do(leasing.retry, lease, 8)
    assert fetcher.lease() == [] and fetcher.grant().crawl.unfinished == 1
    fetcher.ahead = 8
    assert [again.attempts for again in fetcher.lease()] == [1]


def test_a_version_rises_even_if_the_clock_falls(fetcher):
    fetcher.ahead = 3600
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.fetch(first)
    fetcher.ahead = 0
    fetcher.offer(Offer(url("a"), seed=True, again=True))
    fetcher.ahead = 3601
    assert fetcher.lease()[0].version > first.version


def test_a_url_that_is_fed_while_in_flight_is_fetched_once_more(fetcher):
    fetcher.seed("a")
    (first,) = fetcher.lease()
    fetcher.offer(*[Offer(url("a"), seed=True, again=True)] * 2)
    assert fetcher.lease() == [] and fetcher.record(first).stands
    fetcher.do(results.settle, [first])
    (second,) = fetcher.lease()
    fetcher.fetch(second)
    assert second.version > first.version and fetcher.lease() == []


def test_a_shorter_route_found_late_brings_deep_pages_within_the_limit(store):
    fetcher = Driver(store, max_depth=3)
    fetcher.seed("root")
    fetcher.fetch(fetcher.lease()[0], "slow", "a")
    slow, quick = fetcher.lease()
    fetcher.fetch(quick, "b")
    fetcher.fetch(fetcher.lease()[0], "c")
    fetcher.fetch(fetcher.lease()[0], "d")
    grant = fetcher.grant()
    assert (grant.to_fetch, [(lease.url, lease.pending.reason) for lease in grant.to_report]) == (
        [],
        [(url("d"), "depth")],
    )
    fetcher.fetch(slow, "c")
    fetcher.do(results.settle, grant.to_report)
    assert [(lease.url, lease.depth) for lease in fetcher.lease()] == [(url("d"), 3)]


def test_a_depth_lowered_in_flight_reaches_the_links(fetcher):
    fetcher.seed("root")
    fetcher.offer(Offer(url("far"), 5, url("root")))
    root, far = fetcher.lease()
    fetcher.fetch(root, "far")
    fetcher.fetch(far, "leaf")
    assert fetcher.entry("leaf").depth == 2


def test_a_refusal_is_reported_until_acknowledged_and_displaces_no_page(fetcher):
    fetcher.offer(Offer("http://b.test/x", 1, url("a"), Drop("elsewhere", "scope")))
    assert fetcher.grant().to_report[0].pending.version == 1
    fetcher.ahead = fetcher.policy.lease_seconds + 1
    fetcher.do(results.settle, fetcher.grant().to_report)
    assert fetcher.grant().crawl.counts == {"scope": 1}


def test_a_directory_is_in_scope_while_any_seed_lies_in_it(fetcher):
    fetcher.seed("docs/a", "docs/b")

    def leave(ledger, name):
        entry = ledger.get(Entry, entry_key(url(name)))
        enqueue.set_gives_scope(ledger, entry, False)
        return enqueue.known_scope(ledger, [], ["a.test/docs/", "a.test/"])

    assert [fetcher.do(leave, "docs/a"), fetcher.do(leave, "docs/b")] == [{"a.test/docs/"}, set()]


def test_one_fetcher_ends_the_round_unless_it_dies(store):
    one, two = Driver(store), Driver(store)
    one.seed("a")
    two.fetch(two.lease()[0])
    one.do(rounds.added_all, one.policy)
    assert (one.claim_end(), two.claim_end()) == (True, False)
    two.ahead = one.policy.lease_seconds + 1
    assert two.claim_end() and not one.end() and two.end() and not one.claim_end()


def test_the_round_stays_open_for_every_fetcher_that_has_more_seeds(store):
    slow, quick = Driver(store), Driver(store)
    slow.seed("a")
    quick.seed("a")
    quick.fetch(quick.lease()[0])
    slow.ahead = 15
    slow.do(rounds.stay, slow.policy)
    quick.ahead = 30
    assert not quick.claim_end()
    slow.do(rounds.added_all, slow.policy)
    assert quick.claim_end()


def test_work_that_overtakes_the_end_marker_needs_another(store):
    ender, other = Driver(store), Driver(store)
    ender.seed("a")
    ender.fetch(ender.lease()[0])
    assert ender.claim_end()
    other.offer(Offer(url("b")))
    other.fetch(other.lease()[0])
    assert not ender.end() and ender.claim_end() and ender.end()


@pytest.mark.parametrize(("started", "expected"), [(-1, 1), (1, 2)])
def test_only_a_run_that_started_after_the_end_begins_a_refresh(fetcher, started, expected):
    fetcher.seed()
    assert fetcher.claim_end() and fetcher.end()
    fetcher.do(lambda ledger: rounds.begin(ledger, fetcher.policy, since=ledger.crawl.ended_at + started))
    assert fetcher.grant().crawl.round == expected


def test_a_shared_host_has_one_slot_until_its_crawl_delay_is_known(fetcher):
    def lease():
        return fetcher.do(leasing.lease, fetcher.policy, 9, 0, True).to_fetch

    fetcher.seed("a", "b", "c")
    (first,) = lease()
    assert lease() == []
    fetcher.do(leasing.release, first, HostDelay(0, False))
    assert names(lease()) == ["b", "c"]


def test_a_grant_that_arrives_late_keeps_only_what_has_not_passed_on(store):
    late, heir = Driver(store), Driver(store)
    late.seed("a")
    grant = late.grant()
    assert names(late.do(leasing.confirm, late.policy, grant).to_fetch) == ["a"]
    heir.ahead = late.policy.lease_seconds + 1
    assert names(heir.lease()) == ["a"] and late.do(leasing.confirm, late.policy, grant).to_fetch == []


def test_a_refresh_holds_changed_pages_of_a_large_host(fetcher):
    pages = [f"p{number}" for number in range(20)]
    fetcher.seed(*pages)
    for lease in fetcher.lease():
        fetcher.fetch(lease)
    assert fetcher.claim_end() and fetcher.end()
    fetcher.do(rounds.begin, fetcher.policy)
    fetcher.offer(*(Offer(url(name), again=True) for name in pages[:3]))
    same, changed, allowed = fetcher.lease()
    assert (same.round, same.copy.digest) == (2, "same")
    assert fetcher.record(same).stands and not fetcher.record(changed, digest="other").stands
    fetcher.policy = replace(fetcher.policy, allow_removals=True)
    assert fetcher.record(allowed, digest="other").stands


def test_a_failed_transaction_changes_nothing(fetcher):
    def fail(ledger):
        enqueue.admit(ledger, fetcher.policy, [Offer(url("a"))])
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fetcher.do(fail)
    assert fetcher.lease() == []


def test_rules_in_one_transaction_see_each_other(fetcher):
    fetcher.seed("a", "b")

    def several(ledger):
        first = leasing.lease(ledger, fetcher.policy, 1, 0).to_fetch
        enqueue.admit(ledger, fetcher.policy, [Offer(url("c"))])
        return first + leasing.lease(ledger, fetcher.policy, 5, 0).to_fetch

    assert names(fetcher.do(several)) == ["a", "b", "c"]


def test_clearing_forgets_everything(fetcher):
    fetcher.seed("a")
    fetcher.store.clear()
    assert (fetcher.lease(), fetcher.grant().crawl.round) == ([], 0)


def test_a_lease_that_ends_frees_its_slot_in_the_same_transaction(store):
    fetcher = Driver(store, per_host=lambda host: 1)
    fetcher.seed("a", "b")
    (lease,) = fetcher.lease()
    fetcher.do(results.record, fetcher.policy, lease, Result(Outcome("unsupported"), rest=HostDelay(100, False)))
    assert not fetcher.lease()
    fetcher.ahead = 101
    assert names(fetcher.lease()) == ["b"]


def test_a_lease_whose_record_the_store_has_lost_is_not_settled(store):
    fetcher = Driver(store, per_host=lambda host: 1)
    fetcher.seed("a")
    fetcher.do(results.settle, fetcher.lease())
    fetcher.ahead = fetcher.policy.lease_seconds + 1
    assert names(fetcher.lease()) == ["a"]
