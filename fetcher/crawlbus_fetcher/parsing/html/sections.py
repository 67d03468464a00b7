"""Divides a page's content at its headings and defined terms, and finds the anchor that leads to each."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from urllib.parse import unquote

from crawlbus_fetcher.parsing.html.scanner import HEADING_LEVELS, Scan, Span
from crawlbus_fetcher.parsing.wording import BREAK, as_phrase
from crawlbus_shared.items import Section

_MOST_PIECES = 200  # looked at for one title, so that unclosed headings do not make the work quadratic
_LONGEST_ANCHOR = 500
_start_of = attrgetter("start")


def divide(scan: Scan, pieces: list[str]) -> Iterator[tuple[Section | None, str]]:
    """Each part's raw text, with the section that it opens."""
    section, start = None, 0
    for heading in scan.headings:
        if following := _section_of(heading, scan, pieces):
            yield section, "".join(pieces[start : heading.start])
            section, start = following, heading.start
    yield section, "".join(pieces[start:])


def _section_of(heading: Span, scan: Scan, pieces: list[str]) -> Section | None:
    end = min(heading.end, heading.start + _MOST_PIECES)
    title = as_phrase("".join(pieces[heading.start : end]))
    level = HEADING_LEVELS[heading.tag]
    if not title or (not level and title.endswith(":") and "id" not in heading.attributes):
        return None  # a label such as "Returns:" defines nothing
    first = bisect_left(scan.links, heading.start, key=_start_of)
    links = scan.links[first : bisect_left(scan.links, end, first, key=_start_of)]
    anchor = heading.attributes.get("id") or _permalink(links, pieces) or _anchor_at(heading.start, end, scan, pieces)
    if not level and not anchor:
        if links and title.startswith(as_phrase("".join(pieces[links[0].start : min(links[0].end, end)]))):
            return None  # an entry of a table of contents
        index = bisect_left(scan.anchors, (heading.start,))
        anchor = scan.anchors[index - 1][1] if index else ""
    return Section(title, anchor if len(anchor) <= _LONGEST_ANCHOR else "", level=level)


def _permalink(links: list[Span], pieces: list[str]) -> str:
    for link in links:
        href = link.attributes["href"]
        if href.startswith("#") and href != "#top" and not "".join(pieces[link.start : link.end][:9]).strip():
            return unquote(href[1:])
    return ""


def _anchor_at(start: int, end: int, scan: Scan, pieces: list[str]) -> str:
    """The first anchor inside a heading, or else the last before it with no text in between."""
    anchors = scan.anchors
    index = bisect_left(anchors, (start,))
    if index < len(anchors) and anchors[index][0] <= end:
        return anchors[index][1]
    if index and start - anchors[index - 1][0] < _MOST_PIECES:
        position, name = anchors[index - 1]
        if not "".join(pieces[position:start]).replace(BREAK, "").strip():
            return name
    return ""
