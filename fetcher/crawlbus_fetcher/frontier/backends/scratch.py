"""Lets a preview change a frontier in memory, while the stored one stays as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from crawlbus_fetcher.frontier.backends.base import StoreTransaction, Write


class ScratchStore:
    """Keeps its writes in memory, on top of one read transaction.

    A scan follows the stored queues, so scan before any change that moves a record or adds one to a queue.
    """

    shared = False

    def __init__(self, stored: StoreTransaction) -> None:
        self.now, self._stored = stored.now, stored
        self._written: dict[str, bytes] = {}

    @contextmanager
    def transaction(self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()) -> Iterator[Self]:
        yield self

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        return self._stored.get(keys) | {key: self._written[key] for key in keys if key in self._written}

    def scan(self, queue: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        return [(key, self._written.get(key, value)) for key, value in self._stored.scan(queue, above, up_to, limit)]

    def read_ahead(self, limits: dict[str, int]) -> None:
        pass

    def commit(self, writes: Sequence[Write]) -> None:
        self._written.update((write.key, write.value) for write in writes)

    def clear(self) -> None:
        self._written.clear()

    def close(self) -> None:
        pass
