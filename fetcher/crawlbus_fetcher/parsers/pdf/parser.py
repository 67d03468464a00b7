"""Parses a PDF file into a section for each page, and names what it cannot read."""

import logging
import re
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import pypdfium2
from pypdfium2 import raw

from crawlbus_fetcher.parsers.base import Job, ParseError, too_large
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.dates import pdf_change
from crawlbus_fetcher.parsers.pdf.annotations import read_annotations
from crawlbus_fetcher.parsers.pdf.glyphs import Glyphs
from crawlbus_fetcher.parsers.pdf.hyphens import resolve_hyphens
from crawlbus_fetcher.parsers.pdf.ocr import OcrError, is_scan, ocr_deadline, recognise
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import BREAK
from crawlbus_shared.items import Page

_DOT_LEADER = re.compile(r"(?:\. ?){5,}")  # in a table of contents
_LANGUAGE = re.compile(rb"/Lang\s?\(([A-Za-z0-9-]{2,20})\)")
_MAX_PAGE_RANGES = 10

logging.getLogger("pypdfium2").setLevel(logging.ERROR)  # or it advises building PDFium anew, for each XFA form


@dataclass
class _PdfPage:
    number: int
    text: str = ""  # in lines
    notes: str = ""  # form values and comments
    needs_ocr: bool = False
    problem: str = ""  # why some of it was not read


def parse(job: Job, directives: Directives) -> Page:
    """Read a PDF's text, form values, comments, links, attachments and metadata."""
    builder, deadline = PageBuilder(job), ocr_deadline(job.limits.parse_seconds)
    try:
        with closing(pypdfium2.PdfDocument(job.body.content)) as document:
            document.init_forms()
            if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
                builder.unread.append("its XFA form")
            title, subject, date = (_metadata(document, key) for key in ("Title", "Subject", "ModDate"))
            pages = _read_pages(document, builder)
            if job.ocr:
                _read_scans(document, pages, deadline)
            _add_pages(pages, builder)
            _add_attachments(document, builder)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ParseError("unsupported", "The PDF needs a password or a key.") from None
        raise ParseError("failed", f"The PDF is damaged: {error}") from error
    language = _LANGUAGE.search(job.body.content)
    page = builder.build(title, description=subject, language=language[1].decode() if language else "")
    if not page.text:
        raise _explain_empty(pages, page.unread, job.ocr)
    page.modified = pdf_change(date)
    return page


def _metadata(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeError:
        return ""


def _read_pages(document: pypdfium2.PdfDocument, builder: PageBuilder) -> list[_PdfPage]:
    pages = []
    size, limit = 0, builder.job.limits.document_bytes
    for index in range(len(document)):
        try:
            page = _read_page(document, index, builder)
        except pypdfium2.PdfiumError:
            page = _PdfPage(index + 1, problem="damaged")
        if (size := size + len(page.text) + len(page.notes)) > limit:
            raise too_large("document_bytes", limit)
        pages.append(page)
    return pages


def _read_page(document: pypdfium2.PdfDocument, index: int, builder: PageBuilder) -> _PdfPage:
    with closing(document[index]) as source, closing(source.get_textpage()) as text_page:
        glyphs = Glyphs(text_page)
        page = _PdfPage(index + 1, glyphs.read(), "\n".join(read_annotations(source, builder)))
        if glyphs.is_garbled():
            page.needs_ocr, page.problem = True, "a font with no character map; --ocr reads it"
        elif is_scan(source, page.text):
            page.needs_ocr, page.problem = True, "a scan or a picture; --ocr reads it"
    return page


def _read_scans(document: pypdfium2.PdfDocument, pages: list[_PdfPage], deadline: float) -> None:
    for page in pages:
        if page.needs_ocr:
            try:
                text = recognise(document, page.number - 1, deadline)
            except OcrError as error:
                page.problem = str(error)
                continue
            words = set(text.split())
            missed = [line for line in page.text.splitlines() if line.isprintable() and not words >= set(line.split())]
            page.text, page.problem = "\n".join([text, *missed]), ""


def _add_pages(pages: list[_PdfPage], builder: PageBuilder) -> None:
    numbers, texts = defaultdict(list), resolve_hyphens([page.text for page in pages])
    builder.add_written_links("\n".join(texts), is_wrapped=True)
    for page, text in zip(pages, texts, strict=True):
        builder.open_section(f"Page {page.number}", level=0, anchor=f"page={page.number}")
        builder.add(_join_lines(text))
        builder.add(BREAK.join(page.notes.replace(BREAK, "").splitlines()))
        if page.problem:
            numbers[page.problem].append(page.number)
    builder.unread += [f"the text of {_name_pages(each)} ({problem})" for problem, each in numbers.items()]


def _add_attachments(document: pypdfium2.PdfDocument, builder: PageBuilder) -> None:
    files = []
    size, limit = 0, builder.job.limits.document_bytes
    for index in range(document.count_attachments()):
        try:
            attachment = document.get_attachment(index)
            file = Embedded(attachment.get_name(), bytes(attachment.get_data()))
        except (pypdfium2.PdfiumError, UnicodeError):
            builder.unread.append("an attachment (failed)")
            continue
        if (size := size + len(file.content)) > limit:
            builder.unread.append("some attachments (too-large)")
            break
        files.append(file)
    builder.attach(files, "the attachment")


def _join_lines(text: str) -> str:
    """Join lines into blocks. A line that is nearly full and ends no sentence is taken to continue."""
    lines = _DOT_LEADER.sub(" ", text.replace(BREAK, "")).splitlines()
    full = max(50, 0.7 * max(map(len, lines), default=0))
    return "".join(line + (" " if len(line) > full and not line.endswith((".", "!", "?")) else BREAK) for line in lines)


def _name_pages(numbers: list[int]) -> str:
    """Write ascending page numbers as "page 2" or "pages 1-3, 7"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MAX_PAGE_RANGES]]
    others = sum(map(len, runs[_MAX_PAGE_RANGES:]))
    return f"page{'s' * (len(numbers) > 1)} {', '.join(ranges)}{f' and {others} more' if others else ''}"


def _explain_empty(pages: list[_PdfPage], unread: list[str], has_ocr: bool) -> ParseError:
    if not has_ocr and any(page.needs_ocr for page in pages):
        return ParseError("unsupported", "The PDF has no text; it may be a scan, which --ocr reads.")
    if unread:
        reason = "failed" if any(page.problem for page in pages) else "unsupported"
        return ParseError(reason, f"The PDF is empty without {'; '.join(unread)}.")
    return ParseError("unsupported", f"The PDF has no text{', and OCR found none' if has_ocr else ''}.")
