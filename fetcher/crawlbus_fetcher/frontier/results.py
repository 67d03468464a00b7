"""Records the result of a lease when parsing ends, and completes the lease when its report is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crawlbus_fetcher.frontier import freshness, removal_guard, site_notes
from crawlbus_fetcher.frontier.enqueue import (
    Candidate,
    add_candidates,
    directory_of,
    enqueue,
    propagate_depth,
    set_defines_scope,
)
from crawlbus_fetcher.frontier.leases import HostDelay, get_all_leased, get_leased, release
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, Links, Outcome, State
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.parsers.dates import sitemap_change
from crawlbus_shared.items import Failed, Gone, Page, Unchanged


@dataclass
class Result:
    """Holds what fetching a URL gave: its outcome, the report to send and the URLs to queue."""

    outcome: Outcome
    report: Page | Gone | Failed | Unchanged | None = None
    candidates: Sequence[Candidate] = ()
    links: Links | None = None
    defines_scope: bool | None = None  # of a seed that moved away, or is back
    delay: HostDelay = HostDelay()  # noqa: RUF009 (for a host that was not released earlier)


@dataclass(frozen=True)
class Retry:
    """Asks for a URL to be leased again after `seconds`."""

    seconds: float
    counts: bool = True  # as one of the URL's attempts
    delay: HostDelay = HostDelay()  # noqa: RUF009


@dataclass(frozen=True)
class RecordedResult:
    """Tells the dispatcher what `record` did."""

    is_accepted: bool  # false when the lease was lost, or the removal guard holds the report
    widened: list[str]  # directories that came into scope


def record(tx: Transaction, config: FrontierConfig, leased: Entry, result: Result) -> RecordedResult:
    """Stores the result as pending, queues its links and passes its report through the removal guard."""
    # Only a lease that expires frees its slot by itself, so none may end with its slot still taken.
    release(tx, leased, result.delay)
    if (entry := get_leased(tx, leased)) is None:
        return RecordedResult(False, add_candidates(tx, config, result.candidates))
    entry.pending = result.outcome
    if result.outcome.is_sign_in and result.defines_scope is False:
        entry.seed = False  # it was one only because a seed redirected to it
    entry.version = max(entry.version, result.outcome.version)
    tx.crawl.active_at = tx.now
    tx.save(entry)
    if result.links is not None:
        result.links.version = result.outcome.version
        tx.save(result.links)
    if isinstance(result.report, Page) and result.report.modified is None:
        result.report.modified = sitemap_change(entry.lastmod)  # it may have been read since the lease began
        if result.outcome.copy is not None:
            result.outcome.copy.is_undated = result.report.modified is None
    if entry.seed and not entry.sitemap:
        has_moved = any(candidate.seed and candidate.defines_scope for candidate in result.candidates)
        site_notes.record_seed(tx, config.sites.current, entry.url, result.outcome, has_moved)
    widened = []
    if result.defines_scope is not None and set_defines_scope(tx, entry, result.defines_scope) and result.defines_scope:
        widened.append(directory_of(entry.url))
    widened += add_candidates(tx, config, result.candidates)
    if entry.depth < leased.depth:  # a shorter route turned up while it was in flight
        propagate_depth(tx, config, entry)
    if entry.state is not State.LEASED:  # it redirected to itself
        return RecordedResult(False, widened)
    if result.report is None:
        finish(tx, entry)
        return RecordedResult(True, widened)
    return RecordedResult(not removal_guard.hold(tx, config, entry, result.report), widened)


def acknowledge(tx: Transaction, leases: Iterable[Entry]) -> None:
    """Completes the leases whose reports the storages have made durable."""
    for entry, _ in get_all_leased(tx, leases):
        if entry.pending is not None:  # or the store has lost the record and its links, and the lease must expire
            finish(tx, entry)


def finish(tx: Transaction, entry: Entry) -> None:
    """Makes the pending outcome the one that the storages are known to have."""
    entry.outcome, entry.pending = entry.pending, None
    if entry.outcome is not None:
        entry.outcome.report, entry.outcome.dropped = None, b""
        if entry.outcome.reason == "indexed" and entry.outcome.copy is not None:
            freshness.record_verified(entry, entry.outcome.copy)
        if entry.outcome.reason != "failed":
            entry.redirect_chain = []  # redirects may run the other way by the next refresh
    entry.state, entry.decided, entry.attempts = State.DONE, False, 0
    tx.save(entry)
    if entry.refetch:
        enqueue(tx, FrontierConfig(), entry)  # a seed's rank is the same under every configuration
