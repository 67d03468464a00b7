"""PDF, with one section for each page."""

import re
from collections.abc import Iterator
from contextlib import closing

import pypdfium2

from crawlbus_fetcher.parsers.base import Refusal, too_large
from crawlbus_fetcher.parsers.mime import Media
from crawlbus_fetcher.parsers.text import (
    BREAK,
    DESCRIPTION_CHARACTERS,
    as_phrase,
    first_line_or_file_name,
    join_sections,
    language_tag,
)
from crawlbus_shared.items import Page, Section

# What authoring tools write when the author gave no title.
_PLACEHOLDER_TITLE = re.compile(r"untitled.{0,10}|microsoft \w+ - .*|.*\.(?:docx?|dvi|indd|odt|pdf|pptx?|tex)", re.I)
_DOT_LEADER = re.compile(r"(?:\. ?){5,}")  # in a table of contents
_LANGUAGE = re.compile(rb"/Lang\s?\(([A-Za-z0-9-]{2,20})\)")


def read_pdf(content: bytes, url: str, limit: int) -> Page:
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            title, subject = (_metadata(document, key) for key in ("Title", "Subject"))
            text, sections = join_sections(_pages(document, limit))
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise Refusal("unsupported", "The PDF needs a password.") from None
        raise Refusal("failed", f"The PDF is damaged: {error}") from None
    if not text:
        raise Refusal("unsupported", "The PDF has no text; it may be a scan.")
    language = _LANGUAGE.search(content)
    return Page(
        url=url,
        version=0,
        title=as_phrase(title)
        if title and not _PLACEHOLDER_TITLE.fullmatch(title)
        else first_line_or_file_name(text, url),
        text=text,
        description=subject,
        language=language_tag(language[1].decode()) if language else "",
        content_type=Media.PDF.value,
        sections=sections,
    )


def _metadata(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return as_phrase(document.get_metadata_value(key), DESCRIPTION_CHARACTERS)
    except UnicodeError:
        return ""


def _pages(document: pypdfium2.PdfDocument, limit: int) -> Iterator[tuple[Section, str]]:
    size = 0
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as text_page:
            text = text_page.get_text_range()
        size += len(text)
        if size > limit:
            raise too_large("document_bytes", limit)
        yield Section(f"Page {number}", f"page={number}"), _as_blocks(text)


def _as_blocks(text: str) -> str:
    """A PDF knows only lines. One that is nearly full and ends no sentence is taken to run on."""
    lines = _DOT_LEADER.sub(" ", text.replace(BREAK, "")).splitlines()
    full = max(50, 0.7 * max(map(len, lines), default=0))
    return "".join(line + (" " if len(line) > full and not line.endswith((".", "!", "?")) else BREAK) for line in lines)
