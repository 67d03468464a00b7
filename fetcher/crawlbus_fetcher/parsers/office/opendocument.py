"""Parses OpenDocument texts, spreadsheets and presentations.

anydoc reads the most from a text, so each sheet, slide, chart, comment and header is handed to it as one.
"""

from collections.abc import Iterable

from lxml import etree

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.blocks import add_document, convert
from crawlbus_fetcher.parsers.office.package import damaged, encrypted, parse_xml, text_of, unzip, zipped
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_OFFICE, _TEXT, _TABLE, _DRAW, _STYLE, _PRESENTATION = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "text", "table", "drawing", "style", "presentation")
)
_HREF = "{http://www.w3.org/1999/xlink}href"
_PARAGRAPHS = (_TEXT + "p", _TEXT + "h")
# Fields that hold a placeholder or are filled in for each page, and text that a reader does not see in the line.
_NOT_TEXT = [_TEXT + name for name in ("page-number", "page-count", "sheet-name", "tracked-changes", "ruby-text")]


def parse(job: Job, directives: Directives) -> Page:
    """Read a document, with a section for each heading, sheet or slide."""
    parts = unzip(job)
    if b"encryption-data" in parts.get("META-INF/manifest.xml", b""):
        raise encrypted()
    if (body := parse_xml(parts.get("content.xml")).find(f"{_OFFICE}body/*")) is None:
        raise damaged("it has no content")
    builder, is_workbook = PageBuilder(job), body.tag == _OFFICE + "spreadsheet"
    if is_workbook:
        for sheet in body.iterfind(_TABLE + "table"):
            builder.open_section(name := sheet.get(_TABLE + "name", ""))
            builder.add(name)
            _add(builder, sheet, parts)
    elif slides := body.findall(_DRAW + "page"):
        for number, slide in enumerate(slides, 1):
            titles = [frame for frame in slide if frame.get(_PRESENTATION + "class") == "title"]
            title = " ".join(_plain_text(line) for frame in titles for line in frame.iter(*_PARAGRAPHS))
            builder.open_section(title.strip() or f"Slide {number}")
            slide[:0] = titles
            _add(builder, slide, parts)
        for footer in body.iter(_PRESENTATION + "header-decl", _PRESENTATION + "footer-decl"):
            builder.add(footer.text or "", is_aside=True)
    else:
        _add(builder, body, parts)
    for margin in parse_xml(parts.get("styles.xml")).iterfind(f".//{_STYLE}master-page/{_STYLE}*"):
        if margin.get(_STYLE + "display") != "false":
            _add(builder, margin, parts, is_aside=True)
    meta = parse_xml(parts.get("meta.xml"))
    return builder.build(
        text_of(meta, "title"),
        description=text_of(meta, "description") or text_of(meta, "subject"),
        language=text_of(meta, "language"),
        is_prose=not is_workbook,
    )


def _add(builder: PageBuilder, element: etree._Element, parts: dict[str, bytes], is_aside: bool = False) -> None:
    """Add what an element holds, and then its comments and its embedded charts and documents."""
    etree.strip_elements(element, *_NOT_TEXT, with_tail=False)
    comments = [line for comment in element.iter(_OFFICE + "annotation") for line in _paragraphs(comment)]
    etree.strip_elements(element, _OFFICE + "annotation", with_tail=False)
    objects = [each.get(_HREF, "").removeprefix("./") for each in element.iter(_DRAW + "object", _DRAW + "object-ole")]
    for link in element.iter(_TEXT + "a"):
        link.set(_HREF, link.get(_HREF, "").removeprefix("../"))  # the package itself counts as a folder
    is_text = element.tag == _OFFICE + "text"
    builder.images += 0 if is_text else sum(1 for _ in element.iter(_DRAW + "image"))
    _add_paragraphs(builder, list(element) if is_text else _paragraphs(element), is_aside)
    _add_paragraphs(builder, comments, is_aside or is_text)
    for name in dict.fromkeys(objects):
        if xml := parts.pop(f"{name.rstrip('/')}/content.xml", None):
            _add_paragraphs(builder, _paragraphs(parse_xml(xml)), is_aside or is_text)
        else:
            builder.unread.append("an embedded object")


def _paragraphs(element: etree._Element) -> list[etree._Element]:
    """List the paragraphs without the shapes and cells around them, so that a repeated cell is read once."""
    paragraphs = []
    walker = etree.iterwalk(element, events=("start",), tag=(*_PARAGRAPHS, _TABLE + "table-row"))
    for _, found in walker:
        if found.tag in _PARAGRAPHS:
            paragraphs.append(found)
        else:
            paragraphs.append(row := etree.Element(_TEXT + "p"))
            for cell in list(found.iter(*_PARAGRAPHS)):
                cell.tag, cell.tail = _TEXT + "span", " "
                row.append(cell)
            etree.strip_tags(row, _TEXT + "span")
        walker.skip_subtree()
    return paragraphs


def _add_paragraphs(builder: PageBuilder, paragraphs: Iterable[etree._Element], is_aside: bool) -> None:
    root = etree.Element(_OFFICE + "document-content", nsmap={"text": _TEXT.strip("{}")})
    etree.SubElement(etree.SubElement(root, _OFFICE + "body"), _OFFICE + "text").extend(paragraphs)
    add_document(builder, convert(zipped({"content.xml": etree.tostring(root, encoding="utf-8")}), "odt"), is_aside)


def _plain_text(paragraph: etree._Element) -> str:
    for space in paragraph.iter(_TEXT + "s", _TEXT + "tab", _TEXT + "line-break"):
        space.text = " "
    return "".join(paragraph.itertext())
