"""What it costs to take a URL through a SQLite frontier of a given size."""

import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crawlbus_fetcher.frontier import leases as leasing
from crawlbus_fetcher.frontier import results, rounds
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from crawlbus_fetcher.frontier.enqueue import Offer, admit
from crawlbus_fetcher.frontier.models import Outcome, Policy
from crawlbus_fetcher.frontier.transaction import Ledger

_AT_ONCE = 64
_LEASES = 6400
_OFFERS_AT_ONCE = 20_000


def microseconds_per_lease(file: Path, urls: int, hosts: int) -> tuple[float, float]:
    """For leasing alone, and with freeing the URL's host and recording its outcome."""
    policy, numbers = Policy(), random.Random(0).sample(range(urls), urls)
    with closing(SqliteStore(file)) as store:
        for start in range(0, urls, _OFFERS_AT_ONCE):
            some = numbers[start : start + _OFFERS_AT_ONCE]
            with _ledger(store) as ledger:
                rounds.begin(ledger, policy)
                admit(ledger, policy, [Offer(f"http://host{n % hosts}.invalid/docs/page{n}.html", 1) for n in some])
        leased, in_leasing, started = 0, 0.0, time.perf_counter()
        while leased < _LEASES:
            asked = time.perf_counter()
            with _ledger(store) as ledger:
                leases = leasing.lease(ledger, policy, _AT_ONCE, 0).to_fetch
            in_leasing += time.perf_counter() - asked
            with _ledger(store) as ledger:
                for lease in leases:
                    leasing.release(ledger, lease, leasing.HostDelay(0, False))
                    results.record(ledger, policy, lease, results.Result(Outcome("indexed")))
            leased += len(leases)
        return in_leasing / leased * 1e6, (time.perf_counter() - started) / leased * 1e6


@contextmanager
def _ledger(store: SqliteStore) -> Iterator[Ledger]:
    with store.transaction() as transaction:
        yield (ledger := Ledger(transaction))
        ledger.commit()
