"""Divides a page's content at its headings and defined terms, and finds the anchor that leads to each."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from urllib.parse import unquote

from crawlbus_fetcher.parsers.html.ranges import has_text
from crawlbus_fetcher.parsers.html.scanner import HEADING_LEVELS, Scan, Span
from crawlbus_fetcher.parsers.text import clean_line
from crawlbus_shared.items import Section

_MAX_TITLE_CHUNKS = 200  # looked at for one title, so that unclosed headings do not make the work quadratic
_MAX_ANCHORS = 5
_MAX_ANCHOR_LENGTH = 500
_GENERATED_ID = re.compile(r"(?:id[mp]?|index)[-\d.]+")  # these change whenever a manual is built again
_start_of = attrgetter("start")


def split_sections(scan: Scan, chunks: list[str]) -> Iterator[tuple[Section | None, str]]:
    """Yield each part's raw text, with the section that it opens."""
    section, start = None, 0
    limits = [heading.start for heading in scan.headings[1:]] + [len(chunks)]  # for a heading that was not closed
    for heading, limit in zip(scan.headings, limits, strict=False):
        end = min(heading.end, limit, heading.start + _MAX_TITLE_CHUNKS)
        title = "".join(chunks[heading.start : end])
        if heading.tag == "dt" and title.rstrip().endswith(":") and "id" not in heading.attributes:
            continue  # a label such as "Returns:" defines nothing
        if following := _section(clean_line(title), heading, end, scan, chunks):
            yield section, "".join(chunks[start : heading.start])
            section, start = following, heading.start
    yield section, "".join(chunks[start:])


def _section(title: str, heading: Span, end: int, scan: Scan, chunks: list[str]) -> Section | None:
    if not title:
        return None
    level = HEADING_LEVELS[heading.tag]
    anchor = heading.attributes.get("id") or _find_anchor(heading.start, end, scan)
    if not level and not anchor and _is_toc_entry(title, heading.start, end, scan, chunks):
        return None
    return Section(title, anchor if len(anchor) <= _MAX_ANCHOR_LENGTH else "", level=level)


def _find_anchor(start: int, end: int, scan: Scan) -> str:
    """Find an anchor inside a heading or right before it, and prefer the one that its permalink uses."""
    first = bisect_left(scan.anchors, (start,))
    names = [name for position, name in scan.anchors[first : first + _MAX_ANCHORS] if position <= end]
    for position, name in reversed(scan.anchors[max(0, first - _MAX_ANCHORS) : first]):
        if start - position > _MAX_TITLE_CHUNKS or has_text(scan.chunks, position, start):
            break
        names.append(name)
    if len(names) > 1:
        targets = {unquote(link.attributes["href"].partition("#")[2]) for link in _links(start, end, scan)}
        names.sort(key=lambda name: (name not in targets, bool(_GENERATED_ID.fullmatch(name))))
    return next(filter(None, names), "")


def _is_toc_entry(title: str, start: int, end: int, scan: Scan, chunks: list[str]) -> bool:
    """Tell whether a term is only a link, as in a table of contents."""
    return any(
        clean_line("".join(chunks[link.start : min(link.end, end)])) == title for link in _links(start, end, scan)
    )


def _links(start: int, end: int, scan: Scan) -> list[Span]:
    first = bisect_left(scan.links, start, key=_start_of)
    return [link for link in scan.links[first : first + _MAX_ANCHORS] if link.start <= end]
