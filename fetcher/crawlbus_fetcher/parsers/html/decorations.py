"""Erases what decorates a page's text, such as line numbers, icons and permalinks, and keeps it from joining words.

A class or a style is only a hint, so an element is erased only if its text is what the hint predicts.
"""

import re
from bisect import bisect_left
from operator import attrgetter

from crawlbus_fetcher.parsers.html.hints import Hint
from crawlbus_fetcher.parsers.html.scanner import Scan, Span
from crawlbus_fetcher.parsers.text import BREAK

_MAX_CHUNKS = 60  # of a link or an icon, so that unclosed elements do not make the work quadratic
_MAX_HEADING_LINKS = 6
_MAX_CONTROL_LENGTH = 200
_LINE_NUMBERS = re.compile(r"[\d\s\0]*+(?:[.:|][\s\0]*)?")
_LIGATURE = re.compile(r"[a-z\d_]+|.")
_WORD = re.compile(r"\w\w\w")
_PERMALINK_GLYPH = re.compile("[¶#§🔗⚓∞↩◆\ue000-\uf8ff][\ufe0e\ufe0f]?")
_SKIP_LINK_CLASSES = frozenset({"skip-link", "skip-to-content", "md-skip"})
_CONTROL_TEXT = re.compile(
    r"[\[(]?\s*(?:edit(?: source| this \w+| section| page| on \w+)?|bearbeiten|modifier|editar|modifica|bewerken"
    r"|править|編集|编辑|source|anchor|(?:back to )?top"
    r"|(?:copy |direct |perma|permanent )?link(?: (?:to|for) .*)?)\s*[\])]?",
    re.I,
)
_CONTROL_NAME = re.compile(r"edit|anchor|permalink|header-?link|hash-?link", re.I)
_start_of = attrgetter("start")


def erase_decorations(scan: Scan) -> None:
    """Erase line numbers, icons' names and generated controls from the chunks, and set hinted elements apart."""
    chunks, limit = scan.chunks, len(scan.chunks)
    for hint, span in reversed(scan.hinted):
        start, end = span.start, span.end
        if start == end:
            continue
        if hint is not Hint.LINE_NUMBER:
            if end - start < _MAX_CHUNKS:
                _apply(hint, span, chunks)
            else:
                _set_apart(span, chunks)
        elif end <= limit and span.tag not in ("pre", "code"):  # on those, the class asks a script for numbers
            limit = start  # only the innermost of nested ones, which keeps the work linear
            if _LINE_NUMBERS.fullmatch("".join(chunks[start:end])):
                _erase(span, chunks)
            else:
                _set_apart(span, chunks)


def _apply(hint: Hint, span: Span, chunks: list[str]) -> None:
    text = _text_of(span, chunks)
    is_hidden = span.attributes.get("aria-hidden") == "true"
    if hint is Hint.ICON_FONT or (hint is Hint.ICON and (is_hidden or (len(text) == 1 and text.isalpha()))):
        is_decoration = bool(_LIGATURE.fullmatch(text))
    else:
        is_decoration = hint is Hint.CONTROL and len(text) < _MAX_CONTROL_LENGTH
    if is_decoration:
        _erase(span, chunks)
    elif not is_hidden or _WORD.search(text):  # an animation hides a word letter by letter
        _set_apart(span, chunks)


def erase_permalinks(scan: Scan, inner_links: list[Span]) -> None:
    """Erase permalinks, "skip to content" links, and the edit links of headings. `inner_links` stay on the page."""
    chunks = scan.chunks
    for link in inner_links:
        if link.end - link.start < _MAX_CHUNKS and (
            _PERMALINK_GLYPH.fullmatch("".join(chunks[link.start : link.end]).strip())
            or ("class" in link.attributes and not _SKIP_LINK_CLASSES.isdisjoint(link.attributes["class"].split()))
        ):
            chunks[link.start : link.end] = [""] * (link.end - link.start)
    for heading in scan.headings:
        if heading.tag != "dt" and 1 < heading.end - heading.start < _MAX_CHUNKS:
            first = bisect_left(scan.links, heading.start, key=_start_of)
            for link in scan.links[first : first + _MAX_HEADING_LINKS]:
                if link.end > heading.end:
                    break
                if text := _text_of(link, chunks):
                    _clean_heading(heading, link, text, chunks)


def _clean_heading(heading: Span, link: Span, text: str, chunks: list[str]) -> None:
    before, after = "".join(chunks[heading.start : link.start]), "".join(chunks[link.end : heading.end])
    if not any(map(str.isalpha, before + after)):
        return  # the link is the heading
    classes, href = link.attributes.get("class", ""), link.attributes["href"]
    is_named = bool(_CONTROL_NAME.search(classes))
    is_glued = before[-1:].isalnum() or after[:1].isalnum()
    is_marked = is_named or is_glued or text[0] in "[(" or before.endswith("[") or href.startswith("#")
    is_control = _CONTROL_TEXT.fullmatch(text) or _PERMALINK_GLYPH.fullmatch(text)
    if (is_control and (is_marked or "action=edit" in href or "/edit/" in href)) or classes == "headerlink":
        _erase(link, chunks)
    elif is_named:
        _set_apart(link, chunks)


def _text_of(span: Span, chunks: list[str]) -> str:
    return "".join(chunks[span.start : span.end]).replace(BREAK, " ").strip()


def _erase(span: Span, chunks: list[str]) -> None:
    chunks[span.start : span.end] = [BREAK if chunk == BREAK else "" for chunk in chunks[span.start : span.end]]
    chunks[span.start] = chunks[span.start] or " "


def _set_apart(span: Span, chunks: list[str]) -> None:
    """Add a space at each end of an element that would otherwise join two words."""
    for edge in (span.start, span.end):
        before, after = "".join(chunks[max(edge - 3, 0) : edge]), "".join(chunks[edge : edge + 3])
        if before[-1:].isalnum() and after[:1].isalnum():
            chunks[edge] = " " + chunks[edge]
