"""Reads an indexed page, or one section of it, from the catalog."""

import re
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from crawlbus_indexer.catalog import sites
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import Content, catalog_url, key_of
from crawlbus_indexer.catalog.readers import Groups, audience_of, may_read
from crawlbus_indexer.search.hits import anchor_url, section_url
from crawlbus_indexer.search.snippets import plain
from crawlbus_shared.items import Section
from crawlbus_shared.passwords import mask_page_text

_TEXT_FRAGMENT = ":~:"


@dataclass(frozen=True)
class DocumentSection:
    """Marks where a section starts in a document's text."""

    title: str
    url: str | None  # None if it has no anchor
    level: int  # 1 to 6 for a heading, and otherwise 0
    start: int


@dataclass(frozen=True)
class Document:
    """Holds the text of an indexed page, or of one of its sections."""

    url: str
    title: str
    text: str
    sections: list[DocumentSection]
    section: str | None  # the title of the section, if only one was read
    language: str
    modified: int | None  # Unix time of the page's last change

    def to_dict(self) -> dict[str, Any]:
        """Returns the document in the form that /api/page gives."""
        return asdict(self)


def read_document(catalog: Catalog, url: str, groups: Groups) -> Document | None:
    """Reads a page that these groups can find. A URL with a section's anchor gives that section and its subsections."""
    address, _, fragment = url.strip().partition("#")
    # On a scripted site a fragment may be a page of its own, or such a page and an anchor: `#/travel?id=trains`.
    tries = (url.strip(), f"{address}#{fragment.partition('?id=')[0]}", address)
    for key in dict.fromkeys(key_of(catalog_url(page_url)) for page_url in tries):
        if catalog.is_shown(key) and (page := catalog.page(key)) and may_read(groups, audience_of(page[1].readers)):
            return _document(*page, _find_section(*page, fragment), sites.page_facts(catalog, key).modified)
    return None


def _find_section(url: str, content: Content, fragment: str) -> int | None:
    """Returns the number of the section that a fragment leads to."""
    anchor, has_text, text = fragment.partition(_TEXT_FRAGMENT)
    numbered = list(enumerate(content.sections))
    first = next((n for n, s in numbered if s.anchor and s.anchor in (anchor, unquote(anchor))), None)
    if has_text:
        quoted = unquote(re.sub(r"^text=|,-.*", "", text))
        for number, section in numbered[first or 0 :]:
            is_likely = quoted in (
                section.title[: len(quoted)],
                content.text[section.start : section.start + len(quoted)],
            )
            if is_likely and unquote(section_url(url, content, section)).endswith(unquote(has_text + text)):
                return number
    return first


def _document(url: str, content: Content, number: int | None, modified: int | None) -> Document:
    sections, start, end = content.sections, 0, len(content.text)
    if number is not None:
        chosen, later = sections[number], sections[number + 1 :]
        start = chosen.start
        end = next((s.start for s in later if s.start > start and _ends(chosen, s)), end)
        sections = [chosen, *(s for s in later if s.start < end)]
    # Masked piece by piece, since masking changes lengths.
    pieces = [mask_page_text(content.text[a:b]) for a, b in pairwise([start, *(s.start for s in sections), end])]
    marks, position, seen = [], 0, {""}
    for section, before in zip(sections, pieces, strict=False):
        position += len(before)
        link = None if section.anchor in seen else anchor_url(url, section.anchor)
        marks.append(DocumentSection(mask_page_text(plain(section.title)), link, section.level, position))
        seen.add(section.anchor)
    title, language = mask_page_text(plain(content.title)), content.language or content.detected_language
    return Document(url, title, "".join(pieces), marks, None if number is None else marks[0].title, language, modified)


def _ends(section: Section, later: Section) -> bool:
    return not section.level or 0 < later.level <= section.level
