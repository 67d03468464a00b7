"""Adds URLs to the frontier, and keeps each one's depth at its minimum."""

from collections import deque
from collections.abc import Iterable, Sequence

from msgspec import Struct

from crawlbus_fetcher.frontier import late_dates, out_of_scope
from crawlbus_fetcher.frontier.freshness import record_lastmod
from crawlbus_fetcher.frontier.models import (
    Cause,
    Directory,
    Entry,
    FrontierConfig,
    Host,
    Links,
    Outcome,
    State,
    directory_key,
    entry_key,
    host_key,
    links_key,
)
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared import __version__
from crawlbus_shared.items import next_version
from crawlbus_shared.pipeline import BuiltInDrop, Drop
from crawlbus_shared.urls import host_of, path_of

# A rank is depth * _RANKS_PER_DEPTH + serial, and must stay exact as a double.
_RANKS_PER_DEPTH = 2**38
_MAX_RANKED_DEPTH = 2**13


class Candidate(Struct):
    """Describes a URL to add to the frontier, with the filters' verdict on it."""

    url: str
    depth: int = 0
    via: str | None = None
    refusal: Drop | None = None
    seed: bool = False
    defines_scope: bool = False
    sitemap: bool = False
    redirect_chain: list[str] = []
    lastmod: float | None = None
    force: bool = False  # fetch it even if it was fetched in this round
    cookie_retry: bool = False  # the same, but only if it answered with a redirect: a new cookie may change its mind
    is_outside: bool = False  # it is refused, and counts towards the limit on URLs outside the scope


def directory_of(url: str) -> str:
    """Returns the URL's host and path up to the last slash."""
    return host_of(url) + path_of(url).rpartition("/")[0] + "/"


def add_candidates(tx: Transaction, config: FrontierConfig, candidates: Sequence[Candidate]) -> list[str]:
    """Creates or updates the candidates' entries.

    Returns the directories that came into scope on hosts where something may have been refused for lying outside it.
    """
    tx.get_all(Entry, (entry_key(candidate.url, candidate.sitemap) for candidate in candidates))
    tx.get_all(
        Directory, {directory_key(directory_of(candidate.url)) for candidate in candidates if candidate.defines_scope}
    )
    tx.get_all(Host, {host_key(host_of(candidate.url)) for candidate in candidates})
    widened, dated = [], []
    for candidate in candidates:
        entry = tx.get(Entry, entry_key(candidate.url, candidate.sitemap))
        if entry is None:
            if candidate.is_outside and not out_of_scope.take_room(tx):
                continue
            entry = _create(tx, config, candidate)
        else:
            _update(tx, config, entry, candidate)
        entry.redirected |= bool(candidate.redirect_chain)
        if candidate.lastmod is not None:
            record_lastmod(tx, entry, candidate.lastmod)
            dated.append(entry)
        has_moved = entry.seed and entry.latest is not None and entry.latest.target is not None
        has_moved |= bool(candidate.via and entry.latest and entry.latest.is_sign_in)
        if candidate.defines_scope and not has_moved and set_defines_scope(tx, entry, True):
            counts = tx.host(entry.host).counts
            if counts.keys() & {"scope", "decided", "leased"}:
                widened.append(directory_of(entry.url))
        tx.save(entry)
    late_dates.add(tx, dated)
    return widened


def set_defines_scope(tx: Transaction, entry: Entry, defines: bool) -> bool:
    """Sets whether the entry puts its directory in scope. Returns whether the directory came in or went out."""
    if entry.defines_scope == defines:
        return False
    entry.defines_scope = defines
    prefix = directory_of(entry.url)
    directory = tx.get(Directory, directory_key(prefix)) or Directory(prefix)
    directory.seeds += 1 if defines else -1
    host = tx.host(entry.host)
    host.seeded = True
    tx.save(directory)
    tx.save(host)
    if defines and directory.seeds == 1:
        out_of_scope.mark_widened(tx, host)
    return directory.seeds == defines


def known_scope(tx: Transaction, hosts: Iterable[str], prefixes: Iterable[str]) -> set[str]:
    """Returns those of the hosts that have seeds, and those of the directories that are in scope."""
    seeded = {host.name for host in tx.get_all(Host, map(host_key, hosts)) if host.seeded}
    return seeded | {found.prefix for found in tx.get_all(Directory, map(directory_key, prefixes)) if found.seeds}


def enqueue(tx: Transaction, config: FrontierConfig, entry: Entry, attempts: int = 0) -> None:
    """Puts an entry in its host's queue, ranked by depth. Sitemaps come first."""
    level = (
        -_MAX_RANKED_DEPTH - 1
        if entry.lists_pages
        else min(entry.depth, _MAX_RANKED_DEPTH) * (-1 if config.depth_first else 1)
    )
    if entry.pending is not None and entry.outcome is not None:
        entry.outcome.settings_hash = ""  # the storages may have had that report or not, so ask unconditionally
    entry.state, entry.rank, entry.round = State.QUEUED, level * _RANKS_PER_DEPTH + entry.serial, tx.crawl.round
    entry.attempts, entry.pending, entry.decided, entry.refetch = attempts, None, False, False
    tx.crawl.finished = False
    tx.save(entry)


def refusal_outcome(entry: Entry, drop: Drop, config: FrontierConfig, now: float) -> Outcome:
    """Builds the outcome for a URL that is refused without a request."""
    before = entry.outcome or Outcome("unknown")
    # Lying outside this crawl is no verdict on a page, so it must not displace one that another program published.
    is_provisional = drop.reason in ("scope", "depth") and before.copy is None
    version = before.version + 1 if is_provisional else next_version(entry.version, now)
    settings_hash, cause = config.hashes.for_url(entry.url), cause_of(entry, drop)
    return Outcome(drop.reason, drop.detail, version, before.tried_at, settings_hash=settings_hash, cause=cause)


def cause_of(entry: Entry, drop: Drop) -> Cause:
    """Says who is behind the refusal of a URL or a page."""
    if isinstance(drop, BuiltInDrop) and entry.copy is not None and entry.copy.release != __version__:
        return Cause.UPGRADE
    return Cause.SITE if drop.reason in ("robots", "noindex") else Cause.SETTINGS


def propagate_depth(tx: Transaction, config: FrontierConfig, start: Entry) -> None:
    """Lowers the depth of all that an entry leads to, after a shorter route to it was found."""
    lowered = deque([start])
    while lowered:
        parent = lowered.popleft()
        if parent.latest is None or (links := tx.get(Links, links_key(parent.url))) is None or links.is_nofollow:
            continue
        depth = parent.depth + (parent.latest.target is None)
        for child in tx.get_all(Entry, map(entry_key, links.targets)):
            if depth < child.depth:
                _lower_depth(tx, config, child, depth, parent.url)
                lowered.append(child)


def _create(tx: Transaction, config: FrontierConfig, candidate: Candidate) -> Entry:
    entry = Entry(
        candidate.url,
        candidate.sitemap,
        tx.next_serial(),
        candidate.depth,
        candidate.via,
        candidate.seed,
        redirect_chain=candidate.redirect_chain,
    )
    refusal = candidate.refusal
    if refusal is None and config.is_too_deep(candidate.url, candidate.depth):
        refusal = Drop(config.sites.for_url(candidate.url).explain_depth(candidate.depth), "depth")
    if refusal is None or candidate.seed:  # a refused seed is checked again when leased, which reports its failure
        enqueue(tx, config, entry)
    else:
        entry.pending = refusal_outcome(entry, refusal, config, tx.now)
        entry.state, entry.decided, entry.round = State.DECIDED, True, tx.crawl.round
        entry.version = entry.pending.version
    return entry


def _update(tx: Transaction, config: FrontierConfig, entry: Entry, candidate: Candidate) -> None:
    entry.seed |= candidate.seed
    if entry.via is None and not entry.seed:
        entry.via = candidate.via
    if candidate.depth < entry.depth:
        _lower_depth(tx, config, entry, candidate.depth, candidate.via)
        propagate_depth(tx, config, entry)
    if candidate.force:
        entry.listed_in, entry.refetch = 0, entry.state is State.LEASED
    answered = entry.state in (State.DONE, State.HELD) or entry.pending is not None
    if not answered or entry.latest is None:
        return
    now_allowed = entry.latest.reason in ("scope", "filtered") and candidate.refusal is None and entry.copy is None
    if candidate.force or now_allowed or (candidate.cookie_retry and entry.latest.target is not None):
        entry.redirect_chain = candidate.redirect_chain
        enqueue(tx, config, entry)


def _lower_depth(tx: Transaction, config: FrontierConfig, entry: Entry, depth: int, via: str | None) -> None:
    was_too_deep = config.is_too_deep(entry.url, entry.depth)
    is_broken_link = entry.outcome is not None and entry.outcome.reason == "not-found"  # and stays one as a seed
    entry.depth, entry.via = depth, via or (entry.via if is_broken_link else None)
    was_skipped = entry.latest is not None and (entry.latest.reason == "depth" or (was_too_deep and entry.copy))
    if entry.state is State.QUEUED:
        enqueue(tx, config, entry, entry.attempts)
    elif was_skipped and not config.is_too_deep(entry.url, depth):
        enqueue(tx, config, entry)
    tx.save(entry)
