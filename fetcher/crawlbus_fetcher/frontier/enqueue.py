"""How URLs enter the queue, and how each keeps its least depth."""

from collections import deque
from collections.abc import Iterable, Sequence

from msgspec import Struct

from crawlbus_fetcher.frontier.models import (
    Directory,
    Entry,
    Host,
    Links,
    Outcome,
    Policy,
    State,
    directory_key,
    entry_key,
    host_key,
    links_key,
)
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.items import next_version
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.urls import host_of, path_of

# A rank is depth * _LEVEL + serial, and must stay exact as a double.
_LEVEL = 2**38
_DEEPEST = 2**13


class Offer(Struct):
    url: str
    depth: int = 0
    via: str | None = None
    refusal: Drop | None = None
    seed: bool = False
    gives_scope: bool = False
    sitemap: bool = False
    trail: list[str] = []
    lastmod: float | None = None
    again: bool = False  # fetch it even if it was fetched in this round
    bounced: bool = False  # the same, but only if it answered with a redirect: a new cookie may change its mind


def directory_of(url: str) -> str:
    return host_of(url) + path_of(url).rpartition("/")[0] + "/"


def admit(ledger: Ledger, policy: Policy, offers: Sequence[Offer]) -> list[str]:
    """Returns the directories that came into scope on hosts where something was refused for lying outside it."""
    ledger.get_all(Entry, (entry_key(offer.url, offer.sitemap) for offer in offers))
    ledger.get_all(Directory, {directory_key(directory_of(offer.url)) for offer in offers if offer.gives_scope})
    ledger.get_all(Host, {host_key(host_of(offer.url)) for offer in offers})
    widened = []
    for offer in offers:
        entry = ledger.get(Entry, entry_key(offer.url, offer.sitemap))
        if entry is None:
            entry = _create(ledger, policy, offer)
        else:
            _update(ledger, policy, entry, offer)
        entry.redirected |= bool(offer.trail)
        _note_lastmod(ledger, entry, offer.lastmod)
        has_moved = entry.seed and entry.latest is not None and entry.latest.target is not None
        if offer.gives_scope and not has_moved and set_gives_scope(ledger, entry, True):
            counts = ledger.host(entry.host).counts
            if counts.keys() & {"scope", "decided", "leased"}:
                widened.append(directory_of(entry.url))
        ledger.save(entry)
    return widened


def set_gives_scope(ledger: Ledger, entry: Entry, gives: bool) -> bool:
    """Returns whether the entry's directory came into scope or left it."""
    if entry.gives_scope == gives:
        return False
    entry.gives_scope = gives
    prefix = directory_of(entry.url)
    directory = ledger.get(Directory, directory_key(prefix)) or Directory(prefix)
    directory.seeds += 1 if gives else -1
    host = ledger.host(entry.host)
    host.seeded = True
    ledger.save(directory)
    ledger.save(host)
    return directory.seeds == gives


def known_scope(ledger: Ledger, hosts: Iterable[str], prefixes: Iterable[str]) -> set[str]:
    """Those of the hosts that have seeds, and those of the directories that are in scope."""
    seeded = {host.name for host in ledger.get_all(Host, map(host_key, hosts)) if host.seeded}
    return seeded | {found.prefix for found in ledger.get_all(Directory, map(directory_key, prefixes)) if found.seeds}


def enqueue(ledger: Ledger, policy: Policy, entry: Entry, attempts: int = 0) -> None:
    level = -_DEEPEST - 1 if entry.lists_pages else min(entry.depth, _DEEPEST) * (-1 if policy.depth_first else 1)
    if entry.pending is not None and entry.outcome is not None:
        entry.outcome.audience = ""  # the storages may have had that report or not, so ask unconditionally
    entry.state, entry.rank, entry.round = State.QUEUED, level * _LEVEL + entry.serial, ledger.crawl.round
    entry.attempts, entry.pending, entry.decided, entry.is_due_again = attempts, None, False, False
    ledger.crawl.finished = False
    ledger.save(entry)


def refusal_outcome(entry: Entry, drop: Drop, policy: Policy, now: float) -> Outcome:
    before = entry.outcome or Outcome("unknown")
    # Lying outside this crawl is no verdict on a page, so it must not displace one that another program published.
    modest = drop.reason in ("scope", "depth") and before.copy is None
    version = before.version + 1 if modest else next_version(entry.version, now)
    return Outcome(drop.reason, drop.detail, version, before.tried_at, audience=policy.audience)


def pass_depth_on(ledger: Ledger, policy: Policy, start: Entry) -> None:
    lowered = deque([start])
    while lowered:
        parent = lowered.popleft()
        if parent.latest is None or (links := ledger.get(Links, links_key(parent.url))) is None:
            continue
        depth = parent.depth + (parent.latest.target is None)
        for child in ledger.get_all(Entry, map(entry_key, links.targets)):
            if depth < child.depth:
                _lower(ledger, policy, child, depth, parent.url)
                lowered.append(child)


def _create(ledger: Ledger, policy: Policy, offer: Offer) -> Entry:
    entry = Entry(offer.url, offer.sitemap, ledger.next_serial(), offer.depth, offer.via, offer.seed, trail=offer.trail)
    refusal = offer.refusal
    if refusal is None and policy.too_deep(offer.depth):
        refusal = Drop(policy.depth_detail(offer.depth), "depth")
    if refusal is None or offer.seed:  # a refused seed is judged again when leased, where its failure is told
        enqueue(ledger, policy, entry)
    else:
        entry.pending = refusal_outcome(entry, refusal, policy, ledger.now)
        entry.state, entry.decided, entry.round = State.DECIDED, True, ledger.crawl.round
        entry.version = entry.pending.version
    return entry


def _update(ledger: Ledger, policy: Policy, entry: Entry, offer: Offer) -> None:
    entry.seed |= offer.seed
    if entry.via is None and not entry.seed:
        entry.via = offer.via
    if offer.depth < entry.depth:
        _lower(ledger, policy, entry, offer.depth, offer.via)
        pass_depth_on(ledger, policy, entry)
    if offer.again:
        entry.listed_in, entry.is_due_again = 0, entry.state is State.LEASED
    answered = entry.state in (State.DONE, State.HELD) or entry.pending is not None
    if not answered or entry.latest is None:
        return
    now_allowed = entry.latest.reason in ("scope", "filtered") and offer.refusal is None and entry.copy is None
    if offer.again or now_allowed or (offer.bounced and entry.latest.target is not None):
        entry.trail = offer.trail
        enqueue(ledger, policy, entry)


def _lower(ledger: Ledger, policy: Policy, entry: Entry, depth: int, via: str | None) -> None:
    was_too_deep = policy.too_deep(entry.depth)
    entry.depth, entry.via = depth, via
    passed_over = entry.latest is not None and (entry.latest.reason == "depth" or (was_too_deep and entry.copy))
    if entry.state is State.QUEUED:
        enqueue(ledger, policy, entry, entry.attempts)
    elif passed_over and not policy.too_deep(depth):
        enqueue(ledger, policy, entry)
    ledger.save(entry)


def _note_lastmod(ledger: Ledger, entry: Entry, lastmod: float | None) -> None:
    if lastmod is None:
        return
    if entry.lastmod not in (None, lastmod) and entry.copy is not None:
        entry.copy.verified_at = 0  # a changed date counts, even one that is before our last visit
    entry.lastmod, entry.listed_in = lastmod, ledger.crawl.round
