"""How much text any range of a page holds.

Most pages ask only about a few short ranges, which are counted directly. Running totals answer the rest, so that the
work stays linear.
"""

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat
from operator import attrgetter

from crawlbus_fetcher.parsers.html.ranges import Range, covered_by, holds
from crawlbus_fetcher.parsers.html.scanner import Span
from crawlbus_fetcher.parsers.text import BREAK

PROSE_CHARACTERS = 80  # outside links, in one block: more than any label has
_MOST_COUNTED_DIRECTLY = 1000  # pieces, for one page
_BLANKS = BREAK + " \n\t\r\xa0"
_start_of = attrgetter("start")


class Amounts:
    def __init__(self, pieces: list[str], links: list[Span]) -> None:
        self._pieces = pieces
        self._links = links
        self._allowance = _MOST_COUNTED_DIRECTLY
        self._plain_in: dict[Range, int] = {}

    def links(self, start: int, end: int) -> int:
        return bisect_left(self._links, end, key=_start_of) - bisect_left(self._links, start, key=_start_of)

    def plain(self, start: int, end: int) -> int:
        """The characters outside links."""
        if (start, end) not in self._plain_in:
            self._plain_in[start, end] = self._count_plain(start, end)
        return self._plain_in[start, end]

    def _count_plain(self, start: int, end: int) -> int:
        self._allowance -= end - start + 1
        if self._allowance < 0:
            return self._plain_before[end] - self._plain_before[start]
        first, last = (bisect_left(self._links, edge, key=_start_of) for edge in (start, end))
        return sum(_outside(self._links[first:last], _lengths(self._pieces[start:end]), start))

    def plain_elsewhere(self, start: int, end: int) -> int:
        return self._plain_before[-1] - self.plain(start, end)

    def total(self, start: int, end: int) -> int:
        return self._total_before[end] - self._total_before[start]

    def is_mostly_links(self, start: int, end: int) -> bool:
        return self.total(start, end) > 2 * self.plain(start, end)

    def has_prose(self, start: int, end: int) -> bool:
        return self.plain(start, end) >= PROSE_CHARACTERS and holds(start - 1, end, self.prose)

    @cached_property
    def blocks(self) -> list[Range]:
        breaks = compress(range(len(self._pieces)), map(BREAK.__eq__, self._pieces))
        return list(pairwise([0, *breaks, len(self._pieces)]))

    @cached_property
    def prose(self) -> list[Range]:
        before = self._plain_before
        return [(start, end) for start, end in self.blocks if before[end] - before[start] >= PROSE_CHARACTERS]

    @cached_property
    def _lengths(self) -> list[int]:
        return _lengths(self._pieces)

    @cached_property
    def _total_before(self) -> list[int]:
        return list(accumulate(self._lengths, initial=0))

    @cached_property
    def _plain_before(self) -> list[int]:
        return list(accumulate(_outside(self._links, self._lengths.copy(), 0), initial=0))


def _lengths(pieces: list[str]) -> list[int]:
    return list(map(len, map(str.strip, pieces, repeat(_BLANKS))))


def _outside(links: list[Span], lengths: list[int], offset: int) -> list[int]:
    for start, end in covered_by(links):
        lengths[start - offset : end - offset] = [0] * (end - start)
    return lengths
