"""Beginning a crawl or a refresh, and agreeing that it has ended."""

from collections.abc import Iterable

from crawlbus_fetcher.frontier.ledger import Ledger
from crawlbus_fetcher.frontier.policy import Policy
from crawlbus_fetcher.frontier.records import HOSTS, Host, HostName, host_key

_AT_ONCE = 500


def begin(ledger: Ledger, policy: Policy, whole: bool = False, fed: bool = False) -> bool:
    """Starts a round unless one is unfinished. Returns whether it refreshes every host."""
    crawl = ledger.crawl
    if crawl.finished:
        crawl.round += 1
        if not fed or not crawl.refreshed_at:
            crawl.refreshed_at = ledger.now
        crawl.finished, crawl.whole, crawl.braked, crawl.held_back = False, whole, [], 0
    keep_open(ledger, policy)
    return crawl.whole


def begin_if_due(ledger: Ledger, policy: Policy, every: float) -> bool:
    """Starts a refresh of every host, if the last one began long enough ago."""
    crawl = ledger.crawl
    return crawl.finished and ledger.now >= crawl.refreshed_at + every and begin(ledger, policy, whole=True)


def keep_open(ledger: Ledger, policy: Policy) -> None:
    """Stops other fetchers from ending the round while this one has more to add."""
    ledger.crawl.keeper, ledger.crawl.kept_until = policy.fetcher, ledger.now + policy.lease_seconds


def stay_keeper(ledger: Ledger, policy: Policy) -> None:
    if ledger.crawl.keeper == policy.fetcher and not ledger.crawl.finished:
        keep_open(ledger, policy)


def claim_end(ledger: Ledger, policy: Policy) -> bool:
    """Makes this fetcher the one that ends the round, if nothing is left to fetch."""
    crawl = ledger.crawl
    if crawl.finished or crawl.unfinished or (crawl.keeper != policy.fetcher and crawl.kept_until > ledger.now):
        return False
    keep_open(ledger, policy)
    return True


def end(ledger: Ledger, policy: Policy) -> None:
    """Follows the end marker's acknowledgement. Work that has arrived since keeps the round open."""
    crawl = ledger.crawl
    if crawl.keeper == policy.fetcher:
        crawl.finished = not crawl.unfinished and not crawl.counts.get("held")
        crawl.kept_until = 0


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
