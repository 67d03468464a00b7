"""What became of a lease. It is recorded when parsing ends, and settled when its report is durable."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crawlbus_fetcher.frontier import removal_guard
from crawlbus_fetcher.frontier.enqueue import Offer, admit, directory_of, enqueue, pass_depth_on, set_gives_scope
from crawlbus_fetcher.frontier.leases import HostDelay, all_current, current, release
from crawlbus_fetcher.frontier.models import Entry, Links, Outcome, Policy, State
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.items import Failed, Gone, Page, Unchanged


@dataclass
class Result:
    outcome: Outcome
    report: Page | Gone | Failed | Unchanged | None = None
    offers: Sequence[Offer] = ()
    links: Links | None = None
    gives_scope: bool | None = None  # of a seed that moved away, or is back
    rest: HostDelay = HostDelay()  # noqa: RUF009 (owed to a host that was not freed earlier)


@dataclass(frozen=True)
class Recorded:
    stands: bool  # false when the lease has lapsed, or the brake holds the report
    widened: list[str]


def record(ledger: Ledger, policy: Policy, leased: Entry, result: Result) -> Recorded:
    # Only a lease that lapses frees its slot by itself, so none may end with its slot still taken.
    release(ledger, leased, result.rest)
    if (entry := current(ledger, leased)) is None:
        return Recorded(False, admit(ledger, policy, result.offers))
    entry.pending = result.outcome
    entry.version = max(entry.version, result.outcome.version)
    ledger.crawl.active_at = ledger.now
    ledger.save(entry)
    if result.links is not None:
        ledger.save(result.links)
    widened = []
    if result.gives_scope is not None and set_gives_scope(ledger, entry, result.gives_scope) and result.gives_scope:
        widened.append(directory_of(entry.url))
    widened += admit(ledger, policy, result.offers)
    if entry.depth < leased.depth:  # a shorter route turned up while it was in flight
        pass_depth_on(ledger, policy, entry)
    if entry.state is not State.LEASED:  # it redirected to itself
        return Recorded(False, widened)
    if result.report is None:
        _finish(ledger, entry)
        return Recorded(True, widened)
    return Recorded(not removal_guard.hold(ledger, policy, entry, result.report), widened)


def settle(ledger: Ledger, leases: Iterable[Entry]) -> None:
    for entry, _ in all_current(ledger, leases):
        if entry.pending is not None:  # or the store has lost the record and its links, and the lease must lapse
            _finish(ledger, entry)


def _finish(ledger: Ledger, entry: Entry) -> None:
    entry.outcome, entry.pending = entry.pending, None
    if entry.outcome is not None:
        entry.outcome.report = None
        if entry.outcome.reason != "failed":
            entry.trail = []  # redirects may run the other way by the next refresh
    entry.state, entry.decided, entry.attempts = State.DONE, False, 0
    ledger.save(entry)
    if entry.is_due_again:
        enqueue(ledger, Policy(), entry)  # a seed's rank is the same under every policy
