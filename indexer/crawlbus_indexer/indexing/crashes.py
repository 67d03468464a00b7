"""Narrows the index worker's crashes down to the page that causes them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from crawlbus_indexer.catalog.catalog import StoredPage

_PARTS = 8
_MAX_CRASHES_ALONE = 3  # a worker may also be killed for reasons of no page's making


class CrashHistory(msgspec.Struct):
    """Records which pages earlier workers died on. It names them by stamp, so that a changed page starts afresh."""

    shared: dict[int, int] = {}  # crashes in a commit with other pages
    alone: dict[int, int] = {}

    def record(self, stamps: Sequence[int]) -> None:
        counts = self.alone if len(stamps) == 1 else self.shared
        for stamp in set(stamps):
            counts[stamp] = counts.get(stamp, 0) + 1

    def is_culprit(self, stamp: int) -> bool:
        return self.alone.get(stamp, 0) >= _MAX_CRASHES_ALONE

    def split(self, pages: Sequence[StoredPage]) -> Iterator[list[StoredPage]]:
        """Splits a batch into commits, which are smaller the more crashes their pages were part of."""
        by_crashes: dict[int, list[StoredPage]] = {}
        for page in pages:
            by_crashes.setdefault(self.shared.get(page.stamp, 0), []).append(page)
        # The likeliest culprits go first, so that another crash undoes the least work.
        for crashes, group in sorted(by_crashes.items(), reverse=True):
            size = len(group)
            if crashes:
                size = math.ceil(size / _PARTS)
                group.sort(key=lambda page: -len(page.content))
            yield from (group[start : start + size] for start in range(0, len(group), size))


@dataclass
class CrashWatch:
    """Connects an updater to the process that outlives its crashes. By default there is none."""

    history: CrashHistory = field(default_factory=CrashHistory)
    on_commit: Callable[[list[int]], None] = lambda stamps: None  # before each commit, and with none after the last
    on_left_out: Callable[[str], None] = lambda url: None

    def exclude_culprits(self, pages: Sequence[StoredPage]) -> tuple[list[StoredPage], list[int]]:
        """Returns the pages to index, and the keys of those to leave out, which it reports."""
        culprits = {page.key: page.url for page in pages if self.history.is_culprit(page.stamp)}
        for url in culprits.values():
            self.on_left_out(url)
        return [page for page in pages if page.key not in culprits], list(culprits)
