"""Leases URLs to fetchers. Per-host politeness is enforced here, so that it holds across fetchers."""

import math
import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.enqueue import enqueue
from crawlbus_fetcher.frontier.models import (
    OUTBOX,
    READY_HOSTS,
    TIMERS,
    CrawlState,
    Entry,
    FrontierConfig,
    Host,
    State,
    host_queue,
)
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.items import next_version

_BATCH_SIZE = 500
_FIRST_PENALTY, _MAX_PENALTY, _MIN_PENALTY = 0.25, 1.0, 0.02
_PENALTY_DECAY = 0.7
_BUSY_POLL_INTERVAL = 0.05
_SLOW_HOST_WAIT = 1  # seconds, until a slow host that found no room is looked at again


@dataclass(frozen=True)
class LeaseBatch:
    """Holds the leases from one call of `lease`. A lease is lost once its entry has another token."""

    to_fetch: list[Entry]
    to_report: list[Entry]
    crawl: CrawlState
    idle_seconds: float  # until time alone makes something leasable


@dataclass(frozen=True)
class HostDelay:
    """Sets the delay before the next request to a host."""

    seconds: float = 0
    one_at_a_time: bool | None = None  # None when no request was made
    overloaded: bool = False
    backoff_reason: str = ""


@dataclass(frozen=True)
class SlowHosts:
    """Names the hosts that a fetcher finds slow, and how many URLs they may have together."""

    names: Collection[str] = ()
    fetches: int = 0


def lease(
    tx: Transaction,
    config: FrontierConfig,
    fetches: int,
    reports: int,
    shared: bool = False,
    slow: SlowHosts = SlowHosts(),
    held: Iterable[Entry] = (),
) -> LeaseBatch:
    """Leases up to `fetches` URLs from hosts that are ready, and up to `reports` entries that only need reporting.

    `held` are the leases that the caller is still working on, which do not expire.
    """
    expire(tx, config, tx.now, held)
    to_fetch: list[Entry] = []
    hosts = tx.scan(Host, READY_HOSTS, fetches, up_to=tx.now) if fetches else []
    for host in hosts:
        # Each fetcher reads robots.txt for itself, so two that began together would both overlook a Crawl-delay.
        host.capacity = config.sites.per_host(host.name) if host.has_answered or not shared else 1
    if shared:
        tx.read_ahead({host_queue("queued", host.name): min(fetches, host.free_slots) for host in hosts})
    slow_fetches = slow.fetches
    for host in hosts:
        if host.name not in slow.names:
            to_fetch += _lease_from(tx, config, host, fetches - len(to_fetch))
        elif slow_fetches:
            leased = _lease_from(tx, config, host, min(slow_fetches, fetches - len(to_fetch)))
            to_fetch += leased
            slow_fetches -= len(leased)
        else:
            host.ready_at = tx.now + _SLOW_HOST_WAIT
            tx.save(host)
    decided = tx.scan(Entry, OUTBOX, reports) if reports and tx.crawl.counts.get("decided") else []
    to_report = [_lease_entry(tx, config, entry) for entry in decided]
    idle_seconds = _idle_seconds(tx) if len(to_fetch) < fetches else math.inf
    return LeaseBatch(to_fetch, to_report, structs.replace(tx.crawl, counts=dict(tx.crawl.counts)), idle_seconds)


def expire(tx: Transaction, config: FrontierConfig, up_to: float, held: Iterable[Entry] = ()) -> int:
    """Queues again some of the entries whose wait or lease has run out. Returns how many."""
    entries = tx.scan(Entry, TIMERS, _BATCH_SIZE, up_to=up_to)
    in_use = {(leased.key, leased.token) for leased in held} if entries else set()
    for entry in entries:
        if entry.state is State.LEASED and (entry.key, entry.token) in in_use:
            renew(tx, config, [entry])
        else:
            _requeue(tx, config, entry)
    return len(entries)


def release(tx: Transaction, leased: Entry, delay: HostDelay) -> None:
    """Frees the lease's slot on its host, and sets the host's delay. The entry stays leased."""
    host = tx.host(leased.host)
    if host.slots.get(leased.key) == leased.token:
        del host.slots[leased.key]
    if delay.one_at_a_time is not None:
        if (
            delay.overloaded or not delay.backoff_reason
        ):  # a fetcher that cannot read robots.txt knows of no Crawl-delay
            host.one_at_a_time, host.has_answered = delay.one_at_a_time, True
        if delay.overloaded:
            host.penalty = min(max(2 * host.penalty, _FIRST_PENALTY), _MAX_PENALTY)
        else:
            host.penalty = host.penalty * _PENALTY_DECAY if host.penalty > _MIN_PENALTY else 0
        ready_at = tx.now + max(delay.seconds, host.penalty)
        if ready_at >= host.ready_at:
            host.ready_at, host.backoff_reason = ready_at, delay.backoff_reason
    tx.save(host)


def reserve_extra_request(tx: Transaction, leased: Entry, waits_for_others: bool) -> float:
    """Gives a lease the host's next turn, until `release`. Returns the seconds to wait before asking again, or 0."""
    if get_leased(tx, leased) is None:
        return 0
    host = tx.host(leased.host)
    host.slots[leased.key], host.reserved_for = leased.token, leased.key
    tx.save(host)
    is_busy = len(host.slots) > (1 if host.one_at_a_time or host.penalty else host.capacity)
    return max(host.ready_at - tx.now, _BUSY_POLL_INTERVAL if is_busy and waits_for_others else 0)


def retry(tx: Transaction, leased: Entry, seconds: float, counts: bool = True) -> None:
    """Ends a lease, and schedules the URL to be queued again after `seconds`."""
    if entry := get_leased(tx, leased):
        entry.state, entry.rank = State.WAITING, tx.now + seconds
        entry.attempts += counts
        tx.save(entry)


def renew(tx: Transaction, config: FrontierConfig, leases: Iterable[Entry]) -> None:
    for entry, _ in get_all_leased(tx, leases):
        entry.rank = tx.now + config.lease_seconds
        tx.save(entry)
    tx.crawl.active_at = tx.now


def confirm(tx: Transaction, config: FrontierConfig, batch: LeaseBatch) -> LeaseBatch:
    """Renews a batch of leases that was slow to arrive, and leaves out those that were lost meanwhile."""
    renew(tx, config, batch.to_fetch + batch.to_report)
    return replace(
        batch,
        to_fetch=[leased for leased in batch.to_fetch if get_leased(tx, leased)],
        to_report=[leased for leased in batch.to_report if get_leased(tx, leased)],
    )


def return_leases(tx: Transaction, config: FrontierConfig, leases: Iterable[Entry]) -> None:
    """Queues the leased entries again, and takes this fetcher out of the crawl."""
    for entry in {entry.key: entry for entry, _ in get_all_leased(tx, leases)}.values():
        _requeue(tx, config, entry)
    rounds.leave(tx, config)


def get_leased(tx: Transaction, leased: Entry) -> Entry | None:
    """Returns the stored entry, if the lease still holds."""
    entry = tx.get(Entry, leased.key)
    return entry if entry and entry.state is State.LEASED and entry.token == leased.token else None


def get_all_leased(tx: Transaction, leases: Iterable[Entry]) -> list[tuple[Entry, Entry]]:
    """Returns the stored entry and the lease, for each lease that still holds."""
    leases = list(leases)
    tx.get_all(Entry, (leased.key for leased in leases))
    return [(entry, leased) for leased in leases if (entry := get_leased(tx, leased))]


def _lease_from(tx: Transaction, config: FrontierConfig, host: Host, limit: int) -> list[Entry]:
    if limit:
        host.ready_at = tx.now  # to the back of the line
    leases = []
    for entry in tx.scan(Entry, host_queue("queued", host.name), min(limit, host.free_slots)) if limit else ():
        entry.version = next_version(entry.version, tx.now)
        leases.append(_lease_entry(tx, config, entry))
        host.slots[entry.key] = entry.token
        if entry.lists_pages and tx.crawl.round > 1:
            host.reserved_for = entry.key  # its dates may spare the requests for the pages behind it
            break
    tx.save(host)
    return leases


def _lease_entry(tx: Transaction, config: FrontierConfig, entry: Entry) -> Entry:
    entry.state, entry.rank = State.LEASED, tx.now + config.lease_seconds
    tx.next_serial()  # tells a fetcher that is ending the round that there was more work
    entry.token = random.getrandbits(32)  # a counter would repeat itself after the store lost data
    tx.save(entry)
    return structs.replace(entry)


def _requeue(tx: Transaction, config: FrontierConfig, entry: Entry) -> None:
    host = tx.host(entry.host)
    host.slots.pop(entry.key, None)
    tx.save(host)
    if entry.decided:
        entry.state = State.DECIDED
        tx.save(entry)
    else:
        enqueue(tx, config, entry, entry.attempts)


def _idle_seconds(tx: Transaction) -> float:
    times = [host.ready_at for host in tx.scan(Host, READY_HOSTS, 1)]
    if tx.crawl.counts.get("waiting"):
        times += [entry.rank for entry in tx.scan(Entry, TIMERS, 1)]
    return max(0, min(times, default=math.inf) - tx.now)
