"""Adds seeds to a frontier from outside. It takes no lock: a crawl that is running finds them when it next looks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.admission import Offer, admit, enqueue
from crawlbus_fetcher.frontier.frontier import open_store
from crawlbus_fetcher.frontier.ledger import Ledger
from crawlbus_fetcher.frontier.policy import Policy
from crawlbus_fetcher.frontier.records import Entry, lane
from crawlbus_fetcher.frontier.store import Store, StoreUnavailableError
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.urls import path_of
from crawlbus_shared.workspace import Workspace

_AT_ONCE = 500  # the crawl waits for each transaction


def add_seeds(workspace: Workspace, settings: FetcherSettings, urls: Sequence[str]) -> None:
    """Like a fed URL, each is fetched even if it was before, and refreshes nothing else. The crawl filters them."""
    if settings.frontier == "memory":
        raise CrawlbusError("A frontier in memory cannot be reached from outside. Use sqlite, Redis or a broker.")
    # With no lease, a round that is begun here can be ended by any fetcher at once.
    policy = Policy(max_depth=settings.depth, depth_first=settings.order == "depth", lease_seconds=0)
    workspace.create()
    try:
        with closing(open_store(workspace, settings)) as store:
            for start in range(0, len(urls), _AT_ONCE):
                offers = [Offer(url, seed=True, gives_scope=True, again=True) for url in urls[start : start + _AT_ONCE]]
                with _writing(store, policy) as ledger:
                    directories = admit(ledger, policy, offers)
                for host in {directory.partition("/")[0] for directory in directories}:
                    _reconsider(store, policy, host, tuple(directories))
    except StoreUnavailableError as error:
        raise CrawlbusError(str(error)) from None


def _reconsider(store: Store, policy: Policy, host: str, directories: tuple[str, ...]) -> None:
    """Queues what was refused for lying outside the scope, which the new seeds have widened."""
    above = -math.inf
    while True:
        with _writing(store, policy) as ledger:
            entries = ledger.scan(Entry, lane("refused", host), _AT_ONCE, above)
            for entry in entries:
                was_outside = entry.outcome is not None and entry.outcome.reason == "scope"
                if was_outside and (host + path_of(entry.url)).startswith(directories):
                    enqueue(ledger, policy, entry)
        if len(entries) < _AT_ONCE:
            return
        above = entries[-1].serial


@contextmanager
def _writing(store: Store, policy: Policy) -> Iterator[Ledger]:
    with store.transaction(durable=True) as transaction:
        ledger = Ledger(transaction)
        if ledger.crawl.finished:  # an unfinished round keeps its keeper
            rounds.begin(ledger, policy, fed=True)
        yield ledger
        ledger.commit()
