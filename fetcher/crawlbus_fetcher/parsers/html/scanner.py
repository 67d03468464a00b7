"""Scans a page in one pass, and records its text and where its notable elements begin and end.

No tree is built: lxml's builder silently drops what lies beyond a certain depth, and its event parser does not.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from typing import TypeAlias

from lxml import etree
from msgspec import Struct

from crawlbus_fetcher.parsers.html.hints import PLAIN_CLASSES, Hint, hint_of
from crawlbus_fetcher.parsers.html.repair import event_parser
from crawlbus_fetcher.parsers.html.roles import ARIA_ROLES, TAG_ROLES, Role, banner_role, role_from_names
from crawlbus_fetcher.parsers.text import BREAK

Attributes: TypeAlias = Mapping[str, str]


class Span(Struct, gc=False):
    """An element, as the slice of `Scan.chunks` that holds its text."""

    tag: str
    attributes: Attributes
    start: int
    end: int = 0
    is_block: bool = False  # by its style or class


class Scan(Struct):
    """The text of a page in chunks, and the positions of its notable elements among them."""

    chunks: list[str] = []  # text as written, and a BREAK at each edge of a block
    links: list[Span] = []
    headings: list[Span] = []  # with defined terms
    regions: list[tuple[Role, Span]] = []
    hinted: list[tuple[Hint, Span]] = []
    cells: list[Span] = []  # the first few, which may lay out the page
    anchors: list[tuple[int, str]] = []  # each id, with the chunk at which its element starts
    images: list[tuple[int, str]] = []  # the same for each alt text
    declarations: list[Span] = []  # the html, base, link and meta tags
    title: str = ""
    selected: dict[str, list[Span]] = {}  # by CSS selector


HEADING_LEVELS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6, "dt": 0}
_BLOCK_TAGS = frozenset(
    """address article aside blockquote body br caption center dd details dialog dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav noscript ol optgroup option p
    plaintext pre search section summary table td text textarea th tr ul xmp""".split()  # noqa: SIM905
)
_INLINE_BLOCK_TAGS = frozenset(
    """audio button canvas embed iframe img input label math meter object progress q select svg
    video""".split()  # noqa: SIM905
)
_SEPARATORS = dict.fromkeys(_BLOCK_TAGS, BREAK) | dict.fromkeys(_INLINE_BLOCK_TAGS, " ")
_CONTAINER_TAGS = frozenset({"div", "ul", "ol", "table", "td", "p", "center"})
_SEPARATE_ROLES = frozenset({"tab", "tabpanel", "button", "option", "menuitem", "listitem", "row", "cell", "tooltip"})
_INVISIBLE_TAGS = (
    "script",
    "style",
    "datalist",
    "rp",
    "rt",
    "annotation",
    "annotation-xml",
    "noembed",
    "noframes",
    "desc",
)
_MAX_BUTTON_CHUNKS = 10
_MAX_CELLS = 40
_BLOCK_STYLE = re.compile(r"display\s*:\s*(?:block|flex|grid|none|table|list-item)", re.I)
_GUTTER_STYLE = re.compile(r"user-select\s*:\s*none|padding-right")  # of line numbers that have no class
_MEDIA_TYPE = re.compile(r"\s*(?:image/|audio/|video/|application/x-shockwave)", re.I)
_END_TAGS = {tag: re.compile(rb"</" + tag.encode(), re.I) for tag in ("nav", "header", "noscript", "select")}

_Handler: TypeAlias = Callable[["_Scanner", Span], None]


class TooDeepError(Exception):
    pass


def scan(markup: bytes, matches: Mapping[int, Collection[str]] | None, max_depth: int) -> Scan:
    """Scan UTF-8 markup. `matches` gives the selectors that match each element, by its ordinal."""
    if matches:
        scanned = _SelectingScanner(matches).read(markup, max_depth)
    else:
        scanner = _idle_scanners.pop() if _idle_scanners else _Scanner()
        scanned = scanner.read(markup, max_depth)
        _idle_scanners.append(scanner)
    _drop_unclosed_regions(scanned, markup)
    return scanned


def _drop_unclosed_regions(scan: Scan, markup: bytes) -> None:
    """Drop a menu or header that lacks its end tag, since it would swallow the content after it."""
    for tag, end_tag in _END_TAGS.items():
        spans = [span for _, span in scan.regions if span.tag == tag]
        if spans and sum(1 for _ in islice(end_tag.finditer(markup), len(spans))) < len(spans):
            longest = max(spans, key=lambda span: span.end - span.start)
            scan.regions = [region for region in scan.regions if region[1] is not longest]


class _Scanner:
    """An lxml parser target. `start` and `end` run for every element, and take most of a crawl's parsing time."""

    def __init__(self) -> None:
        self.scan = Scan()
        self._max_depth = 0
        self._chunks: list[str] = []
        self.data = self._chunks.append
        self._open: list[Span | str] = []  # of an unremarkable element, only the separator that ends it
        self._svg_depth = self._pre_depth = self._invisible_depth = 0
        self._parser = event_parser(self)

    def read(self, markup: bytes, max_depth: int) -> Scan:
        """Scan one page. Unless this raises, the scanner can be used again."""
        self._max_depth = max_depth
        etree.fromstring(markup, self._parser)
        scanned, self.scan = self.scan, Scan()
        scanned.chunks = self._chunks.copy()
        self._chunks.clear()
        self._open.clear()
        self._svg_depth = self._pre_depth = self._invisible_depth = 0
        return scanned

    def start(self, tag: str, attrib: Attributes) -> None:
        opened = self._open
        if len(opened) >= self._max_depth:
            raise TooDeepError
        if tag == "span" and attrib and len(attrib) == 1 and attrib.get("class") in PLAIN_CLASSES:
            opened.append("")  # as for most elements of highlighted code
            return
        chunks = self._chunks
        separator, opener = _TAGS.get(tag, _INLINE)
        span = None
        if separator:
            chunks.append(separator)
        if attrib:
            if "id" in attrib:
                self.scan.anchors.append((len(chunks), attrib["id"]))
            if "role" in attrib or "style" in attrib or "aria-hidden" in attrib:
                span = self._open_with_rare_attributes(tag, attrib)
            elif (
                separator
                and tag in _CONTAINER_TAGS
                and (role := role_from_names(attrib.get("class"), attrib.get("id")))
            ):
                span = self._open_region(role, tag, attrib)
            elif (classes := attrib.get("class")) and classes not in PLAIN_CLASSES and (hint := hint_of(classes)):
                span = self._open_hinted(hint, tag, attrib)
        if opener:
            span = span or Span(tag, attrib, len(chunks))
            opener(self, span)
        opened.append(span or separator)

    def end(self, tag: str) -> None:
        opened = self._open.pop()
        if not opened:
            return
        chunks = self._chunks
        if type(opened) is str:
            chunks.append(opened)
        elif type(opened) is Span:
            opened.end = len(chunks)
            if tag in _CLOSERS:
                _CLOSERS[tag](self, opened)
            if opened.is_block or tag in _SEPARATORS:
                chunks.append(_SEPARATORS.get(tag, BREAK))

    def close(self) -> None:
        for opened in self._open:
            if isinstance(opened, Span):
                opened.end = len(self._chunks)

    def _open_with_rare_attributes(self, tag: str, attrib: Attributes) -> Span:
        style, aria_role = attrib.get("style", ""), attrib.get("role", "").strip().lower()
        if is_block := bool(style and _BLOCK_STYLE.search(style)):
            self._chunks.append(BREAK)
        role = ARIA_ROLES.get(aria_role)
        if role in (None, Role.DIALOG) and tag in _CONTAINER_TAGS:
            named = role_from_names(attrib.get("class"), attrib.get("id"))
            role = named or role or (banner_role(attrib) if aria_role else None)
        if role:
            span = self._open_region(role, tag, attrib)
        elif (classes := attrib.get("class")) and classes not in PLAIN_CLASSES and (hint := hint_of(classes)):
            span = self._open_hinted(hint, tag, attrib)
        elif self._pre_depth and _GUTTER_STYLE.search(style):
            span = self._open_hinted(Hint.LINE_NUMBER, tag, attrib)
        elif tag not in _SEPARATORS and (aria_role in _SEPARATE_ROLES or "aria-hidden" in attrib):
            span = self._open_hinted(Hint.APART, tag, attrib)
        else:
            span = Span(tag, attrib, len(self._chunks))
        span.is_block |= is_block
        return span

    def _open_hinted(self, hint: Hint, tag: str, attrib: Attributes) -> Span:
        if hint is Hint.LINE and self._pre_depth:
            self._chunks.append(BREAK)
            return Span(tag, attrib, len(self._chunks), is_block=True)
        if hint is Hint.TITLE and tag == "div":
            self._open_heading(span := Span("h1", attrib, len(self._chunks)))
        elif hint is Hint.LINE and tag in _BLOCK_TAGS:  # it has a line of its own already
            span = Span(tag, attrib, len(self._chunks))
        else:
            self.scan.hinted.append((hint, span := Span(tag, attrib, len(self._chunks))))
        return span

    def _open_region(self, role: Role, tag: str, attrib: Attributes) -> Span:
        span = Span(tag, attrib, len(self._chunks))
        self.scan.regions.append((role, span))
        return span

    def _open_landmark(self, span: Span) -> None:
        regions = self.scan.regions
        if not regions or regions[-1][1] is not span:  # a role attribute outranks the tag
            regions.append((TAG_ROLES[span.tag], span))
        if span.attributes and span.tag in ("section", "aside", "dialog") and (role := banner_role(span.attributes)):
            regions.append((role, span))

    def _open_link(self, span: Span) -> None:
        if "href" in span.attributes:
            links = self.scan.links
            if links and links[-1].end == span.start:  # links that touch, as in a row of tags, are separate words
                self._chunks.append(" ")
            links.append(span)
        if "name" in span.attributes:
            self.scan.anchors.append((span.start, span.attributes["name"]))

    def _open_frame(self, span: Span) -> None:
        source = span.attributes.get("data" if span.tag == "object" else "src")
        if source and not _MEDIA_TYPE.match(span.attributes.get("type", "")):
            attributes = {"href": source, "title": span.attributes.get("title", "")}
            self.scan.links.append(Span(span.tag, attributes, span.start, span.start))

    def _open_heading(self, span: Span) -> None:
        self.scan.headings.append(span)

    def _open_cell(self, span: Span) -> None:
        if len(self.scan.cells) < _MAX_CELLS:
            self.scan.cells.append(span)

    def _open_image(self, span: Span) -> None:
        self.scan.images.append((span.start, span.attributes.get("alt", "")))

    def _open_declaration(self, span: Span) -> None:
        self.scan.declarations.append(span)

    def _open_icon(self, span: Span) -> None:
        self.scan.hinted.append((Hint.ICON_FONT, span))

    def _open_svg(self, span: Span) -> None:
        self._svg_depth += 1

    def _open_preformatted(self, span: Span) -> None:
        self._pre_depth += 1

    def _open_invisible(self, span: Span) -> None:
        self._invisible_depth += 1

    def _open_template(self, span: Span) -> None:
        if "shadowrootmode" not in span.attributes:  # with it, a browser shows the content
            self._invisible_depth += 1
            self._chunks.append("")  # so that what is inside starts later than what came before

    def _await_end(self, span: Span) -> None:
        """Do nothing yet: the element matters only once its text is known."""

    def _close_svg(self, span: Span) -> None:
        self._svg_depth -= 1

    def _close_preformatted(self, span: Span) -> None:
        self._pre_depth -= 1
        if not self._pre_depth:
            self._chunks[span.start :] = [chunk.replace("\n", BREAK) for chunk in self._chunks[span.start :]]
            if "".join(self._chunks[span.start : span.start + 3]).lstrip("\0 ")[:1].isdigit():
                self._separate_line_numbers(span)

    def _separate_line_numbers(self, span: Span) -> None:
        """Put a space after each number that starts a line in an element of its own, whatever its class."""
        chunks = self._chunks
        for index in range(span.start, span.end - 1):
            is_glued = chunks[index].strip("\0 ").isdigit() and chunks[index + 1][:1].isalpha()
            if is_glued and (chunks[index - 1].rstrip(" ").endswith(BREAK) or chunks[index].startswith(BREAK)):
                chunks[index] += " "

    def _close_invisible(self, span: Span) -> None:
        self._invisible_depth -= 1
        if not self._invisible_depth:  # the outermost erases for all, which keeps the work linear
            self._erase(span)

    def _erase(self, span: Span) -> None:
        self._chunks[span.start :] = [""] * (span.end - span.start)

    def _close_title(self, span: Span) -> None:
        if not (self._svg_depth or self._invisible_depth or self.scan.title):
            self.scan.title = "".join(self._chunks[span.start :]).strip()
        self._erase(span)

    def _close_template(self, span: Span) -> None:
        if "shadowrootmode" not in span.attributes:
            self._close_invisible(span)
            for spans in (self.scan.links, self.scan.declarations):
                while spans and spans[-1].start > span.start:
                    spans.pop()

    def _close_button(self, span: Span) -> None:
        if self._pre_depth and span.end - span.start < _MAX_BUTTON_CHUNKS:  # "copy", beside code
            self._erase(span)

    def _close_superscript(self, span: Span) -> None:
        """Separate a footnote's number, an exponent or TM from the word before it, but not the "st" of 1st."""
        text = "".join(self._chunks[span.start : span.start + 3])
        if any(map(str.isalnum, text)) and not text.islower():
            self._chunks[span.start] = " " + self._chunks[span.start]


_OPENERS: dict[str, _Handler] = {
    **dict.fromkeys(TAG_ROLES, _Scanner._open_landmark),
    **dict.fromkeys(HEADING_LEVELS, _Scanner._open_heading),
    **dict.fromkeys(("a", "area"), _Scanner._open_link),
    **dict.fromkeys(("frame", "iframe", "embed", "object"), _Scanner._open_frame),
    **dict.fromkeys(("html", "base", "link", "meta"), _Scanner._open_declaration),
    **dict.fromkeys(_INVISIBLE_TAGS, _Scanner._open_invisible),
    **dict.fromkeys(("title", "sup", "button"), _Scanner._await_end),
    **dict.fromkeys(("mat-icon", "md-icon"), _Scanner._open_icon),
    "template": _Scanner._open_template,
    "img": _Scanner._open_image,
    "svg": _Scanner._open_svg,
    "pre": _Scanner._open_preformatted,
    "td": _Scanner._open_cell,
}
_CLOSERS: dict[str, _Handler] = {
    **dict.fromkeys(_INVISIBLE_TAGS, _Scanner._close_invisible),
    "iframe": _Scanner._erase,
    "button": _Scanner._close_button,
    "svg": _Scanner._close_svg,
    "pre": _Scanner._close_preformatted,
    "title": _Scanner._close_title,
    "template": _Scanner._close_template,
    "sup": _Scanner._close_superscript,
}
_TAGS = {tag: (_SEPARATORS.get(tag, ""), _OPENERS.get(tag)) for tag in (*_SEPARATORS, *_OPENERS)}
_INLINE = ("", None)
# lxml is slow to take on a target, and ties it into a cycle that would keep the page until the next collection.
_idle_scanners: list[_Scanner] = []


class _SelectingScanner(_Scanner):
    """A scanner that also records the elements that CSS selectors match."""

    def __init__(self, matches: Mapping[int, Collection[str]]) -> None:
        super().__init__()
        self.scan.selected = defaultdict(list)
        self._matches = matches
        self._ordinal = 0

    def start(self, tag: str, attrib: Attributes) -> None:
        super().start(tag, attrib)
        for css in self._matches.get(self._ordinal, ()):
            opened = self._open[-1]
            span = self._open[-1] = opened if isinstance(opened, Span) else Span(tag, attrib, len(self._chunks))
            self.scan.selected[css].append(span)
        self._ordinal += 1
