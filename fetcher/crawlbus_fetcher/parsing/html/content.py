"""Tells a page's own content from its menus and footers. In doubt it keeps text: a lost paragraph is the worse fault."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, compress

from crawlbus_fetcher.parsing.html.roles import Role
from crawlbus_fetcher.parsing.html.scanner import Scan, Span
from crawlbus_fetcher.parsing.wording import BREAK

Range = tuple[int, int]

_PROSE = 80  # characters outside links that make a block more than a label
_LONG_FOOTER = 600
_FEWEST_MENU_LINKS = 3


def merged(spans: Iterable[Span]) -> list[Range]:
    """The ranges that spans in document order cover, without those that lie inside others."""
    return _outermost((span.start, span.end) for span in spans)


def content_pieces(scan: Scan, chosen: Sequence[Span], ignored: Sequence[Span]) -> list[str]:
    """The scan's pieces, with all that is not content blanked. `chosen` and `ignored` come from the host's selectors."""
    pieces = _without(scan.pieces, merged(ignored))
    if chosen:
        selection = _without(pieces, _gaps(merged(chosen), len(pieces)))
        if _has_text(selection):
            return selection
    return _Layout(scan, pieces).content()


class _Layout:
    def __init__(self, scan: Scan, pieces: list[str]) -> None:
        self._scan = scan
        self._pieces = pieces
        self._mains = merged(self._with_role(Role.MAIN))
        self._mains = [(start, end) for start, end in self._mains if _has_text(pieces[start:end])]
        self._articles = merged(self._with_role(Role.ARTICLE))
        self._titles = merged(heading for heading in scan.headings if heading.tag == "h1")

    def content(self) -> list[str]:
        furniture = [(span.start, span.end) for role, span in self._scan.regions if self._is_furniture(role, span)]
        kept = _without(self._pieces, _outermost(furniture))
        kept = _without(kept, self._beside_main(kept) if self._mains else self._leading_menu(kept))
        if not _has_text(kept):
            # All that a page has is its content, however it is marked.
            kept = _without(self._pieces, merged(self._with_role(Role.MENU)))
            return kept if _has_text(kept) else self._pieces
        if self._titles and not any(_has_text(kept[start:end]) for start, end in self._titles):
            start, end = self._titles[-1]  # the page's title stood in its header
            kept[start:end] = self._pieces[start:end]
        return kept

    def _with_role(self, wanted: Role) -> list[Span]:
        return [span for role, span in self._scan.regions if role is wanted]

    def _is_furniture(self, role: Role, span: Span) -> bool:
        if role in (Role.MAIN, Role.ARTICLE) or _holds(span, self._mains):
            return False
        is_inside = _lies_in(span, self._mains)
        if self._mains and not is_inside and role is not Role.SIDEBAR and self._is_main_substantial:
            return True
        if role is Role.HEADER and (is_inside or _lies_in(span, self._articles)):
            return False
        plain = self._plain_size(span.start, span.end)
        linked = self._sizes[span.end] - self._sizes[span.start] - plain
        rest = self._plain_size(0, len(self._pieces)) - plain
        if role is Role.FALLBACK:
            return plain < max(rest, 2 * _PROSE)
        if role is Role.FOOTER:
            if is_inside or _lies_in(span, self._articles):
                return linked > plain
            return not self._holds_story(span, plain) and plain < max(_LONG_FOOTER, 2 * rest)
        has_prose = self._has_prose(span.start, span.end)
        if role is Role.SIDEBAR:
            return linked > plain and not has_prose and not (_holds(span, self._titles) and plain > rest)
        if role is Role.MENU:  # unless it was never closed, and swallowed the page
            return not (self._holds_story(span, plain) and plain > rest) and not (has_prose and plain > rest)
        return not has_prose and (linked > 0 or role is Role.HEADER) and not (plain > max(rest, 2 * _PROSE))

    def _holds_story(self, span: Span, plain: int) -> bool:
        return plain > 0 and (_holds(span, self._titles) or _holds(span, self._articles))

    @cached_property
    def _is_main_substantial(self) -> bool:
        """Whether <main> holds so much of the page that the markup can be trusted without measuring."""
        return 2 * sum(len("".join(self._pieces[start:end])) for start, end in self._mains) > len("".join(self._pieces))

    def _beside_main(self, kept: list[str]) -> list[Range]:
        """What lies outside <main> goes too, unless it has prose or outweighs what is inside."""
        gaps = [(start, end) for start, end in _gaps(self._mains, len(kept)) if _has_text(kept[start:end])]
        if not gaps:
            return []
        rest = _Layout(self._scan, kept)
        inside = sum(rest._sizes[end] - rest._sizes[start] for start, end in self._mains)
        return [gap for gap in gaps if not rest._has_prose(*gap) and rest._plain_size(*gap) <= inside]

    def _leading_menu(self, kept: list[str]) -> list[Range]:
        """An unmarked menu: a run of links with which a page opens, before its first heading or word."""
        in_link = self._in_link
        shown = (heading.start for heading in self._scan.headings if _has_text(kept[heading.start : heading.start + 9]))
        first_heading = next(shown, len(kept))
        words = (index for index in range(first_heading) if not in_link[index] and any(map(str.isalnum, kept[index])))
        end = next(words, first_heading)
        while 0 < end < len(kept) and kept[end] != BREAK:
            end -= 1
        links = sum(link.end <= end and _has_text(kept[link.start : link.start + 9]) for link in self._scan.links)
        if links < _FEWEST_MENU_LINKS:
            return []
        is_followed = end < first_heading < len(kept) or first_heading < len(kept) or self._has_prose(end, len(kept))
        return [(0, end)] if is_followed else []

    @cached_property
    def _in_link(self) -> bytearray:
        flags = bytearray(len(self._pieces))
        for start, end in merged(self._scan.links):
            flags[start:end] = b"\1" * (end - start)
        return flags

    @cached_property
    def _lengths(self) -> list[int]:
        return [0 if piece == BREAK else len(piece.strip()) for piece in self._pieces]

    @cached_property
    def _sizes(self) -> list[int]:
        """The characters before each piece."""
        return list(accumulate(self._lengths, initial=0))

    @cached_property
    def _plain_sizes(self) -> list[int]:
        """The same, for text outside links."""
        lengths = zip(self._lengths, self._in_link, strict=True)
        return list(accumulate((0 if in_link else length for length, in_link in lengths), initial=0))

    def _plain_size(self, start: int, end: int) -> int:
        return self._plain_sizes[end] - self._plain_sizes[start]

    @cached_property
    def _prose_blocks(self) -> list[Range]:
        edges = [0, *compress(range(len(self._pieces)), map(BREAK.__eq__, self._pieces)), len(self._pieces)]
        sizes = self._plain_sizes
        return [
            (start, end) for start, end in zip(edges, edges[1:], strict=False) if sizes[end] - sizes[start] >= _PROSE
        ]

    def _has_prose(self, start: int, end: int) -> bool:
        if self._plain_size(start, end) < _PROSE:
            return False
        index = bisect_left(self._prose_blocks, (start - 1, 0))
        return index < len(self._prose_blocks) and self._prose_blocks[index][1] <= end


def _has_text(pieces: list[str]) -> bool:
    return any(piece.replace(BREAK, "").strip() for piece in pieces)


def _outermost(ranges: Iterable[Range]) -> list[Range]:
    result: list[Range] = []
    for start, end in ranges:
        if not result or start >= result[-1][1]:
            result.append((start, end))
    return result


def _gaps(ranges: list[Range], size: int) -> list[Range]:
    edges = [0, *(edge for pair in ranges for edge in pair), size]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _without(pieces: list[str], ranges: Iterable[Range]) -> list[str]:
    kept = pieces.copy()
    for start, end in ranges:
        kept[start:end] = [BREAK] * (end - start)
    return kept


def _holds(span: Span, ranges: list[Range]) -> bool:
    index = bisect_left(ranges, (span.start, 0))
    return index < len(ranges) and ranges[index][1] <= span.end


def _lies_in(span: Span, ranges: list[Range]) -> bool:
    index = bisect_left(ranges, (span.start + 1, 0)) - 1
    return index >= 0 and span.end <= ranges[index][1]
