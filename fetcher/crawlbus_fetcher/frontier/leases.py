"""Who may fetch what, and when. All per-host politeness is decided here, so that it holds across fetchers."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.enqueue import enqueue
from crawlbus_fetcher.frontier.models import OUTBOX, READY, TIMERS, Crawl, Entry, Host, Policy, State, lane
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.items import next_version

_TIMERS_AT_ONCE = 500
_FIRST_PENALTY, _MOST_PENALTY, _LEAST_PENALTY = 0.25, 1.0, 0.02
_PENALTY_DECAY = 0.7


@dataclass(frozen=True)
class Grant:
    """Leases are snapshots of entries. A lease lapses when the entry's token moves on."""

    to_fetch: list[Entry]
    to_report: list[Entry]
    crawl: Crawl
    idle_seconds: float  # until time alone makes something leasable


@dataclass(frozen=True)
class HostDelay:
    """What a host is owed after a lease."""

    seconds: float = 0
    one_at_a_time: bool | None = None  # None when no request was made
    overloaded: bool = False
    trouble: str = ""


def lease(ledger: Ledger, policy: Policy, fetches: int, reports: int, shared: bool = False) -> Grant:
    expire(ledger, policy, ledger.now)
    to_fetch: list[Entry] = []
    hosts = ledger.scan(Host, READY, fetches, up_to=ledger.now) if fetches else []
    for host in hosts:
        # Each fetcher reads robots.txt for itself, so two that began together would both overlook a Crawl-delay.
        host.capacity = policy.per_host(host.name) if host.has_answered or not shared else 1
    if shared:
        ledger.read_ahead({lane("queued", host.name): min(fetches, host.free_slots) for host in hosts})
    for host in hosts:
        to_fetch += _lease_from(ledger, policy, host, fetches - len(to_fetch))
    decided = ledger.scan(Entry, OUTBOX, reports) if reports and ledger.crawl.counts.get("decided") else []
    to_report = [_take(ledger, policy, entry) for entry in decided]
    idle_seconds = _idle_seconds(ledger) if len(to_fetch) < fetches else math.inf
    return Grant(to_fetch, to_report, structs.replace(ledger.crawl, counts=dict(ledger.crawl.counts)), idle_seconds)


def expire(ledger: Ledger, policy: Policy, up_to: float) -> int:
    """Queues again some of the entries whose wait or lease has run out, and says how many."""
    entries = ledger.scan(Entry, TIMERS, _TIMERS_AT_ONCE, up_to=up_to)
    for entry in entries:
        _put_back(ledger, policy, entry)
    return len(entries)


def release(ledger: Ledger, leased: Entry, rest: HostDelay) -> None:
    """Frees the host. The entry stays leased."""
    host = ledger.host(leased.host)
    if host.slots.get(leased.key) == leased.token:
        del host.slots[leased.key]
    if rest.one_at_a_time is not None:
        if rest.overloaded or not rest.trouble:  # a fetcher that cannot read robots.txt knows of no Crawl-delay
            host.one_at_a_time, host.has_answered = rest.one_at_a_time, True
        if rest.overloaded:
            host.penalty = min(max(2 * host.penalty, _FIRST_PENALTY), _MOST_PENALTY)
        else:
            host.penalty = host.penalty * _PENALTY_DECAY if host.penalty > _LEAST_PENALTY else 0
        ready_at = ledger.now + max(rest.seconds, host.penalty)
        if ready_at >= host.ready_at:
            host.ready_at, host.trouble = ready_at, rest.trouble
    ledger.save(host)


def retry(ledger: Ledger, leased: Entry, seconds: float, counts: bool = True) -> None:
    if entry := current(ledger, leased):
        entry.state, entry.rank = State.WAITING, ledger.now + seconds
        entry.attempts += counts
        ledger.save(entry)


def renew(ledger: Ledger, policy: Policy, leases: Iterable[Entry]) -> None:
    for entry, _ in all_current(ledger, leases):
        entry.rank = ledger.now + policy.lease_seconds
        ledger.save(entry)
    ledger.crawl.active_at = ledger.now


def confirm(ledger: Ledger, policy: Policy, grant: Grant) -> Grant:
    """Renews the leases of a grant that was long on its way, and leaves out those that have lapsed."""
    renew(ledger, policy, grant.to_fetch + grant.to_report)
    return replace(
        grant,
        to_fetch=[leased for leased in grant.to_fetch if current(ledger, leased)],
        to_report=[leased for leased in grant.to_report if current(ledger, leased)],
    )


def give_back(ledger: Ledger, policy: Policy, leases: Iterable[Entry]) -> None:
    for entry in {entry.key: entry for entry, _ in all_current(ledger, leases)}.values():
        _put_back(ledger, policy, entry)
    rounds.leave(ledger, policy)


def current(ledger: Ledger, leased: Entry) -> Entry | None:
    """The stored entry, if the lease still holds."""
    entry = ledger.get(Entry, leased.key)
    return entry if entry and entry.state is State.LEASED and entry.token == leased.token else None


def all_current(ledger: Ledger, leases: Iterable[Entry]) -> list[tuple[Entry, Entry]]:
    leases = list(leases)
    ledger.get_all(Entry, (leased.key for leased in leases))
    return [(entry, leased) for leased in leases if (entry := current(ledger, leased))]


def _lease_from(ledger: Ledger, policy: Policy, host: Host, most: int) -> list[Entry]:
    if most:
        host.ready_at = ledger.now  # to the back of the line
    leases = []
    for entry in ledger.scan(Entry, lane("queued", host.name), min(most, host.free_slots)) if most else ():
        entry.version = next_version(entry.version, ledger.now)
        leases.append(_take(ledger, policy, entry))
        host.slots[entry.key] = entry.token
        if entry.lists_pages and ledger.crawl.round > 1:
            host.reserved_for = entry.key  # its dates may spare the requests for the pages behind it
            break
    ledger.save(host)
    return leases


def _take(ledger: Ledger, policy: Policy, entry: Entry) -> Entry:
    entry.state, entry.rank = State.LEASED, ledger.now + policy.lease_seconds
    ledger.next_serial()  # tells a fetcher that is ending the round that there was more work
    entry.token = random.getrandbits(32)  # a store that went back in time would count out the same tokens again
    ledger.save(entry)
    return structs.replace(entry)


def _put_back(ledger: Ledger, policy: Policy, entry: Entry) -> None:
    host = ledger.host(entry.host)
    host.slots.pop(entry.key, None)
    ledger.save(host)
    if entry.decided:
        entry.state = State.DECIDED
        ledger.save(entry)
    else:
        enqueue(ledger, policy, entry, entry.attempts)


def _idle_seconds(ledger: Ledger) -> float:
    times = [host.ready_at for host in ledger.scan(Host, READY, 1)]
    if ledger.crawl.counts.get("waiting"):
        times += [entry.rank for entry in ledger.scan(Entry, TIMERS, 1)]
    return max(0, min(times, default=math.inf) - ledger.now)
