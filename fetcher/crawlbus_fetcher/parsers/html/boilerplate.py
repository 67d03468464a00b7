"""Tells a page's own content from its furniture: menus, banners and footers.

Text is only ever taken away, and in doubt it stays, since a lost paragraph is a worse fault than a kept menu.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise, takewhile

from crawlbus_fetcher.parsers.html.amounts import PROSE_CHARACTERS, Amounts
from crawlbus_fetcher.parsers.html.ranges import Range, covered_by, gaps, has_text, holds, lies_in, without
from crawlbus_fetcher.parsers.html.roles import Role
from crawlbus_fetcher.parsers.html.scanner import Scan, Span

_LONGEST_FURNITURE = 600  # characters; a longer menu or footer must also be shorter than the rest of its page
_LONGEST_MENU_ITEM = 30
_FEWEST_MENU_ITEMS = 3
_FEWEST_COLUMN_ITEMS = 8
_SLIGHT_SHARE = 0.25  # of what <main> holds
_NAMED = (Role.NAMED_MENU, Role.NAMED_HEADER, Role.SIDEBAR)
_NEVER_FURNITURE = (Role.PART, Role.MAIN, Role.ARTICLE)


def content_pieces(scan: Scan, chosen: Sequence[Span], ignored: Sequence[Span]) -> list[str]:
    """The scan's pieces with the furniture blanked. `chosen` and `ignored` are matches of the host's selectors."""
    pieces = without(scan.pieces, covered_by(ignored))
    if chosen and has_text(selection := without(pieces, gaps(covered_by(chosen), len(pieces)))):
        return selection
    return _Layout(scan, pieces).content()


class _Layout:
    def __init__(self, scan: Scan, pieces: list[str]) -> None:
        self._scan = scan
        self._pieces = pieces
        self._amounts = Amounts(pieces, scan.links)
        self._mains = self._with_text(self._ranges_of(Role.MAIN))
        self._titles = self._with_text(covered_by(heading for heading in scan.headings if heading.tag == "h1"))
        self._title = self._titles[-1:]  # of several, the first is usually the site's name

    def content(self) -> list[str]:
        kept = without(self._pieces, self._furniture())
        kept = without(kept, self._beside_main(kept) if self._mains else self._unmarked_menus(kept))
        if not self._mains and (column := self._menu_column()):
            kept = without(kept, [column])
        if not self._mains and not has_text(kept):  # all that a page has is its content, however it is marked
            kept = without(self._pieces, self._ranges_of(Role.MENU))
            return kept if has_text(kept) else self._pieces
        if self._titles and not any(has_text(kept, start, end) for start, end in self._titles):
            start, end = self._titles[-1]
            kept[start:end] = self._pieces[start:end]
        return kept

    def _ranges_of(self, *roles: Role) -> list[Range]:
        return covered_by(span for role, span in self._scan.regions if role in roles)

    def _with_text(self, ranges: list[Range]) -> list[Range]:
        return [(start, end) for start, end in ranges if has_text(self._pieces, start, end)]

    @cached_property
    def _headings(self) -> list[Range]:
        return covered_by(heading for heading in self._scan.headings if heading.tag != "dt")

    @cached_property
    def _articles(self) -> list[Range]:
        return self._ranges_of(Role.ARTICLE)

    def _furniture(self) -> Iterator[Range]:
        reached = 0
        for role, span in self._scan.regions:
            if (
                role not in _NEVER_FURNITURE
                and span.start >= reached
                and not holds(span.start, span.end, self._mains)
                and self._is_furniture(role, span)
            ):
                reached = span.end if role not in _NAMED else self._end_of_menu(span)
                yield span.start, reached

    def _end_of_menu(self, span: Span) -> int:
        """A menu that lacks its </div> swallows the content. Where no prose gives that away, a heading does."""
        start, end, amounts = span.start, span.end, self._amounts
        if self._mains or not holds(start, end, self._headings) or amounts.prose:
            return end
        inside = self._headings[bisect_left(self._headings, (start, 0)) : bisect_left(self._headings, (end, 0))]
        for (opening, closing), (following, _) in pairwise([*inside, (end, end)]):
            is_text = amounts.total(closing, following) > 0 and not amounts.is_mostly_links(closing, following)
            if is_text and amounts.links(start, opening):
                return opening
        return end

    def _is_furniture(self, role: Role, span: Span) -> bool:
        match role:
            case Role.MENU:
                return not self._outweighs_the_page(span)
            case Role.NAMED_MENU:
                return (
                    self._amounts.links(span.start, span.end) > 0
                    and self._is_slight(span)
                    and not self._is_titled(span)
                )
            case Role.HEADER | Role.NAMED_HEADER:
                return self._is_banner(span, is_certain=role is Role.HEADER)
            case Role.FOOTER:
                return self._is_page_footer(span)
            case Role.SIDEBAR:
                return self._is_link_list(span) and not holds(span.start, span.end, self._title)
            case Role.FALLBACK:
                return self._is_minor(span, 2 * PROSE_CHARACTERS)
        return False

    def _is_minor(self, span: Span, allowance: int) -> bool:
        plain = self._amounts.plain(span.start, span.end)
        return plain < allowance or plain < self._amounts.plain_elsewhere(span.start, span.end)

    def _outweighs_the_page(self, span: Span) -> bool:
        start, end = span.start, span.end
        if self._mains and not lies_in(span, self._mains):
            return False
        has_story = holds(start, end, self._title) or holds(start, end, self._articles)
        return (has_story or self._amounts.has_prose(start, end)) and not self._is_minor(span, 1)

    def _is_slight(self, span: Span) -> bool:
        return not self._amounts.has_prose(span.start, span.end) and self._is_minor(span, 2 * PROSE_CHARACTERS)

    def _is_titled(self, span: Span) -> bool:
        return holds(span.start, span.end, self._title) and not self._amounts.is_mostly_links(span.start, span.end)

    def _is_link_list(self, span: Span) -> bool:
        start, end, amounts = span.start, span.end, self._amounts
        return (
            amounts.links(start, end) > 1 and amounts.is_mostly_links(start, end) and not amounts.has_prose(start, end)
        )

    def _belongs_to_a_part(self, span: Span) -> bool:
        return lies_in(span, self._mains) or lies_in(span, self._parts)

    @cached_property
    def _parts(self) -> list[Range]:
        return self._ranges_of(Role.ARTICLE, Role.PART)

    def _is_banner(self, span: Span, *, is_certain: bool) -> bool:
        start, end, amounts = span.start, span.end, self._amounts
        if self._belongs_to_a_part(span) or (self._headings and self._headings[0][1] <= start):
            return not holds(start, end, self._headings) and self._is_link_list(span)
        if self._is_titled(span) or (
            not self._title and holds(start, end, self._headings) and not amounts.links(start, end)
        ):
            return False  # the page's own heading, perhaps with a subtitle
        return (is_certain or amounts.links(start, end) > 0) and self._is_slight(span)

    def _is_page_footer(self, span: Span) -> bool:
        start, end, amounts = span.start, span.end, self._amounts
        if self._belongs_to_a_part(span):
            return self._is_link_list(span)
        if self._mains:
            return self._is_minor(span, _LONGEST_FURNITURE)
        if holds(end, len(self._pieces), self._headings) or amounts.has_prose(end, len(self._pieces)):
            return self._is_link_list(span)  # the page goes on
        has_story = holds(start, end, self._title) or holds(start, end, self._articles)
        return self._is_minor(span, 1 if has_story else _LONGEST_FURNITURE)

    def _beside_main(self, kept: list[str]) -> list[Range]:
        """What is left outside <main> goes too, if it is mostly links or slight, and has no prose."""
        beside = [(start, end) for start, end in gaps(self._mains, len(kept)) if has_text(kept, start, end)]
        if not beside:
            return []
        amounts = Amounts(kept, self._scan.links)
        slight = _SLIGHT_SHARE * sum(amounts.total(*main) for main in self._mains)
        return [
            gap
            for gap in beside
            if not amounts.has_prose(*gap)
            and not holds(*gap, self._articles)
            and (amounts.is_mostly_links(*gap) or (amounts.plain(*gap) < slight and not holds(*gap, self._headings)))
        ]

    def _unmarked_menus(self, kept: list[str]) -> Iterator[Range]:
        """Runs of short links that come before the page's first heading or prose."""
        if len(self._scan.links) < _FEWEST_MENU_ITEMS:
            return
        amounts = Amounts(kept, self._scan.links)
        headings = [(start, end) for start, end in self._headings if amounts.plain(start, end)]
        opening = min((start for start, _ in headings[:1] + amounts.prose[:1]), default=0)
        longest = max(_LONGEST_FURNITURE, amounts.total(opening, len(kept)))
        blocks = takewhile(lambda block: block[1] <= opening, amounts.blocks)
        for is_links, group in groupby(blocks, key=lambda block: self._is_only_links(block, amounts)):
            run = list(group)
            start, end = run[0][0], run[-1][1]
            items, size = amounts.links(start, end), amounts.total(start, end)
            if is_links and items >= _FEWEST_MENU_ITEMS and size <= min(longest, items * _LONGEST_MENU_ITEM):
                yield start, end

    def _menu_column(self) -> Range | None:
        """On a page that a table lays out: a cell of short links, beside the cell that holds most of the text."""
        amounts, cells = self._amounts, self._scan.cells
        for cell in cells:
            start, end = cell.start, cell.end
            items = amounts.links(start, end)
            if items < _FEWEST_COLUMN_ITEMS or amounts.total(start, end) > items * _LONGEST_MENU_ITEM:
                continue
            if self._is_link_list(cell) and not holds(start, end, self._titles):
                beside = (other for other in cells if 0 < other.start - end <= 3 or 0 < start - other.end <= 3)
                if any(amounts.has_prose(other.start, other.end) and not self._is_minor(other, 1) for other in beside):
                    return start, end
        return None

    def _is_only_links(self, block: Range, amounts: Amounts) -> bool:
        separators = 2 * amounts.links(*block)
        return amounts.plain(*block) <= separators and not holds(*block, self._headings)
