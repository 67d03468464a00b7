"""Works with ranges of a scan's text chunks. Every list of ranges is sorted and has no overlaps."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TypeAlias

from crawlbus_fetcher.parsers.html.scanner import Span
from crawlbus_fetcher.parsers.text import BREAK

Range: TypeAlias = tuple[int, int]

_BATCH_SIZE = 50


def outer_ranges(spans: Iterable[Span]) -> list[Range]:
    """Return the ranges of spans in document order, without those that lie inside others."""
    ranges: list[Range] = []
    reached = 0
    for span in spans:
        if span.start >= reached:
            reached = span.end
            ranges.append((span.start, reached))
    return ranges


def gaps(ranges: list[Range], size: int) -> list[Range]:
    """Return the ranges before, between and after these."""
    edges = [0, *(edge for pair in ranges for edge in pair), size]
    return list(zip(edges[::2], edges[1::2], strict=True))


def contains_any(start: int, end: int, ranges: list[Range]) -> bool:
    """Tell whether any of the ranges lies between start and end."""
    index = bisect_left(ranges, (start, 0))
    return index < len(ranges) and ranges[index][1] <= end


def is_inside(span: Span, ranges: list[Range]) -> bool:
    """Tell whether the span lies within one of the ranges."""
    index = bisect_left(ranges, (span.start + 1, 0)) - 1
    return index >= 0 and span.end <= ranges[index][1]


def blank_out(chunks: list[str], ranges: Iterable[Range]) -> list[str]:
    """Replace the chunks in these ranges by breaks, in a copy, so that positions stay valid."""
    kept = chunks
    for start, end in ranges:
        if kept is chunks:
            kept = chunks.copy()
        kept[start:end] = [BREAK] * (end - start)
    return kept


def has_text(chunks: list[str], start: int = 0, end: int | None = None) -> bool:
    end = len(chunks) if end is None else end
    while start < end:
        if "".join(chunks[start : min(start + _BATCH_SIZE, end)]).replace(BREAK, " ").strip():
            return True
        start += _BATCH_SIZE
    return False
