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

    def commit(self, writes: Sequence[Write]) -> None:
        """Applies all the writes or none. It is called at most once, and last."""


class StoreUnavailableError(Exception):
    """A passing fault. The transaction changed nothing, and can be tried again."""


class Store(Protocol):
    shared: bool  # other fetchers may use it too, and its calls wait for a network

    def transaction(self, *, write: bool = True, durable: bool = False) -> AbstractContextManager[Transaction]:
        """Writers exclude each other. Only a `durable` commit is sure to outlast a power cut."""

    def clear(self) -> None: ...

    def close(self) -> None: ...
