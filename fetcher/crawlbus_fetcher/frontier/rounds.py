"""Beginning a crawl or a refresh, and agreeing that it has ended."""

import math
from collections.abc import Iterable

from crawlbus_fetcher.frontier.models import HOSTS, Host, HostName, Policy, host_key
from crawlbus_fetcher.frontier.transaction import Ledger

_AT_ONCE = 500


def begin(ledger: Ledger, policy: Policy, whole: bool = False, fed: bool = False, since: float = math.inf) -> bool:
    """Starts a round, unless one is unfinished or ended after `since`. Returns whether it refreshes every host.

    No other fetcher can end the round until this one has `added_all`.
    """
    crawl = ledger.crawl
    if not crawl.round or (crawl.finished and crawl.ended_at < since):
        crawl.round += 1
        if not fed or not crawl.refreshed_at:
            crawl.refreshed_at = ledger.now
        crawl.finished, crawl.whole, crawl.braked, crawl.held_back = False, whole, [], 0
        crawl.seed_fetched, crawl.seed_failure = False, ""
    crawl.adding = alive(ledger, crawl.adding) | {policy.fetcher: ledger.now + policy.lease_seconds}
    return crawl.whole


def begin_if_due(ledger: Ledger, policy: Policy, every: float) -> bool:
    """Starts a refresh of every host, if the last one began long enough ago."""
    crawl = ledger.crawl
    return crawl.finished and ledger.now >= crawl.refreshed_at + every and begin(ledger, policy, whole=True)


def is_ending_or_ended(ledger: Ledger) -> bool:
    return ledger.crawl.finished or ledger.crawl.kept_until > ledger.now


def added_all(ledger: Ledger, policy: Policy) -> None:
    ledger.crawl.adding.pop(policy.fetcher, None)


def take_over(ledger: Ledger) -> None:
    """For a store with one user, whose earlier runs are over."""
    ledger.crawl.adding, ledger.crawl.keeper, ledger.crawl.kept_until = {}, "", 0


def stay(ledger: Ledger, policy: Policy) -> None:
    """A sign of life. It renews this fetcher's claims, and drops those of the dead."""
    crawl, until = ledger.crawl, ledger.now + policy.lease_seconds
    crawl.fetchers = alive(ledger, crawl.fetchers) | {policy.fetcher: until}
    crawl.adding = alive(ledger, crawl.adding) | ({policy.fetcher: until} if policy.fetcher in crawl.adding else {})
    if crawl.keeper == policy.fetcher:
        crawl.kept_until = until


def leave(ledger: Ledger, policy: Policy) -> dict[str, float]:
    """Returns the fetchers that remain."""
    added_all(ledger, policy)
    step_down(ledger, policy)
    ledger.crawl.fetchers.pop(policy.fetcher, None)
    return dict(ledger.crawl.fetchers)


def others_live(ledger: Ledger, seen: dict[str, float]) -> bool | None:
    """Whether any fetcher has stirred since `seen` was the list of them. None while it is too early to say."""
    if ledger.crawl.fetchers != seen:
        return True
    return None if alive(ledger, seen) else False


def alive(ledger: Ledger, claims: dict[str, float]) -> dict[str, float]:
    return {fetcher: until for fetcher, until in claims.items() if until > ledger.now}


def note_seeds(ledger: Ledger, any_fetched: bool, failure: str | None) -> None:
    ledger.crawl.seed_fetched |= any_fetched
    ledger.crawl.seed_failure = "" if ledger.crawl.seed_fetched else failure or ledger.crawl.seed_failure


def claim_end(ledger: Ledger, policy: Policy, serial: int) -> bool:
    """Makes this fetcher the one that ends the round, if nothing is left and nothing was leased since `serial`."""
    crawl = ledger.crawl
    if crawl.finished or crawl.unfinished or crawl.serial != serial or not crawl.round:
        return False
    if alive(ledger, crawl.adding | {crawl.keeper: crawl.kept_until}).keys() - {policy.fetcher}:
        return False
    crawl.keeper, crawl.kept_until = policy.fetcher, ledger.now + policy.lease_seconds
    return True


def end(ledger: Ledger, policy: Policy, serial: int) -> None:
    """Follows the end marker's acknowledgement. Work since `serial` keeps the round open, for another marker."""
    crawl = ledger.crawl
    if crawl.keeper == policy.fetcher and crawl.serial == serial and not (crawl.unfinished or crawl.counts.get("held")):
        crawl.finished, crawl.ended_at = True, ledger.now
    step_down(ledger, policy)


def step_down(ledger: Ledger, policy: Policy) -> None:
    if ledger.crawl.keeper == policy.fetcher:
        ledger.crawl.keeper, ledger.crawl.kept_until = "", 0


def some_hosts(ledger: Ledger, above: float) -> tuple[float, list[Host]] | None:
    """The next hosts in the order that they were met, and where to go on."""
    names = ledger.scan(HostName, HOSTS, _AT_ONCE, above)
    return (names[-1].serial, hosts_named(ledger, (found.name for found in names))) if names else None


def hosts_named(ledger: Ledger, names: Iterable[str]) -> list[Host]:
    return ledger.get_all(Host, map(host_key, names))


def mark_refreshed(ledger: Ledger, name: str) -> None:
    host = ledger.host(name)
    host.refreshed_in = ledger.crawl.round
    ledger.save(host)
