"""Measures the text and the links in any range of a page.

Most pages ask only about a few short ranges, which are counted directly. Running totals answer the rest, so that the
work stays linear.
"""

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat
from operator import attrgetter

from crawlbus_fetcher.parsers.html.ranges import Range, contains_any, outer_ranges
from crawlbus_fetcher.parsers.html.scanner import Span
from crawlbus_fetcher.parsers.text import BREAK

MIN_PROSE_LENGTH = 80  # outside links, in one block: more than any label has
_MAX_DIRECT_CHUNKS = 1000  # for one page
_WHITESPACE = BREAK + " \n\t\r\xa0"
_start_of = attrgetter("start")


class TextStats:
    """Counts the characters and links between two chunk positions."""

    def __init__(self, chunks: list[str], links: list[Span]) -> None:
        self._chunks = chunks
        self._links = links
        self._direct_budget = _MAX_DIRECT_CHUNKS
        self._unlinked_cache: dict[Range, int] = {}

    def link_count(self, start: int, end: int) -> int:
        return bisect_left(self._links, end, key=_start_of) - bisect_left(self._links, start, key=_start_of)

    def unlinked_length(self, start: int, end: int) -> int:
        """Count the characters outside links."""
        if (start, end) not in self._unlinked_cache:
            self._unlinked_cache[start, end] = self._count_unlinked(start, end)
        return self._unlinked_cache[start, end]

    def _count_unlinked(self, start: int, end: int) -> int:
        self._direct_budget -= end - start + 1
        if self._direct_budget < 0:
            return self._unlinked_before[end] - self._unlinked_before[start]
        first, last = (bisect_left(self._links, edge, key=_start_of) for edge in (start, end))
        return sum(_zero_links(self._links[first:last], _lengths(self._chunks[start:end]), start))

    def unlinked_length_elsewhere(self, start: int, end: int) -> int:
        return self._unlinked_before[-1] - self.unlinked_length(start, end)

    def length(self, start: int, end: int) -> int:
        return self._total_before[end] - self._total_before[start]

    def is_mostly_links(self, start: int, end: int) -> bool:
        return self.length(start, end) > 2 * self.unlinked_length(start, end)

    def has_prose(self, start: int, end: int) -> bool:
        """Tell whether the range has a block with at least `MIN_PROSE_LENGTH` characters outside links."""
        return self.unlinked_length(start, end) >= MIN_PROSE_LENGTH and contains_any(start - 1, end, self.prose)

    @cached_property
    def blocks(self) -> list[Range]:
        breaks = compress(range(len(self._chunks)), map(BREAK.__eq__, self._chunks))
        return list(pairwise([0, *breaks, len(self._chunks)]))

    @cached_property
    def prose(self) -> list[Range]:
        before = self._unlinked_before
        return [(start, end) for start, end in self.blocks if before[end] - before[start] >= MIN_PROSE_LENGTH]

    @cached_property
    def _lengths(self) -> list[int]:
        return _lengths(self._chunks)

    @cached_property
    def _total_before(self) -> list[int]:
        return list(accumulate(self._lengths, initial=0))

    @cached_property
    def _unlinked_before(self) -> list[int]:
        return list(accumulate(_zero_links(self._links, self._lengths.copy(), 0), initial=0))


def _lengths(chunks: list[str]) -> list[int]:
    return list(map(len, map(str.strip, chunks, repeat(_WHITESPACE))))


def _zero_links(links: list[Span], lengths: list[int], offset: int) -> list[int]:
    for start, end in outer_ranges(links):
        lengths[start - offset : end - offset] = [0] * (end - start)
    return lengths
