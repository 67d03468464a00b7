"""Reviews the reports that the removal guard holds, and either sends them or keeps the stored copies."""

from collections import Counter
from functools import partial

from crawlbus_fetcher.frontier import notes, results, rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import (
    IDLE_HOSTS,
    Cause,
    Entry,
    FrontierConfig,
    Host,
    Outcome,
    State,
    entry_key,
    host_queue,
)
from crawlbus_fetcher.frontier.removal_guard import change_of, count_loss, is_fed, is_mass_removal, pages_before
from crawlbus_fetcher.frontier.similarity import Change, Changes, is_rewritten
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.hosts import disregard_advice
from crawlbus_fetcher.site_list import SiteList
from crawlbus_shared.advice import advise

_BATCH_SIZE = 500
_MAX_RECENT_CHANGES = 10


async def review_held(frontier: Frontier, config: FrontierConfig, final: bool) -> None:
    """Releases held reports, or keeps the old copies. Unless the review is `final`, suspect reports stay held."""
    async for host in frontier.hosts():
        if not host.counts.get("held"):
            continue
        if config.allow_removals:
            await frontier.update_each(host_queue("held", host.name), _approve)
        elif (losses := await _review(frontier, config, host, is_complete=final)).is_mass_removal and final:
            await frontier.apply(_trip, host.name, losses.explain())
            await frontier.update_each(host_queue("held", host.name), partial(_release, config))


async def review_idle_hosts(frontier: Frontier, config: FrontierConfig) -> None:
    """Reviews hosts that are done, so that they need not wait for others. A mass removal stays held."""
    for host in await frontier.apply(_take_idle_hosts, config):
        await _review(frontier, config, host, is_complete=True)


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


async def _review(frontier: Frontier, config: FrontierConfig, host: Host, is_complete: bool) -> "_Losses":
    losses, held = await frontier.apply(_Losses, host.name, config.sites.current), host_queue("held", host.name)
    async for entries in frontier.scan(held):
        losses.add(entries)
    # Every verdict is stored before any report is released, since the pages that remain would be judged differently.
    await frontier.update_each(held, losses.judge)
    await frontier.apply(losses.judge_recent)
    if is_complete and losses.may_empty_a_site:
        for queue in (held, host_queue("fetched", host.name)):
            async for entries in frontier.scan(queue):
                losses.count_site_pages(entries)
    release = _release if is_complete and not losses.is_mass_removal else _release_unless_lost
    await frontier.update_each(held, partial(release, config))
    return losses


class _Losses:
    """Finds and counts the held reports of a host that remove a page or replace it with a placeholder."""

    def __init__(self, tx: Transaction, name: str, sites: SiteList) -> None:
        host = tx.host(name)
        self._name, self._pages, self._fed = name, pages_before(tx, host), host.fed_losses
        self._recent = _recent_changes(tx, host)
        self._changes = Changes()
        for change in self._recent.values():
            self._changes.add(change)
        self._lost: dict[int, str] = {}  # by serial: the rule that removes it, if any; a transaction may be repeated
        self._closed: set[str] = set()  # the reasons among them that `disregard` overrules
        self._has_sign_in = False
        self._sites, self._site_pages = sites, Counter[str]()
        self._site_of_lost: dict[int, str] = {}  # by serial, for the losses that no setting causes

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            if change := change_of(entry):
                self._changes.add(change)

    def judge(self, tx: Transaction, entry: Entry) -> None:
        new, change = entry.pending, change_of(entry)
        assert new is not None
        if new.is_loss or change is None or self._changes.is_placeholder(change):
            new.is_loss = True
            if change:
                change.new.is_doubtful = True
            tx.save(entry)
            if entry.lost_after != tx.host(self._name).refreshed_in or not self._fed:
                self._lost[entry.serial] = new.detail if new.cause is Cause.SETTINGS else ""
                self._closed |= {new.reason} & {"robots", "noindex"}
                self._has_sign_in |= new.is_sign_in
                if new.cause is Cause.SITE and (site := self._sites.find(entry.url)):
                    self._site_of_lost[entry.serial] = site.name

    def judge_recent(self, tx: Transaction) -> None:
        """Counts the pages of earlier feeds that only now turn out to be placeholders."""
        host = tx.host(self._name)
        keys = [entry_key(url) for url, change in self._recent.items() if self._changes.is_placeholder(change)]
        for entry in tx.get_all(Entry, keys):
            if entry.lost_after != host.refreshed_in and entry.copy is not None:
                entry.lost_after, entry.copy.is_doubtful = host.refreshed_in, True
                host.fed_losses += 1
                tx.save(entry)
                tx.save(host)
        self._fed = host.fed_losses

    @property
    def may_empty_a_site(self) -> bool:
        """Tells whether a named site may have a mass removal that the other pages of its host would hide."""
        counts = Counter(self._site_of_lost.values()).values()
        return not self._is_of_host and any(is_mass_removal(lost, lost) for lost in counts)

    def count_site_pages(self, entries: list[Entry]) -> None:
        self._site_pages.update(site.name for entry in entries if entry.copy and (site := self._sites.find(entry.url)))

    @property
    def is_mass_removal(self) -> bool:
        return self._is_of_host or bool(self._mass_removals_by_site())

    @property
    def _is_of_host(self) -> bool:
        return bool(self._lost) and is_mass_removal(len(self._lost) + self._fed, self._pages)

    def _mass_removals_by_site(self) -> dict[str, int]:
        lost = Counter(self._site_of_lost.values())
        return {name: lost[name] for name, pages in self._site_pages.items() if is_mass_removal(lost[name], pages)}

    def explain(self) -> str:
        rules = Counter(filter(None, self._lost.values()))
        by_site = len(self._lost) - rules.total()
        causes = [(by_site, "are gone or replaced by a page that reads like the others")] if by_site else []
        if rules:
            rule, share = rules.most_common(1)[0]
            others = f" for {share} of them; {advise('why URL')} explains each" if len(rules) > 1 else ""
            causes.append((rules.total(), f"would be removed by your settings, as {rule}{others}"))
        what = ", and ".join(f"{count} of the {self._pages} pages of {self._name} {cause}" for count, cause in causes)
        more = f" Feeds have already removed or replaced {self._fed} since its last refresh." if self._fed else ""
        for name, lost in self._mass_removals_by_site().items():
            more += f" The site '{name}' would lose {lost} of its {self._site_pages[name]} pages."
        more += "".join(f" Some are closed to robots: {disregard_advice(it)}." for it in sorted(self._closed))
        if self._has_sign_in:
            more += " Some now ask to sign in, so check the host's credentials."
        return f"{what}. Their old copies were kept.{more} If that is meant, run again with --allow-removals."


def _recent_changes(tx: Transaction, host: Host) -> dict[str, Change]:
    """Returns the last pages that feeds have rewritten since the host's refresh, by URL."""
    refreshed_in, changes = notes.load(tx, f"changes {host.name}", tuple[int, dict[str, Change]]) or (None, {})
    return changes if refreshed_in == host.refreshed_in else {}


def _remember_change(tx: Transaction, host: Host, url: str, change: Change) -> None:
    others = [pair for pair in _recent_changes(tx, host).items() if pair[0] != url]
    notes.save(tx, f"changes {host.name}", (host.refreshed_in, dict([*others, (url, change)][-_MAX_RECENT_CHANGES:])))


def _release_unless_lost(config: FrontierConfig, tx: Transaction, entry: Entry) -> None:
    assert entry.pending is not None
    if not entry.pending.is_loss:
        _release(config, tx, entry)


def _release(config: FrontierConfig, tx: Transaction, entry: Entry) -> None:
    """Sends a held report, or keeps the old copy if the guard has tripped for its host.

    The host's flag decides, because what a crash leaves of a mass removal would look harmless to a new review.
    """
    assert entry.pending is not None
    host = tx.host(entry.host)
    if host.is_guard_tripped:
        _keep_old_copy(config, tx, entry)
        return
    change = change_of(entry)
    if entry.pending.is_loss or (change and is_rewritten(change)):
        count_loss(tx, entry, entry.pending.is_loss)
    if change and is_fed(tx, host):
        _remember_change(tx, host, entry.url, change)
    _approve(tx, entry)


def _approve(tx: Transaction, entry: Entry) -> None:
    entry.state = State.DECIDED
    tx.save(entry)
    if "held" not in (host := tx.host(entry.host)).counts:
        host.is_guard_tripped = host.needs_review = False
        tx.save(host)


def _keep_old_copy(config: FrontierConfig, tx: Transaction, entry: Entry) -> None:
    """Replaces the pending outcome with one that has the old copy, so that the next refresh meets the change again."""
    assert entry.pending is not None
    new = entry.pending
    detail = f"{new.detail or 'it now reads like other pages'}; the old copy is kept until --allow-removals is given"
    reason = new.reason if new.cause is Cause.SETTINGS else "failed"
    entry.pending = Outcome(reason, detail, new.version, new.tried_at, entry.copy, settings_hash=new.settings_hash)
    tx.crawl.held_back += 1
    _approve(tx, entry)
    # Nothing failed, so the storages need a report only to learn the kept copy's readers.
    if new.cause is Cause.SETTINGS and not config.sites.for_url(entry.url).readers:
        results.finish(tx, entry)


def _trip(tx: Transaction, name: str, message: str) -> None:
    """Marks a host as having a mass removal, and records the run's failure message."""
    host = tx.host(name)
    if host.is_guard_tripped or "held" not in host.counts:
        return
    host.is_guard_tripped = True
    tx.save(host)
    tx.crawl.guard_failures = [*tx.crawl.guard_failures, message]
