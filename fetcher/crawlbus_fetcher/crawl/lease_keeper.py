"""Keeps a fetcher's leases alive, even while something such as a slow filter blocks its event loop."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from crawlbus_fetcher.frontier import leases, rounds
from crawlbus_fetcher.frontier.backends.base import StoreUnavailableError
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.errors import CrawlbusError

_RENEWALS_PER_LEASE = 4
_MAX_LEASE_SECONDS = 600


class LeaseKeeper:
    """Renews the leases that this fetcher holds, from the event loop or else from a thread."""

    def __init__(self, frontier: Frontier, config: FrontierConfig, held: Callable[[], list[Entry]]) -> None:
        self.config = config  # with the length that this fetcher's leases need
        self._frontier, self._held = frontier, held
        self.interval = config.lease_seconds / _RENEWALS_PER_LEASE
        self._renewed_at = time.monotonic()

    async def renew(self) -> None:
        if held := self._held():
            await self._frontier.apply(leases.renew, self.config, held)
        self._renewed_at = time.monotonic()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Runs a thread that steps in whenever a renewal is overdue, if another fetcher could take the leases."""
        stop = threading.Event()
        if self._frontier.shared:
            threading.Thread(target=self._watch, args=(stop,), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _watch(self, stop: threading.Event) -> None:
        while True:
            asleep_at = time.monotonic()
            if stop.wait(self.interval):
                return
            if time.monotonic() - asleep_at > self.config.lease_seconds / 2:
                # A call into C can block this thread too. With longer leases, such a page is finished in the end.
                self.config = replace(self.config, lease_seconds=min(2 * self.config.lease_seconds, _MAX_LEASE_SECONDS))
            if time.monotonic() - self._renewed_at > 1.5 * self.interval and (held := self._held()):
                # The event loop reports trouble with the store, when it runs again.
                with (
                    suppress(StoreUnavailableError, CrawlbusError),
                    closing(self._frontier.connect()) as store,
                    store.transaction() as store_tx,
                ):
                    tx = Transaction(store_tx)
                    leases.renew(tx, self.config, held)
                    if self.config.fetcher in tx.crawl.fetchers:
                        rounds.heartbeat(tx, self.config)
                    tx.commit()
