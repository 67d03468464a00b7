"""Parses Word documents with anydoc."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import anydoc
from lxml import etree

from crawlbus_fetcher.parsers.base import Job, ParseError, too_large
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import (
    BREAK,
    MAX_DESCRIPTION_LENGTH,
    clean_line,
    fallback_title,
    join_sections,
    language_tag,
)
from crawlbus_shared.items import Page, Section

_MAX_ELEMENTS = 2_000_000  # in one part; anydoc reads no more
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_IMAGE = re.compile(rb"<\w+:blip\b")
_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")


def parse(job: Job, directives: Directives) -> Page:
    """Read a document's text and notes, with a section for each heading."""
    parts = _unzip(job.body.content, job.limits.document_bytes)
    try:
        properties, styles = (_parse_xml(parts.get(name, b"<a/>")) for name in ("docProps/core.xml", "word/styles.xml"))
        for name in filter(_TEXT_PART.fullmatch, parts):
            parts[name] = _simplify(_parse_xml(parts[name]))
        document = anydoc.to_document(_zip(parts), "docx")
    except anydoc.ResourceLimitError as error:
        raise ParseError("too-large", f"The Word document is too complex: {error}.") from error
    except anydoc.MissingPartError as error:
        raise ParseError("unsupported", "It is a zip archive, and not a Word document.") from error
    except (anydoc.ConvertError, etree.XMLSyntaxError) as error:
        raise _damaged(error) from error
    blocks = document.blocks + [block for note in document.notes for block in note.blocks]
    text, sections = join_sections(_paragraphs(blocks))
    title, description, subject, language = (
        clean_line(properties.findtext(f"{{*}}{name}", ""), MAX_DESCRIPTION_LENGTH)
        for name in ("title", "description", "subject", "language")
    )
    style_languages = styles.xpath("//*[local-name()='lang']/@*[local-name()='val']")
    return Page(
        url=job.body.url,
        version=0,
        title=clean_line(title) or (sections[0].title if sections else fallback_title(text, job.body.url)),
        text=text,
        description=description or subject,
        language=language_tag(language, *style_languages[:1]),
        images=sum(len(_IMAGE.findall(xml)) for name, xml in parts.items() if _TEXT_PART.fullmatch(name)),
        sections=sections,
    )


def _damaged(cause: object) -> ParseError:
    return ParseError("failed", f"The Word document is damaged or encrypted: {cause}.")


def _unzip(content: bytes, limit: int) -> dict[str, bytes]:
    """Unpack the XML parts, by name, if together they are within the limit."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename.endswith((".xml", ".rels"))]
            if sum(entry.file_size for entry in entries) > limit:
                raise too_large("document_bytes", limit)
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise _damaged("Word does not use this compression")  # zipfile would unpack it without a bound
            return {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}
    except _ZIP_ERRORS as error:
        raise _damaged(error) from error


def _zip(parts: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _parse_xml(xml: bytes) -> etree._Element:
    """Parse a part strictly, since anydoc would silently read only the start of a damaged one."""
    if xml.count(b"<") - xml.count(b"</") > _MAX_ELEMENTS:
        raise ParseError("too-large", f"The Word document has more than {_MAX_ELEMENTS:,} XML elements.")
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, huge_tree=True))
    if root.getroottree().docinfo.doctype:
        raise _damaged("it declares a document type, which could define entities")
    return root


def _simplify(root: etree._Element) -> bytes:
    """Rewrite what anydoc skips (form controls, merged cells, ruby, hard hyphens, shapes) or turns into LaTeX."""
    w = f"{{{etree.QName(root).namespace or ''}}}"
    etree.strip_elements(root, w + "sdtPr", w + "sdtEndPr", w + "vMerge", w + "hMerge", w + "rt")
    etree.strip_tags(root, w + "sdt", w + "sdtContent", w + "customXml", w + "ins", w + "moveTo", "{*}oMathPara")
    for element in list(root.iter(w + "ruby", w + "noBreakHyphen")):
        text = "".join(run.text or "" for run in element.iter(w + "t")) or "-"
        element.clear()
        element.tag, element.text = w + "t", text
    for formula in list(root.iter("{*}oMath")):
        text = "".join(run.text or "" for run in formula.iter("{*}t"))
        formula.clear()
        formula.tag, etree.SubElement(formula, w + "t").text = w + "r", text
    for shape in list(root.iter("{*}txBody")):
        for element in shape.iter("*"):
            element.tag = w + etree.QName(element).localname
        shape.tag = w + "txbxContent"
    return etree.tostring(root, encoding="utf-8")


def _paragraphs(blocks: list[anydoc.Block]) -> Iterator[tuple[Section | None, str]]:
    """Yield the text of each paragraph, with the section that it opens if it is a heading."""
    for block in blocks:
        if block.list:
            for item in block.list.items:
                yield from _paragraphs(item.blocks)
        elif block.table:
            for cell in (slot.cell for row in block.table.grid for slot in row):
                yield from _paragraphs(cell.blocks if cell else [])
        elif block.blocks:
            yield from _paragraphs(block.blocks)
        else:
            text = _inline_text(block.content or []) or (block.text or "").replace("\n", BREAK)
            yield Section(clean_line(text), level=min(block.level, 6)) if block.level else None, text


def _inline_text(inlines: list[anydoc.Inline]) -> str:
    return "".join(
        BREAK if inline.kind == "line_break" else inline.text or _inline_text(inline.content or [])
        for inline in inlines
    )
