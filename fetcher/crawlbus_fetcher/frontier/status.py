"""Implements the frontier's part of `status`, `why` and `reset`. Reading takes no lock, so it works in a crawl."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from crawlbus_fetcher.frontier import notes, outages, rounds, silent_hosts
from crawlbus_fetcher.frontier.backends.base import DamagedFrontierError, Store, StoreUnavailableError
from crawlbus_fetcher.frontier.backends.scratch import ScratchStore
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from crawlbus_fetcher.frontier.frontier import open_store, sqlite_path
from crawlbus_fetcher.frontier.models import REFUSALS, TIMERS, Entry, Host, State, entry_key, host_queue
from crawlbus_fetcher.frontier.referrers import Referrer, ReferrerSearch, queues_with_links
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.files import sync_path
from crawlbus_shared.urls import host_of, is_web_url
from crawlbus_shared.workspace import Workspace

T = TypeVar("T")

_BATCH_SIZE = 250
_MAX_BROKEN_LINKS = 1000
MAX_SEARCHED_PAGES = 100_000  # for the links to a URL, which takes a few seconds
_POLL_INTERVAL = 0.25
_UNFETCHED = {"scope", "depth", "robots"}
_NOT_OUTCOMES = {state.name.lower() for state in State} | {"sitemap"}


@dataclass(frozen=True)
class Explanation:
    """Says what the frontier knows about one URL."""

    reason: str
    detail: str
    via: str | None
    tried_at: float | None
    version: int


class FoundReferrers(NamedTuple):
    by_url: dict[str, list[Referrer]]
    is_complete: bool  # every page was searched


def frontier_status(workspace: Workspace, settings: FetcherSettings) -> dict[str, Any] | None:
    """Returns the crawl's counts, hosts and broken links, or None if it has not begun."""
    with _open_existing(workspace, settings) as store:
        if store is None:
            return None
        with _read_transaction(store) as tx:
            crawl, now = tx.crawl, tx.now
            fetchers = len(rounds.alive(tx, crawl.fetchers)) if store.shared else None
            silent = silent_hosts.read(tx)
        if not crawl.round:
            return None
        hosts, backing_off, broken = [], [], list[dict[str, str]]()
        down = []
        for host in _hosts(store):
            if any((totals := _totals(host.counts)).values()):
                hosts.append({"host": host.name, **totals})
            if outages.is_down(host):
                down.append(host)
            if host.backoff_reason and host.ready_at > now:
                backing_off.append(
                    {"host": host.name, "seconds": round(host.ready_at - now, 1), "cause": host.backoff_reason}
                )
            if host.counts.get("not-found") and len(broken) < _MAX_BROKEN_LINKS:
                broken += _broken_links(store, host, _MAX_BROKEN_LINKS - len(broken))
        with _read_transaction(store) as tx:
            described = outages.describe(tx, down)
    return _totals(crawl.counts) | {
        "finished": crawl.finished,
        "fetchers": fetchers,
        "failures": crawl.failures if crawl.finished else [],
        "outages": described,
        "silent_hosts": [{"host": host, "seconds": round(seconds, 1)} for host, seconds in silent.items()],
        "held": crawl.held_back,
        "reasons": {reason: count for reason, count in crawl.counts.items() if reason not in _NOT_OUTCOMES},
        "unrecorded_links": crawl.has_unrecorded_links,
        "hosts": hosts,
        "backing_off": backing_off,
        "broken_links": broken,
        "last_activity": crawl.active_at,
    }


def explain_url(workspace: Workspace, settings: FetcherSettings, url: str) -> Explanation | None:
    """Returns the URL's last outcome or why it is still queued, or None if the frontier does not know it."""
    with _open_existing(workspace, settings) as store:
        if store is None:
            return None
        with _read_transaction(store) as tx:
            entry = tx.get(Entry, entry_key(url)) or tx.get(Entry, entry_key(url, sitemap=True))
    if entry is None:
        return None
    last = entry.latest
    tried_at = last.tried_at if last else None
    if last and entry.state in (State.DONE, State.DECIDED):
        return Explanation(last.reason, last.detail, entry.via, tried_at, last.version)
    return Explanation("queued", _why_queued(entry), entry.via, tried_at, entry.version)


def read_note(workspace: Workspace, settings: FetcherSettings, name: str, kind: type[T]) -> T | None:
    """Returns a value that the task remembers, or None."""
    return inspect_frontier(workspace, settings, lambda tx: notes.load(tx, name, kind))


def inspect_frontier(workspace: Workspace, settings: FetcherSettings, read: Callable[[Transaction], T]) -> T | None:
    """Returns what `read` finds in the frontier, or None if there is none."""
    with _open_existing(workspace, settings) as store:
        if store is None:
            return None
        with _read_transaction(store) as tx:
            return read(tx)


@contextmanager
def open_scratch(workspace: Workspace, settings: FetcherSettings) -> Iterator[ScratchStore]:
    """Gives a view of the frontier, or of an empty one, whose changes stay in memory."""
    with (
        _open_existing(workspace, settings) as store,
        closing(SqliteStore(None)) as empty,
        (store or empty).transaction(write=False) as store_tx,
    ):
        yield ScratchStore(store_tx)


def find_referrers(
    workspace: Workspace, settings: FetcherSettings, urls: Collection[str], max_each: int
) -> FoundReferrers:
    """Returns the pages and sitemaps that link to each URL now, whether or not they are indexed.

    It searches about `MAX_SEARCHED_PAGES` at most, and begins with the URLs' own hosts.
    """
    search, is_complete = ReferrerSearch(urls, max_each), True
    with _open_existing(workspace, settings) as store:
        for _ in search.passes():
            if store is not None:
                is_complete &= _search_pages(store, search, {host_of(url) for url in urls if is_web_url(url)})
    return FoundReferrers({url: search.holders(url) for url in urls}, is_complete)


def _search_pages(store: Store, search: ReferrerSearch, first_hosts: set[str]) -> bool:
    """Makes one pass of the search. Returns False if the limit cut it short."""
    searched = 0
    for queue in _queues_to_search(store, first_hosts):
        above = -math.inf
        while True:
            with _read_transaction(store) as tx:
                entries = tx.scan(Entry, queue, _BATCH_SIZE, above)
                if entries and searched >= MAX_SEARCHED_PAGES:
                    return False
                search.add(tx, entries)
            searched += len(entries)
            if len(entries) < _BATCH_SIZE:
                break
            above = entries[-1].position()[1]
    return True


def _queues_to_search(store: Store, first_hosts: set[str]) -> Iterator[str]:
    """Yields the queues with fetched pages. Last come those in which pages wait during a refresh, among new URLs."""
    hosts = chain(
        (host for host in _hosts(store) if host.name in first_hosts),
        (host for host in _hosts(store) if host.name not in first_hosts),
    )
    waiting = [TIMERS]
    for host in hosts:
        if not host.counts.keys() <= _UNFETCHED:
            yield from queues_with_links(host)
        if host.copies > host.counts.get("indexed", 0):
            waiting += [host_queue(kind, host.name) for kind in ("held", "queued") if kind in host.counts]
    yield from waiting


def reset_frontier(workspace: Workspace, settings: FetcherSettings) -> bool:
    """Forgets the crawl's progress, even if it is damaged. Returns whether there was any."""
    if settings.frontier == "sqlite":
        return _delete_file(workspace, settings)
    with _open_existing(workspace, settings) as store:
        if store is None:
            return False
        has_progress = True
        with suppress(DamagedFrontierError):
            with _read_transaction(store) as tx:
                crawl = tx.crawl
            if _others_alive(store, crawl.fetchers):
                raise CrawlbusError(f"Fetchers are working on task '{workspace.task}'. Stop them all, and try again.")
            has_progress = crawl.round > 0
        store.clear()
    return has_progress


def _delete_file(workspace: Workspace, settings: FetcherSettings) -> bool:
    """Deletes a local frontier, since deleting its rows would leave damage in place and need free space."""
    workspace.check_format()
    if not (path := sqlite_path(workspace)).exists():
        return False
    with workspace.lock("frontier"):
        has_progress = True
        with suppress(DamagedFrontierError):
            has_progress = bool(inspect_frontier(workspace, settings, lambda tx: tx.crawl.round))
        for suffix in ("", "-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        sync_path(workspace.folder)
    return has_progress


def _others_alive(store: Store, seen: dict[str, float]) -> bool:
    """Waits for another fetcher's heartbeat, or for the claims of killed fetchers to expire."""
    while True:
        with _read_transaction(store) as tx:
            if (answer := rounds.others_alive(tx, seen)) is not None:
                return answer
        time.sleep(_POLL_INTERVAL)


def _why_queued(entry: Entry) -> str:
    if entry.state is State.HELD:
        return "it has changed or gone, and the removal guard holds that until the crawl ends"
    if entry.attempts:
        return f"it is to be tried again, after {entry.attempts} failed"
    return "it is being fetched" if entry.state is State.LEASED else "it is waiting its turn"


def _totals(counts: dict[str, int]) -> dict[str, int]:
    uncounted = _NOT_OUTCOMES | REFUSALS | {"failed"}
    return {
        "queued": sum(counts.get(category, 0) for category in ("queued", "waiting", "leased", "held")),
        "done": sum(count for category, count in counts.items() if category not in uncounted),
        "failed": counts.get("failed", 0),
    }


def _broken_links(store: Store, host: Host, limit: int) -> list[dict[str, str]]:
    with _read_transaction(store) as tx:
        entries = tx.scan(Entry, host_queue("not-found", host.name), limit)
    return [{"url": e.url, "via": e.via, "detail": e.outcome.detail} for e in entries if e.via and e.outcome]


def _hosts(store: Store) -> Iterator[Host]:
    above = -math.inf
    while True:
        with _read_transaction(store) as tx:
            found = rounds.next_hosts(tx, above)
        if found is None:
            return
        above, hosts = found
        yield from hosts


@contextmanager
def _read_transaction(store: Store) -> Iterator[Transaction]:
    with store.transaction(write=False) as store_tx:
        yield Transaction(store_tx)


@contextmanager
def _open_existing(workspace: Workspace, settings: FetcherSettings) -> Iterator[Store | None]:
    workspace.check_format()
    if settings.frontier == "memory" or (settings.frontier == "sqlite" and not sqlite_path(workspace).exists()):
        yield None
        return
    try:
        with closing(open_store(workspace, settings)) as store:
            yield store
    except StoreUnavailableError as error:
        raise CrawlbusError(str(error)) from None
