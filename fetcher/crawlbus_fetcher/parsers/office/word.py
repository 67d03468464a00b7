"""Parses Word documents."""

import re

from lxml import etree

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.office.microsoft import Kind, Metadata, add_nodes, model_of, note_losses, open_document
from crawlbus_fetcher.parsers.office.ooxml import Package
from crawlbus_fetcher.parsers.office.package import parse_xml, zipped
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_TEXT_PART = re.compile(r"word/(?:document|footnotes|endnotes|comments|header|footer)\d*\.xml")
_TITLE_STYLE = re.compile(rb'(<(\w+):name \2:val=")Title"')
_STYLE_LANGUAGE = re.compile(rb'<\w+:lang [^>]*?:val="([\w-]+)')
# Some programs that generate documents leave these out.
_REQUIRED_PARTS = {
    "[Content_Types].xml": b'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>',
    "_rels/.rels": b"""<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
        <Relationship Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
        Id="main" Target="word/document.xml"/></Relationships>""",
}


def parse(job: Job, directives: Directives) -> Page:
    """Read a document with its notes, comments, headers and footers, and with a section for each heading."""
    builder = PageBuilder(job)
    if not job.body.content.startswith(b"PK"):
        metadata = _add_text(builder, job.body.content, "doc")
        return builder.build(metadata.title or "", description=metadata.description or metadata.subject or "")
    package = Package(job, "word/")
    parts = _REQUIRED_PARTS | package.parts
    for name in filter(_TEXT_PART.fullmatch, package.parts):
        root = parse_xml(parts[name])
        _recover_skipped(builder, root)
        _inline_chunks(builder, package, name, root)
        parts[name] = etree.tostring(root, encoding="utf-8")
        del root
    if styles := parts.get("word/styles.xml", b""):
        parts["word/styles.xml"] = _TITLE_STYLE.sub(rb'\1heading 1"', styles)
    _add_text(builder, zipped(parts), "docx")
    language = _STYLE_LANGUAGE.search(styles)
    return package.finish(builder, language[1].decode() if language else "")


def _add_text(builder: PageBuilder, content: bytes, kind: Kind) -> Metadata:
    model = model_of(open_document(content, kind))
    for part in model.sections:
        add_nodes(builder, part.elements, headings=True)
        add_nodes(builder, part.margins, is_aside=True)
    note_losses(builder, model, kind)
    return model.metadata


def _recover_skipped(builder: PageBuilder, root: etree._Element) -> None:
    """Recover what office-oxide skips: merged cells, aligned tabs, ruby, and shapes with the markup of a slide."""
    w = f"{{{etree.QName(root).namespace or ''}}}"
    etree.strip_elements(root, w + "vMerge", w + "hMerge", w + "rt")
    for tab in root.iter(w + "ptab"):
        tab.tag = w + "tab"
    for ruby in list(root.iter(w + "ruby")):
        text = "".join(run.text or "" for run in ruby.iter(w + "t"))
        ruby.clear()
        ruby.tag, ruby.text = w + "t", text
    for line in root.iterfind(".//{*}txBody/{*}p"):
        builder.add("".join(run.text or " " for run in line.iter("{*}t", "{*}br")), is_aside=True)


def _inline_chunks(builder: PageBuilder, package: Package, name: str, root: etree._Element) -> None:
    """Replace the HTML, MHTML, RTF or DOCX that Word would import on opening with paragraphs of its text."""
    w = f"{{{etree.QName(root).namespace or ''}}}"
    targets = {each.id: each.target for each in package.relationships if each.source == name}
    chunks = list(root.iter(w + "altChunk"))
    for chunk in chunks:
        target = targets.get("".join(chunk.values()), "")
        page = builder.read_embedded(Embedded(target, package.parts.get(target, b"")), "imported text", len(chunks))
        for line in page.text.split("\n") if page else ():
            chunk.addprevious(paragraph := etree.Element(w + "p"))
            etree.SubElement(etree.SubElement(paragraph, w + "r"), w + "t").text = line
        for link in page.links if page else ():
            builder.add_link(link.url, link.text)
    etree.strip_elements(root, w + "altChunk")
