"""Parses Excel workbooks.

The cells come from office-oxide's plain text, since its model is far larger and ends at row 10,000.
"""

import re

import office_oxide
from lxml import etree

from crawlbus_fetcher.parsers.base import Job, ParseError, too_large
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.microsoft import descendants, model_of, open_document
from crawlbus_fetcher.parsers.office.number_formats import apply_formats, mark_formats, shown_cells
from crawlbus_fetcher.parsers.office.ooxml import Package
from crawlbus_fetcher.parsers.office.package import check_xml, parse_xml, zipped
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_SHEET_MARK = "\ufdd0"  # a character that Unicode keeps for a program's own use
_TEXT_PART = re.compile(r"xl/(?:worksheets/[^/]+|sharedStrings)\.xml")
_COMMENTS = re.compile(r"xl/comments[^.]*\.xml")
_LINK_FORMULA = re.compile(rb'HYPERLINK\((?:"|&quot;)([^"<]*?)(?:"|&quot;)\s*[,)]')
_UNSAVED_RESULT = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>(?!HYPERLINK)[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_CODES = re.compile(r"_x00[01][\dA-F]_|&\[[A-Z][a-z]+\]")  # for a control character, and for a field in a header
_MARKDOWN_HEADING = re.compile(r"^## (.+)", re.M)
_MAX_MODEL_CELLS = 200_000  # each takes kilobytes


def parse(job: Job, directives: Directives) -> Page:
    """Read a workbook, with a section for each sheet and a line for each row."""
    return _read_xlsx(job) if job.body.content.startswith(b"PK") else _read_xls(job)


def _read_xlsx(job: Job) -> Page:
    builder, package = PageBuilder(job), Package(job, "xl/")
    parts = package.parts
    for name in filter(_TEXT_PART.fullmatch, parts):
        check_xml(parts[name])
        if _UNSAVED_RESULT.search(parts[name]):
            builder.unread.append("the results of formulas that were never calculated")
        for url in _LINK_FORMULA.findall(parts[name]):
            builder.add_link(url.decode(errors="replace").replace("&amp;", "&"))
    for name in filter(_COMMENTS.fullmatch, parts):
        etree.strip_elements(comments := parse_xml(parts[name]), "{*}commentPr")  # its numbers would pass for text
        parts[name] = etree.tostring(comments)
    if "xl/workbook.xml" in parts:
        workbook = parse_xml(parts["xl/workbook.xml"])
        for sheet in workbook.iter("{*}sheet"):
            sheet.set("name", _SHEET_MARK + sheet.get("name", ""))
        parts["xl/workbook.xml"] = etree.tostring(workbook)
    text = _plain_text(job, open_document(zipped(mark_formats(parts)), "xlsx"))
    _add_sheets(builder, apply_formats(text, parts))
    for each in package.relationships:
        if each.kind == "hyperlink":
            builder.add_link(each.target)
    return package.finish(builder, is_prose=False)


def _read_xls(job: Job) -> Page:
    builder, document = PageBuilder(job), open_document(job.body.content, "xls")
    text, start = f"\n\n{_plain_text(job, document)}\n", 0
    for name in _MARKDOWN_HEADING.findall(document.to_markdown()):
        if (found := text.find(f"\n\n{name}\n", start)) >= 0:
            start = found + 2
            text = text[:start] + _SHEET_MARK + text[start:]
    if text.count("\t") + text.count("\n") > _MAX_MODEL_CELLS:
        _add_sheets(builder, text)
        builder.unread += ["the targets of its links", "its number formats"]
        return builder.build(is_prose=False)
    _add_sheets(builder, _with_shown_numbers(builder, text))
    model = model_of(document)
    for node in (node for sheet in model.sections for node in descendants(sheet.elements)):
        builder.add_link(node.hyperlink or "", node.text)
    title = model.metadata.title or ""  # which office-oxide fills with the first sheet's name if there is none
    return builder.build("" if f"{_SHEET_MARK}{title}\n" in text else title, is_prose=False)


def _with_shown_numbers(builder: PageBuilder, text: str) -> str:
    """Add to each sheet of an XLS file the numbers that look different in their formats."""
    try:
        shown = dict(shown_cells(builder.job.body.content))
    except ParseError:
        builder.unread.append("its number formats")
        return text
    before, *sheets = text.split(_SHEET_MARK)
    for index, sheet in enumerate(sheets):
        known = set(sheet.split())
        cells = shown.get(sheet.partition("\n")[0]) or shown.pop("", [])
        sheets[index] += "\t".join(cell for cell in dict.fromkeys(cells) if not known.issuperset(cell.split()))
    return _SHEET_MARK.join([before, *sheets])


def _plain_text(job: Job, document: office_oxide.Document) -> str:
    if len(text := document.plain_text()) > job.limits.document_bytes:  # before any copy is made
        raise too_large("document_bytes", job.limits.document_bytes)
    return _CODES.sub(" ", text)


def _add_sheets(builder: PageBuilder, text: str) -> None:
    before, *sheets = text.split(_SHEET_MARK)
    builder.add_lines(before)
    for sheet in sheets:
        builder.open_section(sheet.partition("\n")[0])
        builder.add_lines(sheet)
