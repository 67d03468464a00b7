"""Reviews the reports that the removal guard holds, and either sends them or keeps the stored copies."""

from collections import Counter

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import IDLE_HOSTS, Entry, FrontierConfig, Host, Outcome, State, host_queue
from crawlbus_fetcher.frontier.removal_guard import (
    MIN_PAGES,
    MIN_SHARE,
    Fingerprints,
    fingerprints_of,
    new_fingerprints,
    pages_before,
)
from crawlbus_fetcher.frontier.transaction import Transaction

_BATCH_SIZE = 500


async def review_held(frontier: Frontier, config: FrontierConfig, final: bool) -> None:
    """Releases held reports, or keeps the old copies. Unless the review is `final`, suspect reports stay held."""
    async for host in frontier.hosts():
        if not host.counts.get("held"):
            continue
        if config.allow_removals:
            await frontier.update_each(host_queue("held", host.name), _approve)
        elif (losses := await _review(frontier, host, is_complete=final)).is_mass_removal and final:
            await frontier.apply(_trip, host.name, losses.count, losses.pages)
            await frontier.update_each(host_queue("held", host.name), _release)


async def review_idle_hosts(frontier: Frontier, config: FrontierConfig) -> None:
    """Reviews hosts that are done, so that they need not wait for others. A mass removal stays held."""
    for host in await frontier.apply(_take_idle_hosts, config):
        await _review(frontier, host, is_complete=True)


def has_idle_hosts(tx: Transaction) -> bool:
    return bool(tx.scan(Host, IDLE_HOSTS, 1))


def _take_idle_hosts(tx: Transaction, config: FrontierConfig) -> list[Host]:
    """Returns the idle hosts, except those with a partly queued refresh, which would split a loss in parts."""
    crawl = tx.crawl
    if rounds.alive(tx, crawl.seeding).keys() - {config.fetcher}:
        return []
    hosts = tx.scan(Host, IDLE_HOSTS, _BATCH_SIZE)
    for host in hosts:
        host.needs_review = False
        tx.save(host)
    return [host for host in hosts if host.refreshed_in == crawl.round or not crawl.full_refresh]


async def _review(frontier: Frontier, host: Host, is_complete: bool) -> "_Losses":
    losses, held = _Losses(await frontier.apply(pages_before, host)), host_queue("held", host.name)
    async for entries in frontier.scan(held):
        losses.add(entries)
    await frontier.update_each(
        held, _release if is_complete and not losses.is_mass_removal else losses.release_unless_suspect
    )
    return losses


class _Losses:
    """Counts the held reports of a host that remove a page or replace it with a placeholder."""

    def __init__(self, pages: int) -> None:
        self.pages = pages
        self._changes: Counter[Fingerprints] = Counter()
        self._first_old: dict[str, str] = {}
        self._placeholders: set[str] = set()  # fingerprints of new contents that replace several different pages

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            assert entry.copy is not None
            self._changes[fingerprints := new_fingerprints(entry)] += 1
            for new, old in zip(fingerprints, fingerprints_of(entry.copy), strict=False):
                if self._first_old.setdefault(new, old) != old:
                    self._placeholders.add(new)

    @property
    def count(self) -> int:
        return sum(count for fingerprints, count in self._changes.items() if self._is_loss(fingerprints))

    @property
    def is_mass_removal(self) -> bool:
        return self.count >= MIN_PAGES and self.count > MIN_SHARE * self.pages

    def release_unless_suspect(self, tx: Transaction, entry: Entry) -> None:
        if not self._is_loss(new_fingerprints(entry)):
            _release(tx, entry)

    def _is_loss(self, fingerprints: Fingerprints) -> bool:
        return not fingerprints or not self._placeholders.isdisjoint(fingerprints)


def _release(tx: Transaction, entry: Entry) -> None:
    """Sends a held report, or keeps the old copy if the guard has tripped for its host.

    The host's flag decides, because what a crash leaves of a mass removal would look harmless to a new review.
    """
    if tx.host(entry.host).is_guard_tripped:
        _keep_old_copy(tx, entry)
    _approve(tx, entry)


def _approve(tx: Transaction, entry: Entry) -> None:
    entry.state = State.DECIDED
    tx.save(entry)
    if "held" not in (host := tx.host(entry.host)).counts:
        host.is_guard_tripped = host.needs_review = False
        tx.save(host)


def _keep_old_copy(tx: Transaction, entry: Entry) -> None:
    """Replaces the pending outcome with a failure, so that the next refresh meets the change again."""
    assert entry.pending is not None
    new = entry.pending
    change = new.detail or "it now reads the same as other pages"
    detail = f"{change}; the old copy is kept until --allow-removals is given"
    entry.pending = Outcome("failed", detail, new.version, new.tried_at, entry.copy, settings_hash=new.settings_hash)
    tx.crawl.held_back += 1


def _trip(tx: Transaction, name: str, losses: int, pages: int) -> None:
    """Marks a host as having a mass removal, and records the run's failure message."""
    host = tx.host(name)
    if host.is_guard_tripped or "held" not in host.counts:
        return
    host.is_guard_tripped = True
    tx.save(host)
    tx.crawl.guard_failures = [
        *tx.crawl.guard_failures,
        f"{losses} of the {pages} pages of {name} are gone or replaced by one and the same page, so their old "
        "copies were kept. If that is meant, run again with --allow-removals.",
    ]
