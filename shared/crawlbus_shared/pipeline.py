"""The three kinds of component.

Any component or service may also have `async def open()` and `async def close()`. A constructor only checks its
settings: it touches no file and no network, so that a configuration can be checked without doing any work.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from crawlbus_shared.items import Item


@dataclass(frozen=True)
class Batch:
    items: Sequence[Item]


@dataclass(frozen=True)
class Drop:
    """A filter's refusal. `why` shows the sentence in `detail`."""

    detail: str
    reason: str = "filtered"


class Source(Protocol):
    """Yields batches. It may also have:

    - `async def acknowledge()`, called when the batch last read is durable in every storage;
    - `produces`, a tuple of the item types that it yields.
    """

    async def read(self) -> Batch | None:
        """The next batch, or None when there will be no more. A stop cancels the call."""


class Filter(Protocol):
    """Passes an item, changed or not, or drops it. The parameter's annotation says whether it takes links or pages."""

    def __call__(self, item: Any, /) -> Any: ...


class Storage(Protocol):
    """Keeps batches. It may also have:

    - `accepts`, a tuple of the item types that it wants (Page, Gone, Failed and End by default);
    - `wants_responses = True`, to get each response's headers and body in `report.response`;
    - `identity`, a string set by `open()` that changes when the storage starts afresh. A refresh sends every page
      again, and not only what changed, when it meets an identity that it does not know.
    """

    async def store(self, batch: Batch) -> None:
        """Returns only when the batch is durable. The same items may come again."""
