"""Parses PDF files with PDFium."""

import re
from collections.abc import Iterator
from contextlib import closing

import pypdfium2

from crawlbus_fetcher.parsers.base import Job, ParseError, too_large
from crawlbus_fetcher.parsers.names import choose_title
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import (
    BREAK,
    MAX_DESCRIPTION_LENGTH,
    clean_line,
    join_sections,
    language_tag,
)
from crawlbus_shared.items import Page, Section

_DOT_LEADER = re.compile(r"(?:\. ?){5,}")  # in a table of contents
_LANGUAGE = re.compile(rb"/Lang\s?\(([A-Za-z0-9-]{2,20})\)")


def parse(job: Job, directives: Directives) -> Page:
    """Read a PDF's text and metadata, with a section for each page."""
    content, url = job.body.content, job.body.url
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            title, subject = (_metadata(document, key) for key in ("Title", "Subject"))
            text, sections = join_sections(_pages(document, job.limits.document_bytes))
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise ParseError("unsupported", "The PDF needs a password.") from None
        raise ParseError("failed", f"The PDF is damaged: {error}") from error
    if not text:
        raise ParseError("unsupported", "The PDF has no text; it may be a scan.")
    language = _LANGUAGE.search(content)
    return Page(
        url=url,
        version=0,
        title=choose_title(job.body, title, text=text),
        text=text,
        description=subject,
        language=language_tag(language[1].decode()) if language else "",
        sections=sections,
    )


def _metadata(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return clean_line(document.get_metadata_value(key), MAX_DESCRIPTION_LENGTH)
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
        yield Section(f"Page {number}", f"page={number}"), _join_lines(text)


def _join_lines(text: str) -> str:
    """Join lines into blocks. A line that is nearly full and ends no sentence is taken to continue."""
    lines = _DOT_LEADER.sub(" ", text.replace(BREAK, "")).splitlines()
    full = max(50, 0.7 * max(map(len, lines), default=0))
    return "".join(line + (" " if len(line) > full and not line.endswith((".", "!", "?")) else BREAK) for line in lines)
