"""One pass over a page's parse events, which records its text and where its notable elements begin and end.

No tree is built: lxml's builder silently drops what lies beyond a certain depth, and its event parser does not.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from typing import TypeAlias

from lxml import etree
from msgspec import Struct

from crawlbus_fetcher.parsers.html.repair import event_parser
from crawlbus_fetcher.parsers.html.roles import ARIA_ROLES, ROLE_OF_TAG, Role, role_of_names
from crawlbus_fetcher.parsers.text import BREAK

Attributes: TypeAlias = Mapping[str, str]


class Span(Struct, gc=False):
    """An element, as the slice of `Scan.pieces` that holds its text."""

    tag: str
    attributes: Attributes
    start: int
    end: int = 0
    is_styled_apart: bool = False


class Scan(Struct):
    pieces: list[str] = []  # text as written, and a BREAK at each edge of a block
    links: list[Span] = []
    headings: list[Span] = []  # with defined terms
    regions: list[tuple[Role, Span]] = []
    cells: list[Span] = []  # the first few, which may lay out the page
    anchors: list[tuple[int, str]] = []  # each id, with the piece at which its element starts
    images: list[tuple[int, str]] = []  # the same for each alt text
    declarations: list[Span] = []  # the html, base, link and meta tags
    title: str = ""
    selected: dict[str, list[Span]] = {}  # by CSS selector


HEADING_LEVELS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6, "dt": 0}
_BLOCKS = frozenset(
    """address article aside blockquote body br caption center dd details dialog dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav noscript ol optgroup option p
    plaintext pre search section summary table td text textarea th tr ul xmp""".split()  # noqa: SIM905
)
_BOXES = frozenset(
    """audio button canvas embed iframe img input label math meter object progress q select svg
    video""".split()  # noqa: SIM905
)
_EDGES = dict.fromkeys(_BLOCKS, BREAK) | dict.fromkeys(_BOXES, " ")
_NAMEABLE = frozenset({"div", "ul", "ol", "table", "td", "p", "center"})
_UNSEEN = ("script", "style", "datalist", "rp", "rt", "annotation", "annotation-xml", "noembed", "noframes", "desc")
_MOST_BUTTON_PIECES = 10
_MOST_CELLS = 40
_STYLED_APART = re.compile(r"display\s*:\s*(?:block|flex|grid|none|table|list-item)", re.I)
_END_TAGS = {tag: re.compile(rb"</" + tag.encode(), re.I) for tag in ("nav", "header", "noscript", "select")}

_Handler: TypeAlias = Callable[["_Scanner", Span], None]


class TooDeepError(Exception):
    pass


def scan(markup: bytes, matches: Mapping[int, Collection[str]] | None, deepest: int) -> Scan:
    """`matches` gives the selectors that match an element, by its ordinal."""
    if matches:
        scanned = _SelectingScanner(matches).read(markup, deepest)
    else:
        scanner = _idle_scanners.pop() if _idle_scanners else _Scanner()
        scanned = scanner.read(markup, deepest)
        _idle_scanners.append(scanner)
    _forget_unclosed_regions(scanned, markup)
    return scanned


def _forget_unclosed_regions(scan: Scan, markup: bytes) -> None:
    """A menu that lacks its end tag swallows the content after it, so it is better taken for no menu at all."""
    for tag, end_tag in _END_TAGS.items():
        spans = [span for _, span in scan.regions if span.tag == tag]
        if spans and sum(1 for _ in islice(end_tag.finditer(markup), len(spans))) < len(spans):
            longest = max(spans, key=lambda span: span.end - span.start)
            scan.regions = [region for region in scan.regions if region[1] is not longest]


class _Scanner:
    """An lxml parser target. `start` and `end` run for every element, and take most of a crawl's parsing time."""

    def __init__(self) -> None:
        self.scan = Scan()
        self._deepest = 0
        self._pieces: list[str] = []
        self.data = self._pieces.append
        self._open: list[Span | str] = []  # of an unremarkable element, only the edge that ends it
        self._open_svgs = self._open_pres = self._open_unseen = 0
        self._parser = event_parser(self)

    def read(self, markup: bytes, deepest: int) -> Scan:
        """Unless this raises, the scanner is then as good as new."""
        self._deepest = deepest
        etree.fromstring(markup, self._parser)
        scanned, self.scan = self.scan, Scan()
        scanned.pieces = self._pieces.copy()
        self._pieces.clear()
        self._open.clear()
        self._open_svgs = self._open_pres = self._open_unseen = 0
        return scanned

    def start(self, tag: str, attrib: Attributes) -> None:
        pieces = self._pieces
        edge, opener = _TAGS.get(tag, _INLINE)
        span = None
        if edge:
            pieces.append(edge)
        if attrib:
            if "id" in attrib:
                self.scan.anchors.append((len(pieces), attrib["id"]))
            if "role" in attrib or "style" in attrib:
                span = self._open_annotated(tag, attrib)
            elif edge and tag in _NAMEABLE and (role := role_of_names(attrib.get("class"), attrib.get("id"))):
                span = self._open_region(role, tag, attrib)
        if opener:
            span = span or Span(tag, attrib, len(pieces))
            opener(self, span)
        self._open.append(span or edge)
        if len(self._open) > self._deepest:
            raise TooDeepError

    def end(self, tag: str) -> None:
        opened = self._open.pop()
        if not opened:
            return
        pieces = self._pieces
        if type(opened) is str:
            pieces.append(opened)
        elif type(opened) is Span:
            opened.end = len(pieces)
            if tag in _CLOSERS:
                _CLOSERS[tag](self, opened)
            if opened.is_styled_apart or tag in _EDGES:
                pieces.append(_EDGES.get(tag, BREAK))

    def close(self) -> None:
        for opened in self._open:
            if isinstance(opened, Span):
                opened.end = len(self._pieces)

    def _open_annotated(self, tag: str, attrib: Attributes) -> Span:
        if is_styled_apart := bool(_STYLED_APART.search(attrib.get("style", ""))):
            self._pieces.append(BREAK)
        role = ARIA_ROLES.get(attrib.get("role", "").strip().lower())
        if role is None and tag in _NAMEABLE:
            role = role_of_names(attrib.get("class"), attrib.get("id"))
        span = self._open_region(role, tag, attrib) if role else Span(tag, attrib, len(self._pieces))
        span.is_styled_apart = is_styled_apart
        return span

    def _open_region(self, role: Role, tag: str, attrib: Attributes) -> Span:
        span = Span(tag, attrib, len(self._pieces))
        self.scan.regions.append((role, span))
        return span

    def _open_landmark(self, span: Span) -> None:
        regions = self.scan.regions
        if not regions or regions[-1][1] is not span:  # a role attribute outranks the tag
            regions.append((ROLE_OF_TAG[span.tag], span))

    def _open_link(self, span: Span) -> None:
        if "href" in span.attributes:
            links = self.scan.links
            if links and links[-1].end == span.start:  # links that touch, as in a row of tags, are styled apart
                self._pieces.append(" ")
            links.append(span)
        if "name" in span.attributes:
            self.scan.anchors.append((span.start, span.attributes["name"]))

    def _open_frame(self, span: Span) -> None:
        if source := span.attributes.get("src"):
            attributes = {"href": source, "title": span.attributes.get("title", "")}
            self.scan.links.append(Span(span.tag, attributes, span.start, span.start))

    def _open_heading(self, span: Span) -> None:
        self.scan.headings.append(span)

    def _open_cell(self, span: Span) -> None:
        if len(self.scan.cells) < _MOST_CELLS:
            self.scan.cells.append(span)

    def _open_image(self, span: Span) -> None:
        self.scan.images.append((span.start, span.attributes.get("alt", "")))

    def _open_declaration(self, span: Span) -> None:
        self.scan.declarations.append(span)

    def _open_svg(self, span: Span) -> None:
        self._open_svgs += 1

    def _open_preformatted(self, span: Span) -> None:
        self._open_pres += 1

    def _open_hidden(self, span: Span) -> None:
        self._open_unseen += 1

    def _open_template(self, span: Span) -> None:
        if "shadowrootmode" not in span.attributes:  # with it, a browser shows the content
            self._open_unseen += 1
            self._pieces.append("")  # so that what is inside starts later than what came before

    def _await_end(self, span: Span) -> None:
        """The element matters only once its text is known."""

    def _close_svg(self, span: Span) -> None:
        self._open_svgs -= 1

    def _close_preformatted(self, span: Span) -> None:
        self._open_pres -= 1
        if not self._open_pres:
            self._pieces[span.start :] = [piece.replace("\n", BREAK) for piece in self._pieces[span.start :]]

    def _close_unseen(self, span: Span) -> None:
        self._open_unseen -= 1
        if not self._open_unseen:  # the outermost erases for all, which keeps the work linear
            self._erase(span)

    def _erase(self, span: Span) -> None:
        self._pieces[span.start :] = [""] * (span.end - span.start)

    def _close_title(self, span: Span) -> None:
        if not (self._open_svgs or self._open_unseen or self.scan.title):
            self.scan.title = "".join(self._pieces[span.start :]).strip()
        self._erase(span)

    def _close_template(self, span: Span) -> None:
        if "shadowrootmode" not in span.attributes:
            self._close_unseen(span)
            for spans in (self.scan.links, self.scan.declarations):
                while spans and spans[-1].start > span.start:
                    spans.pop()

    def _close_button(self, span: Span) -> None:
        if self._open_pres and span.end - span.start < _MOST_BUTTON_PIECES:  # "copy", beside a piece of code
            self._erase(span)

    def _close_superscript(self, span: Span) -> None:
        """A footnote's number, an exponent or TM is not part of what precedes it, but the "st" of 1st is."""
        text = "".join(self._pieces[span.start : span.start + 3])
        if any(map(str.isalnum, text)) and not text.islower():
            self._pieces[span.start] = " " + self._pieces[span.start]


_OPENERS: dict[str, _Handler] = {
    **dict.fromkeys(ROLE_OF_TAG, _Scanner._open_landmark),
    **dict.fromkeys(HEADING_LEVELS, _Scanner._open_heading),
    **dict.fromkeys(("a", "area"), _Scanner._open_link),
    **dict.fromkeys(("frame", "iframe"), _Scanner._open_frame),
    **dict.fromkeys(("html", "base", "link", "meta"), _Scanner._open_declaration),
    **dict.fromkeys(_UNSEEN, _Scanner._open_hidden),
    **dict.fromkeys(("title", "sup", "button"), _Scanner._await_end),
    "template": _Scanner._open_template,
    "img": _Scanner._open_image,
    "svg": _Scanner._open_svg,
    "pre": _Scanner._open_preformatted,
    "td": _Scanner._open_cell,
}
_CLOSERS: dict[str, _Handler] = {
    **dict.fromkeys(_UNSEEN, _Scanner._close_unseen),
    "iframe": _Scanner._erase,
    "button": _Scanner._close_button,
    "svg": _Scanner._close_svg,
    "pre": _Scanner._close_preformatted,
    "title": _Scanner._close_title,
    "template": _Scanner._close_template,
    "sup": _Scanner._close_superscript,
}
_TAGS = {tag: (_EDGES.get(tag, ""), _OPENERS.get(tag)) for tag in (*_EDGES, *_OPENERS)}
_INLINE = ("", None)
# lxml is slow to take on a target, and ties it into a cycle that would keep the page until the next collection.
_idle_scanners: list[_Scanner] = []


class _SelectingScanner(_Scanner):
    def __init__(self, matches: Mapping[int, Collection[str]]) -> None:
        super().__init__()
        self.scan.selected = defaultdict(list)
        self._matches = matches
        self._ordinal = 0

    def start(self, tag: str, attrib: Attributes) -> None:
        super().start(tag, attrib)
        for css in self._matches.get(self._ordinal, ()):
            opened = self._open[-1]
            span = self._open[-1] = opened if isinstance(opened, Span) else Span(tag, attrib, len(self._pieces))
            self.scan.selected[css].append(span)
        self._ordinal += 1
