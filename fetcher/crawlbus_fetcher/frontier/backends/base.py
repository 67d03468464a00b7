"""Defines a back end's interface: values by key, each in at most one sorted queue, changed in transactions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError


class Write(NamedTuple):
    key: str
    value: bytes
    queue: str | None
    rank: float
    former_queue: str | None


class StoreTransaction(Protocol):
    @property
    def now(self) -> float:
        """Returns the Unix time at the start, by the clock that all users of the store share."""

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Returns the values of those keys that exist."""

    def scan(self, queue: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        """Returns the keys and values with `above < rank <= up_to`, lowest rank first."""

    def read_ahead(self, limits: dict[str, int]) -> None:
        """Hints that this many values will be scanned from the start of each of these queues."""

    def commit(self, writes: Sequence[Write]) -> None:
        """Applies all the writes or none. It is called at most once, and last."""


class DamagedFrontierError(CrawlbusError):
    """Raised for a frontier that cannot be read."""

    @classmethod
    def about(cls, what: object, cause: object) -> "DamagedFrontierError":
        return cls(f"{what} is damaged: {cause}. Run {advise('reset')} and crawl the seeds again; the index stays.")


class StoreUnavailableError(Exception):
    """Signals a temporary fault. Retry the transaction, unless `commit` raised this and it `was_committed`."""


class LockLostError(StoreUnavailableError):
    """Signals that the transaction's lock expired and another took it. Nothing was changed."""


class DataLossError(StoreUnavailableError):
    """Signals that the store has lost commits that this client saw. It is raised once, before a transaction."""


class Store(Protocol):
    shared: bool  # other fetchers may use it too, and its calls wait for a network

    def transaction(
        self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()
    ) -> AbstractContextManager[StoreTransaction]:
        """Opens a transaction. Writers exclude each other, and only a `durable` commit surely survives a power cut.

        `expected` is a hint of keys that will be read.
        """

    def clear(self) -> None: ...

    def close(self) -> None: ...


class SharedStore(Store, Protocol):
    def check(self) -> list[str]:
        """Connects, checks the format, and returns warnings for the user."""

    def was_committed(self) -> bool:
        """Tells whether the last commit, which failed, took effect all the same. If not, it never will."""
