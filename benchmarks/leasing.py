"""What it costs to take a URL through a SQLite frontier of a given size."""

import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crawlbus_fetcher.frontier import leases, results, rounds
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from crawlbus_fetcher.frontier.enqueue import Candidate, add_candidates
from crawlbus_fetcher.frontier.models import FrontierConfig, Outcome
from crawlbus_fetcher.frontier.transaction import Transaction

_LEASES_PER_BATCH = 64
_LEASES = 6400
_BATCH_SIZE = 20_000


def microseconds_per_lease(file: Path, urls: int, hosts: int) -> tuple[float, float]:
    """For leasing alone, and with freeing the URL's host and recording its outcome."""
    config, numbers = FrontierConfig(), random.Random(0).sample(range(urls), urls)
    with closing(SqliteStore(file)) as store:
        for start in range(0, urls, _BATCH_SIZE):
            some = numbers[start : start + _BATCH_SIZE]
            with _transaction(store) as tx:
                rounds.begin(tx, config)
                add_candidates(
                    tx, config, [Candidate(f"http://host{n % hosts}.invalid/docs/page{n}.html", 1) for n in some]
                )
        leased, in_leasing, started = 0, 0.0, time.perf_counter()
        while leased < _LEASES:
            asked = time.perf_counter()
            with _transaction(store) as tx:
                entries = leases.lease(tx, config, _LEASES_PER_BATCH, 0).to_fetch
            in_leasing += time.perf_counter() - asked
            with _transaction(store) as tx:
                for lease in entries:
                    leases.release(tx, lease, leases.HostDelay(0, False))
                    results.record(tx, config, lease, results.Result(Outcome("indexed")))
            leased += len(entries)
        return in_leasing / leased * 1e6, (time.perf_counter() - started) / leased * 1e6


@contextmanager
def _transaction(store: SqliteStore) -> Iterator[Transaction]:
    with store.transaction() as transaction:
        yield (tx := Transaction(transaction))
        tx.commit()
