"""Begins rounds (crawls and refreshes), and lets fetchers agree that one has ended."""

import math
from collections.abc import Iterable

from crawlbus_fetcher.frontier import out_of_scope
from crawlbus_fetcher.frontier.models import ALL_HOSTS, FrontierConfig, Host, HostName, host_key
from crawlbus_fetcher.frontier.transaction import Transaction

_BATCH_SIZE = 500


def begin(
    tx: Transaction, config: FrontierConfig, full_refresh: bool = False, fed: bool = False, since: float = math.inf
) -> bool:
    """Starts a round, unless one is unfinished or ended after `since`. Returns whether it refreshes every host.

    No other fetcher can end the round until this one calls `mark_seeding_done`.
    """
    crawl = tx.crawl
    if not crawl.round or (crawl.finished and crawl.ended_at < since):
        crawl.round += 1
        if not fed or not crawl.refreshed_at:
            crawl.refreshed_at = tx.now
        crawl.finished, crawl.full_refresh, crawl.guard_failures, crawl.held_back = False, full_refresh, [], 0
        crawl.seed_fetched, crawl.seed_failure = False, ""
    crawl.seeding = alive(tx, crawl.seeding) | {config.fetcher: tx.now + config.lease_seconds}
    return crawl.full_refresh


def restart(tx: Transaction) -> None:
    """Gives an unfinished round a new number, so that the URLs which it has finished count as due again."""
    if not tx.crawl.finished:
        tx.crawl.round += 1


def begin_if_due(tx: Transaction, config: FrontierConfig, every: float) -> bool:
    """Starts a refresh of every host, if the last one began long enough ago."""
    return is_due(tx, every) and begin(tx, config, full_refresh=True)


def is_due(tx: Transaction, every: float) -> bool:
    return tx.crawl.finished and tx.now >= tx.crawl.refreshed_at + every


def is_ending_or_ended(tx: Transaction) -> bool:
    return tx.crawl.finished or tx.crawl.finisher_expires > tx.now


def mark_seeding_done(tx: Transaction, config: FrontierConfig) -> None:
    tx.crawl.seeding.pop(config.fetcher, None)


def clear_claims(tx: Transaction) -> None:
    """Drops the claims of earlier runs. Only for a store that is not shared."""
    tx.crawl.seeding, tx.crawl.finisher, tx.crawl.finisher_expires = {}, "", 0


def heartbeat(tx: Transaction, config: FrontierConfig) -> None:
    """Renews this fetcher's claims, and drops the expired ones of others."""
    crawl, until = tx.crawl, tx.now + config.lease_seconds
    crawl.fetchers = alive(tx, crawl.fetchers) | {config.fetcher: until}
    crawl.seeding = alive(tx, crawl.seeding) | ({config.fetcher: until} if config.fetcher in crawl.seeding else {})
    if crawl.finisher == config.fetcher:
        crawl.finisher_expires = until


def leave(tx: Transaction, config: FrontierConfig) -> dict[str, float]:
    """Drops this fetcher's claims, and returns the fetchers that remain."""
    mark_seeding_done(tx, config)
    release_end_claim(tx, config)
    tx.crawl.fetchers.pop(config.fetcher, None)
    return dict(tx.crawl.fetchers)


def others_alive(tx: Transaction, seen: dict[str, float]) -> bool | None:
    """Tells whether the fetchers have changed or sent a heartbeat since `seen`. None means too early to say."""
    if tx.crawl.fetchers != seen:
        return True
    return None if alive(tx, seen) else False


def alive(tx: Transaction, claims: dict[str, float]) -> dict[str, float]:
    """Returns the claims that have not expired."""
    return {fetcher: until for fetcher, until in claims.items() if until > tx.now}


def record_seed_results(tx: Transaction, any_fetched: bool, failure: str | None) -> None:
    tx.crawl.seed_fetched |= any_fetched
    tx.crawl.seed_failure = "" if tx.crawl.seed_fetched else failure or tx.crawl.seed_failure


def claim_end(tx: Transaction, config: FrontierConfig, serial: int) -> bool:
    """Makes this fetcher the one that ends the round, if nothing is left and nothing was leased since `serial`."""
    crawl = tx.crawl
    if crawl.finished or crawl.unfinished or crawl.serial != serial or not crawl.round:
        return False
    if alive(tx, crawl.seeding | {crawl.finisher: crawl.finisher_expires}).keys() - {config.fetcher}:
        return False
    crawl.finisher, crawl.finisher_expires = config.fetcher, tx.now + config.lease_seconds
    return True


def end(tx: Transaction, config: FrontierConfig, serial: int) -> None:
    """Ends the round once the end marker is stored. Work since `serial` keeps it open, for another marker."""
    crawl = tx.crawl
    if (
        crawl.finisher == config.fetcher
        and crawl.serial == serial
        and not (crawl.unfinished or crawl.counts.get("held"))
    ):
        crawl.finished, crawl.ended_at = True, tx.now
    release_end_claim(tx, config)


def release_end_claim(tx: Transaction, config: FrontierConfig) -> None:
    if tx.crawl.finisher == config.fetcher:
        tx.crawl.finisher, tx.crawl.finisher_expires = "", 0


def next_hosts(tx: Transaction, above: float) -> tuple[float, list[Host]] | None:
    """Returns the position to continue from, and the next hosts in the order that they were found."""
    names = tx.scan(HostName, ALL_HOSTS, _BATCH_SIZE, above)
    return (names[-1].serial, get_hosts(tx, (found.name for found in names))) if names else None


def get_hosts(tx: Transaction, names: Iterable[str]) -> list[Host]:
    return tx.get_all(Host, map(host_key, names))


def mark_refreshed(tx: Transaction, name: str) -> None:
    host = tx.host(name)
    host.refreshed_in, host.fed_losses, host.fed_removals = tx.crawl.round, 0, 0
    tx.save(host)
    out_of_scope.adopt_rules(tx, [name])


def count_copies_as_old(tx: Transaction, name: str) -> None:
    """Makes the removal guard count the pages that this round has added, before it refreshes them."""
    host = tx.host(name)
    host.new_copies = 0
    tx.save(host)
