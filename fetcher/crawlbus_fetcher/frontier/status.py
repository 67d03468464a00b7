"""Answers for `status`, `why` and `reset`. Reading takes no lock, so it works while a crawl runs."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.backends.base import Store, StoreUnavailableError
from crawlbus_fetcher.frontier.frontier import file_of, open_store
from crawlbus_fetcher.frontier.models import REFUSALS, Entry, Host, State, entry_key, lane
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

_MOST_BROKEN_LINKS = 1000
_POLL_SECONDS = 0.25
_NOT_OUTCOMES = {state.name.lower() for state in State} | {"sitemap"}


@dataclass(frozen=True)
class Explanation:
    reason: str
    detail: str
    via: str | None
    tried_at: float | None
    version: int


def frontier_status(workspace: Workspace, settings: FetcherSettings) -> dict[str, Any] | None:
    with _existing(workspace, settings) as store:
        if store is None:
            return None
        with _reading(store) as ledger:
            crawl, now = ledger.crawl, ledger.now
            fetchers = len(rounds.alive(ledger, crawl.fetchers)) if store.shared else None
        if not crawl.round:
            return None
        hosts, backing_off, broken = [], [], list[dict[str, str]]()
        for host in _hosts(store):
            if any((totals := _totals(host.counts)).values()):
                hosts.append({"host": host.name, **totals})
            if host.trouble and host.ready_at > now:
                backing_off.append({"host": host.name, "seconds": round(host.ready_at - now, 1), "cause": host.trouble})
            if host.counts.get("not-found") and len(broken) < _MOST_BROKEN_LINKS:
                broken += _broken_links(store, host, _MOST_BROKEN_LINKS - len(broken))
    return _totals(crawl.counts) | {
        "finished": crawl.finished,
        "fetchers": fetchers,
        "held": crawl.held_back,
        "reasons": {reason: count for reason, count in crawl.counts.items() if reason not in _NOT_OUTCOMES},
        "hosts": hosts,
        "backing_off": backing_off,
        "broken_links": broken,
        "last_activity": crawl.active_at,
    }


def explain_url(workspace: Workspace, settings: FetcherSettings, url: str) -> Explanation | None:
    with _existing(workspace, settings) as store:
        if store is None:
            return None
        with _reading(store) as ledger:
            entry = ledger.get(Entry, entry_key(url)) or ledger.get(Entry, entry_key(url, sitemap=True))
    if entry is None:
        return None
    last = entry.latest
    tried_at = last.tried_at if last else None
    if last and entry.state in (State.DONE, State.DECIDED):
        return Explanation(last.reason, last.detail, entry.via, tried_at, last.version)
    return Explanation("queued", _why_queued(entry), entry.via, tried_at, entry.version)


def reset_frontier(workspace: Workspace, settings: FetcherSettings) -> bool:
    """Forgets the crawl's progress. Returns whether there was any."""
    with _existing(workspace, settings) as store:
        if store is None:
            return False
        with nullcontext() if store.shared else workspace.lock("frontier"):
            with _reading(store) as ledger:
                crawl = ledger.crawl
            if _others_live(store, crawl.fetchers):
                raise CrawlbusError(f"Fetchers are working on task '{workspace.task}'. Stop them all, and try again.")
            store.clear()
    return crawl.round > 0


def _others_live(store: Store, seen: dict[str, float]) -> bool:
    """Waits for a sign of life, or for the claims of killed fetchers to lapse."""
    while True:
        with _reading(store) as ledger:
            if (answer := rounds.others_live(ledger, seen)) is not None:
                return answer
        time.sleep(_POLL_SECONDS)


def _why_queued(entry: Entry) -> str:
    if entry.state is State.HELD:
        return "it has changed or gone, and the brake holds that until the crawl ends"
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
    with _reading(store) as ledger:
        entries = ledger.scan(Entry, lane("not-found", host.name), limit)
    return [{"url": e.url, "via": e.via, "detail": e.outcome.detail} for e in entries if e.via and e.outcome]


def _hosts(store: Store) -> Iterator[Host]:
    above = -math.inf
    while True:
        with _reading(store) as ledger:
            found = rounds.some_hosts(ledger, above)
        if found is None:
            return
        above, hosts = found
        yield from hosts


@contextmanager
def _reading(store: Store) -> Iterator[Ledger]:
    with store.transaction(write=False) as transaction:
        yield Ledger(transaction)


@contextmanager
def _existing(workspace: Workspace, settings: FetcherSettings) -> Iterator[Store | None]:
    workspace.check_format()
    if settings.frontier == "memory" or (settings.frontier == "sqlite" and not file_of(workspace).exists()):
        yield None
        return
    try:
        with closing(open_store(workspace, settings)) as store:
            yield store
    except StoreUnavailableError as error:
        raise CrawlbusError(str(error)) from None
