"""What a back end must offer: values by key, each in at most one sorted lane, changed in transactions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol


class Write(NamedTuple):
    key: str
    value: bytes
    lane: str | None
    rank: float
    former_lane: str | None


class Transaction(Protocol):
    @property
    def now(self) -> float:
        """Unix time at the start, by the clock that all users of the store share."""

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The values of those keys that exist."""

    def scan(self, lane: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        """Keys and values with `above < rank <= up_to`, lowest rank first."""

    def read_ahead(self, limits: dict[str, int]) -> None:
        """A hint that so many values will be scanned from the start of each of these lanes."""

    def commit(self, writes: Sequence[Write]) -> None:
        """Applies all the writes or none. It is called at most once, and last."""


class StoreUnavailableError(Exception):
    """A passing fault. The transaction can be tried again, unless `commit` raised this and it `has_landed`."""


class OvertakenError(StoreUnavailableError):
    """The transaction was silent for so long that another went ahead. It changed nothing."""


class RewoundError(StoreUnavailableError):
    """The store has lost commits that this client saw. It is raised once, before a transaction begins."""


class Store(Protocol):
    shared: bool  # other fetchers may use it too, and its calls wait for a network

    def transaction(
        self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()
    ) -> AbstractContextManager[Transaction]:
        """Writers exclude each other. Only a `durable` commit is sure to outlast a power cut.

        `expected` is a hint of keys that will be read.
        """

    def clear(self) -> None: ...

    def close(self) -> None: ...


class SharedStore(Store, Protocol):
    def check(self) -> list[str]:
        """Connects, checks the format, and returns warnings for the user."""

    def has_landed(self) -> bool:
        """Whether the last commit, which failed, took effect all the same. If not, it never will."""
