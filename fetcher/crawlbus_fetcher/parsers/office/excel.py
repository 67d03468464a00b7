"""Parses Excel workbooks.

The cells come from office-oxide's plain text, since its model is far larger and ends at row 10,000.
"""

import re

from lxml import etree

from crawlbus_fetcher.parsers.base import Job, too_large
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.microsoft import descendants, model_of, open_document
from crawlbus_fetcher.parsers.office.ooxml import Package
from crawlbus_fetcher.parsers.office.package import check_xml, parse_xml, zipped
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_SHEET_MARK = "\ufdd0"  # a character that Unicode keeps for a program's own use
_TEXT_PART = re.compile(r"xl/(?:worksheets/[^/]+|sharedStrings)\.xml")
_COMMENTS = re.compile(r"xl/comments[^.]*\.xml")
_LINK_FORMULA = re.compile(rb'HYPERLINK\((?:"|&quot;)([^"<]*?)(?:"|&quot;)\s*[,)]')
_MARKDOWN_HEADING = re.compile(r"^## (.+)", re.M)
_MAX_MODEL_CELLS = 200_000  # each takes about a kilobyte


def parse(job: Job, directives: Directives) -> Page:
    """Read a workbook, with a section for each sheet and a line for each row."""
    return _read_xlsx(job) if job.body.content.startswith(b"PK") else _read_xls(job)


def _read_xlsx(job: Job) -> Page:
    builder, package = PageBuilder(job), Package(job, "xl/")
    parts = package.parts
    for name in filter(_TEXT_PART.fullmatch, parts):
        check_xml(parts[name])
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
    _add_sheets(builder, open_document(zipped(parts), "xlsx").plain_text())
    for each in package.relationships:
        if each.kind == "hyperlink":
            builder.add_link(each.target)
    return package.finish(builder, is_prose=False)


def _read_xls(job: Job) -> Page:
    builder, document = PageBuilder(job), open_document(job.body.content, "xls")
    text, start = f"\n\n{document.plain_text()}\n", 0
    for name in _MARKDOWN_HEADING.findall(document.to_markdown()):
        if (found := text.find(f"\n\n{name}\n", start)) >= 0:
            start = found + 2
            text = text[:start] + _SHEET_MARK + text[start:]
    _add_sheets(builder, text)
    if text.count("\t") + text.count("\n") > _MAX_MODEL_CELLS:
        builder.unread.append("the targets of its links")
        return builder.build(is_prose=False)
    model = model_of(document)
    for node in (node for sheet in model.sections for node in descendants(sheet.elements)):
        builder.add_link(node.hyperlink or "", node.text)
    title = model.metadata.title or ""  # which office-oxide fills with the first sheet's name if there is none
    return builder.build("" if f"{_SHEET_MARK}{title}\n" in text else title, is_prose=False)


def _add_sheets(builder: PageBuilder, text: str) -> None:
    if len(text) > (limit := builder.job.limits.document_bytes):  # before any copy is made
        raise too_large("document_bytes", limit)
    before, *sheets = text.split(_SHEET_MARK)
    builder.add_lines(before)
    for sheet in sheets:
        builder.open_section(sheet.partition("\n")[0])
        builder.add_lines(sheet)
