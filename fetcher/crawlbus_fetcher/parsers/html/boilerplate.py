"""Removes a page's boilerplate: its menus, banners and footers.

Text is only ever taken away, and in doubt it stays, since a lost paragraph is a worse fault than a kept menu.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise, takewhile

from crawlbus_fetcher.parsers.html.ranges import Range, blank_out, contains_any, gaps, has_text, is_inside, outer_ranges
from crawlbus_fetcher.parsers.html.roles import Role
from crawlbus_fetcher.parsers.html.scanner import Scan, Span
from crawlbus_fetcher.parsers.html.text_stats import MIN_PROSE_LENGTH, TextStats

_MAX_BOILERPLATE_LENGTH = 600  # characters; a longer menu or footer must also be shorter than the rest of its page
_MAX_MENU_ITEM_LENGTH = 30
_MIN_MENU_ITEMS = 3
_MIN_COLUMN_ITEMS = 8
_MAX_SHARE_OUTSIDE_MAIN = 0.25  # of what <main> holds
_MAX_DIALOG_CHUNKS = 500
_CONSENT_BUTTON = re.compile(
    r"(?:i |alle |tout )?(?:accept|agree|allow|reject|decline|got it|understand|akzeptieren|zustimmen|ablehnen|refuser"
    r"|aceptar|accetta|aceitar|akkoord|принять|同意).{0,30}|ok(?:ay)?!?|close|dismiss",
    re.I,
)
_GUESSED_ROLES = (Role.NAMED_MENU, Role.NAMED_HEADER, Role.SIDEBAR)
_CONTENT_ROLES = (Role.SECTION, Role.MAIN, Role.ARTICLE)


def remove_boilerplate(scan: Scan, selected: Sequence[Span], ignored: Sequence[Span]) -> list[str]:
    """Return the chunks with the boilerplate blanked. `selected` and `ignored` match the host's selectors."""
    chunks = blank_out(scan.chunks, outer_ranges(ignored))
    if selected and has_text(selection := blank_out(chunks, gaps(outer_ranges(selected), len(chunks)))):
        return selection
    return _Layout(scan, chunks).content()


class _Layout:
    """Finds the boilerplate of one page from its markup and the density of its links."""

    def __init__(self, scan: Scan, chunks: list[str]) -> None:
        self._scan = scan
        self._chunks = chunks
        self._stats = TextStats(chunks, scan.links)
        self._mains = self._with_text(self._ranges_of(Role.MAIN))
        self._titles = self._with_text(outer_ranges(heading for heading in scan.headings if heading.tag == "h1"))
        self._title = self._titles[-1:]  # of several, the first is usually the site's name

    def content(self) -> list[str]:
        kept = blank_out(self._chunks, self._marked_boilerplate())
        kept = blank_out(kept, self._boilerplate_outside_main(kept) if self._mains else self._unmarked_menus(kept))
        if not self._mains and (column := self._menu_column()):
            kept = blank_out(kept, [column])
        if not self._mains and not has_text(kept):  # all that a page has is its content, however it is marked
            kept = blank_out(self._chunks, self._ranges_of(Role.MENU))
            return kept if has_text(kept) else self._chunks
        if self._titles and not any(has_text(kept, start, end) for start, end in self._titles):
            start, end = self._titles[-1]
            kept[start:end] = self._chunks[start:end]
        return kept

    def _ranges_of(self, *roles: Role) -> list[Range]:
        return outer_ranges(span for role, span in self._scan.regions if role in roles)

    def _with_text(self, ranges: list[Range]) -> list[Range]:
        return [(start, end) for start, end in ranges if has_text(self._chunks, start, end)]

    @cached_property
    def _headings(self) -> list[Range]:
        return outer_ranges(heading for heading in self._scan.headings if heading.tag != "dt")

    @cached_property
    def _articles(self) -> list[Range]:
        return self._ranges_of(Role.ARTICLE)

    def _marked_boilerplate(self) -> Iterator[Range]:
        reached = 0
        for role, span in self._scan.regions:
            if (
                role not in _CONTENT_ROLES
                and span.start >= reached
                and not contains_any(span.start, span.end, self._mains)
                and self._is_boilerplate(role, span)
            ):
                reached = span.end if role not in _GUESSED_ROLES else self._end_of_menu(span)
                yield span.start, reached

    def _end_of_menu(self, span: Span) -> int:
        """Find where a menu really ends: one that lacks its </div> swallows the content, so a heading ends it."""
        start, end, stats = span.start, span.end, self._stats
        if self._mains or not contains_any(start, end, self._headings) or stats.prose:
            return end
        inside = self._headings[bisect_left(self._headings, (start, 0)) : bisect_left(self._headings, (end, 0))]
        for (opening, closing), (following, _) in pairwise([*inside, (end, end)]):
            is_text = stats.length(closing, following) > 0 and not stats.is_mostly_links(closing, following)
            if is_text and stats.link_count(start, opening):
                return opening
        return end

    def _is_boilerplate(self, role: Role, span: Span) -> bool:
        match role:
            case Role.MENU:
                return not self._outweighs_page(span)
            case Role.NAMED_MENU:
                return (
                    self._stats.link_count(span.start, span.end) > 0
                    and self._is_short(span)
                    and not self._contains_title(span)
                )
            case Role.HEADER | Role.NAMED_HEADER:
                return self._is_banner(span, is_certain=role is Role.HEADER)
            case Role.FOOTER:
                return self._is_page_footer(span)
            case Role.SIDEBAR:
                return self._is_link_list(span) and not contains_any(span.start, span.end, self._title)
            case Role.FALLBACK:
                return self._is_minor(span, 2 * MIN_PROSE_LENGTH)
            case Role.COOKIE_BANNER | Role.DIALOG:
                return self._is_cookie_banner(span, is_named=role is Role.COOKIE_BANNER)
        return False

    def _is_cookie_banner(self, span: Span, *, is_named: bool) -> bool:
        """Tell a banner from a page's own words about cookies, by its name, its place and its buttons."""
        start, end = span.start, span.end
        if contains_any(start, end, self._title) or contains_any(start, end, self._articles):
            return False
        if not is_inside(span, self._mains) and not is_inside(span, self._articles):
            if is_named and (self._mains or self._is_minor(span, _MAX_BOILERPLATE_LENGTH)):
                return True
        elif not is_named:
            return False
        if end - start > _MAX_DIALOG_CHUNKS or not (self._mains or self._is_minor(span, _MAX_BOILERPLATE_LENGTH)):
            return False
        chunks = self._chunks[start:end]
        return "cookie" in "".join(chunks).lower() and any(map(_CONSENT_BUTTON.fullmatch, map(str.strip, chunks)))

    def _is_minor(self, span: Span, threshold: int) -> bool:
        """Tell whether the span has less unlinked text than the threshold, or than the rest of the page."""
        unlinked_length = self._stats.unlinked_length(span.start, span.end)
        return unlinked_length < threshold or unlinked_length < self._stats.unlinked_length_elsewhere(
            span.start, span.end
        )

    def _outweighs_page(self, span: Span) -> bool:
        start, end = span.start, span.end
        if self._mains and not is_inside(span, self._mains):
            return False
        has_content = contains_any(start, end, self._title) or contains_any(start, end, self._articles)
        return (has_content or self._stats.has_prose(start, end)) and not self._is_minor(span, 1)

    def _is_short(self, span: Span) -> bool:
        return not self._stats.has_prose(span.start, span.end) and self._is_minor(span, 2 * MIN_PROSE_LENGTH)

    def _contains_title(self, span: Span) -> bool:
        return contains_any(span.start, span.end, self._title) and not self._stats.is_mostly_links(span.start, span.end)

    def _is_link_list(self, span: Span) -> bool:
        start, end, stats = span.start, span.end, self._stats
        return (
            stats.link_count(start, end) > 1 and stats.is_mostly_links(start, end) and not stats.has_prose(start, end)
        )

    def _is_inside_content(self, span: Span) -> bool:
        return is_inside(span, self._mains) or is_inside(span, self._sections)

    @cached_property
    def _sections(self) -> list[Range]:
        return self._ranges_of(Role.ARTICLE, Role.SECTION)

    def _is_banner(self, span: Span, *, is_certain: bool) -> bool:
        start, end, stats = span.start, span.end, self._stats
        if self._is_inside_content(span) or (self._headings and self._headings[0][1] <= start):
            return not contains_any(start, end, self._headings) and self._is_link_list(span)
        if self._contains_title(span) or (
            not self._title and contains_any(start, end, self._headings) and not stats.link_count(start, end)
        ):
            return False  # the page's own heading, perhaps with a subtitle
        return (is_certain or stats.link_count(start, end) > 0) and self._is_short(span)

    def _is_page_footer(self, span: Span) -> bool:
        start, end, stats = span.start, span.end, self._stats
        if self._is_inside_content(span):
            return self._is_link_list(span)
        if self._mains:
            return self._is_minor(span, _MAX_BOILERPLATE_LENGTH)
        if contains_any(end, len(self._chunks), self._headings) or stats.has_prose(end, len(self._chunks)):
            return self._is_link_list(span)  # the page goes on
        has_content = contains_any(start, end, self._title) or contains_any(start, end, self._articles)
        return self._is_minor(span, 1 if has_content else _MAX_BOILERPLATE_LENGTH)

    def _boilerplate_outside_main(self, kept: list[str]) -> list[Range]:
        """Find what is left outside <main> that has no prose, and is short or mostly links."""
        beside = [(start, end) for start, end in gaps(self._mains, len(kept)) if has_text(kept, start, end)]
        if not beside:
            return []
        stats = TextStats(kept, self._scan.links)
        max_length = _MAX_SHARE_OUTSIDE_MAIN * sum(stats.length(*main) for main in self._mains)
        return [
            gap
            for gap in beside
            if not stats.has_prose(*gap)
            and not contains_any(*gap, self._articles)
            and (
                stats.is_mostly_links(*gap)
                or (stats.unlinked_length(*gap) < max_length and not contains_any(*gap, self._headings))
            )
        ]

    def _unmarked_menus(self, kept: list[str]) -> Iterator[Range]:
        """Find runs of short links before the page's first heading or prose."""
        if len(self._scan.links) < _MIN_MENU_ITEMS:
            return
        stats = TextStats(kept, self._scan.links)
        headings = [(start, end) for start, end in self._headings if stats.unlinked_length(start, end)]
        opening = min((start for start, _ in headings[:1] + stats.prose[:1]), default=0)
        longest = max(_MAX_BOILERPLATE_LENGTH, stats.length(opening, len(kept)))
        blocks = takewhile(lambda block: block[1] <= opening, stats.blocks)
        for is_links, group in groupby(blocks, key=lambda block: self._is_only_links(block, stats)):
            run = list(group)
            start, end = run[0][0], run[-1][1]
            items, size = stats.link_count(start, end), stats.length(start, end)
            if is_links and items >= _MIN_MENU_ITEMS and size <= min(longest, items * _MAX_MENU_ITEM_LENGTH):
                yield start, end

    def _menu_column(self) -> Range | None:
        """Find a layout table's cell of short links, beside the cell that holds most of the text."""
        stats, cells = self._stats, self._scan.cells
        for cell in cells:
            start, end = cell.start, cell.end
            items = stats.link_count(start, end)
            if items < _MIN_COLUMN_ITEMS or stats.length(start, end) > items * _MAX_MENU_ITEM_LENGTH:
                continue
            if self._is_link_list(cell) and not contains_any(start, end, self._titles):
                beside = (other for other in cells if 0 < other.start - end <= 3 or 0 < start - other.end <= 3)
                if any(stats.has_prose(other.start, other.end) and not self._is_minor(other, 1) for other in beside):
                    return start, end
        return None

    def _is_only_links(self, block: Range, stats: TextStats) -> bool:
        separators = 2 * stats.link_count(*block)
        return stats.unlinked_length(*block) <= separators and not contains_any(*block, self._headings)
