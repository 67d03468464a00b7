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

_MOST_PIECES = 200  # looked at for one title, so that unclosed headings do not make the work quadratic
_MOST_ANCHORS = 5
_LONGEST_ANCHOR = 500
_GENERATED_ID = re.compile(r"(?:id[mp]?|index)[-\d.]+")  # these change whenever a manual is built again
_start_of = attrgetter("start")


def divide(scan: Scan, pieces: list[str]) -> Iterator[tuple[Section | None, str]]:
    """Each part's raw text, with the section that it opens."""
    section, start = None, 0
    limits = [heading.start for heading in scan.headings[1:]] + [len(pieces)]  # for a heading that was not closed
    for heading, limit in zip(scan.headings, limits, strict=False):
        end = min(heading.end, limit, heading.start + _MOST_PIECES)
        title = "".join(pieces[heading.start : end])
        if heading.tag == "dt" and title.rstrip().endswith(":") and "id" not in heading.attributes:
            continue  # a label such as "Returns:" defines nothing
        if following := _section(clean_line(title), heading, end, scan, pieces):
            yield section, "".join(pieces[start : heading.start])
            section, start = following, heading.start
    yield section, "".join(pieces[start:])


def _section(title: str, heading: Span, end: int, scan: Scan, pieces: list[str]) -> Section | None:
    if not title:
        return None
    level = HEADING_LEVELS[heading.tag]
    anchor = heading.attributes.get("id") or _own_anchor(heading.start, end, scan)
    if not level and not anchor:
        if _is_contents_entry(title, heading.start, end, scan, pieces):
            return None
        index = bisect_left(scan.anchors, (heading.start,))
        anchor = scan.anchors[index - 1][1] if index else ""
    return Section(title, anchor if len(anchor) <= _LONGEST_ANCHOR else "", level=level)


def _own_anchor(start: int, end: int, scan: Scan) -> str:
    """An anchor inside a heading, or before it with no text in between. Its permalink tells which is meant for use."""
    first = bisect_left(scan.anchors, (start,))
    names = [name for position, name in scan.anchors[first : first + _MOST_ANCHORS] if position <= end]
    for position, name in reversed(scan.anchors[max(0, first - _MOST_ANCHORS) : first]):
        if start - position > _MOST_PIECES or has_text(scan.pieces, position, start):
            break
        names.append(name)
    if len(names) > 1:
        targets = {unquote(link.attributes["href"].partition("#")[2]) for link in _links(start, end, scan)}
        names.sort(key=lambda name: (name not in targets, bool(_GENERATED_ID.fullmatch(name))))
    return next(filter(None, names), "")


def _is_contents_entry(title: str, start: int, end: int, scan: Scan, pieces: list[str]) -> bool:
    """A term that is nothing but a link is defined elsewhere."""
    return any(
        clean_line("".join(pieces[link.start : min(link.end, end)])) == title for link in _links(start, end, scan)
    )


def _links(start: int, end: int, scan: Scan) -> list[Span]:
    first = bisect_left(scan.links, start, key=_start_of)
    return [link for link in scan.links[first : first + _MOST_ANCHORS] if link.start <= end]
