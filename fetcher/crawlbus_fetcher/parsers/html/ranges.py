"""Ranges of a scan's pieces. A list of them is in order, and none overlaps another."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TypeAlias

from crawlbus_fetcher.parsers.html.scanner import Span
from crawlbus_fetcher.parsers.text import BREAK

Range: TypeAlias = tuple[int, int]

_PIECES_AT_ONCE = 50


def covered_by(spans: Iterable[Span]) -> list[Range]:
    """The ranges of spans that come in document order, less those that lie inside others."""
    ranges: list[Range] = []
    reached = 0
    for span in spans:
        if span.start >= reached:
            reached = span.end
            ranges.append((span.start, reached))
    return ranges


def gaps(ranges: list[Range], size: int) -> list[Range]:
    edges = [0, *(edge for pair in ranges for edge in pair), size]
    return list(zip(edges[::2], edges[1::2], strict=True))


def holds(start: int, end: int, ranges: list[Range]) -> bool:
    """Whether any of the ranges lies between start and end."""
    index = bisect_left(ranges, (start, 0))
    return index < len(ranges) and ranges[index][1] <= end


def lies_in(span: Span, ranges: list[Range]) -> bool:
    index = bisect_left(ranges, (span.start + 1, 0)) - 1
    return index >= 0 and span.end <= ranges[index][1]


def without(pieces: list[str], ranges: Iterable[Range]) -> list[str]:
    """With those ranges blanked, so that positions still hold. It is a copy unless there are none."""
    kept = pieces
    for start, end in ranges:
        if kept is pieces:
            kept = pieces.copy()
        kept[start:end] = [BREAK] * (end - start)
    return kept


def has_text(pieces: list[str], start: int = 0, end: int | None = None) -> bool:
    end = len(pieces) if end is None else end
    while start < end:
        if "".join(pieces[start : min(start + _PIECES_AT_ONCE, end)]).replace(BREAK, " ").strip():
            return True
        start += _PIECES_AT_ONCE
    return False
