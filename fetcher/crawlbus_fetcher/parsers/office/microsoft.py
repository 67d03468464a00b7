"""Reads the formats of Microsoft Office, old and new, with office-oxide."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Literal, TypeAlias

import anydoc
import msgspec
import office_oxide
from msgspec import Struct

from crawlbus_fetcher.parsers.base import ParseError
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.package import damaged, encrypted
from crawlbus_fetcher.parsers.text import BREAK

Kind: TypeAlias = Literal["doc", "docx", "ppt", "pptx", "xls", "xlsx"]
_NOTES = ("footnote", "endnote")  # comments count as endnotes


class Node(Struct, gc=False):
    """Any element of office-oxide's document model, with only the fields that lead to text."""

    type: str = ""
    text: str = ""
    level: int = 0
    hyperlink: str | None = None
    alt_text: str | None = None
    format: str | None = None  # of a picture
    caption: str | None = None
    content: "tuple[Node, ...] | str" = ()  # a string in a block of code
    items: "tuple[Node, ...]" = ()
    nested: "Node | None" = None
    rows: "tuple[Node, ...]" = ()
    cells: "tuple[Node, ...]" = ()

    @property
    def children(self) -> "tuple[Node, ...]":
        content = (Node("paragraph", content=(Node("text", self.content),)),) if isinstance(self.content, str) else None
        return (*(content or self.content), *self.items, *self.rows, *self.cells, *filter(None, [self.nested]))


class Part(Struct):
    """A slide, a sheet, or a run of pages with the same layout."""

    title: str | None = None
    elements: tuple[Node, ...] = ()
    speaker_notes: tuple[Node, ...] | None = None
    header: Node | None = None
    footer: Node | None = None
    first_page_header: Node | None = None
    first_page_footer: Node | None = None
    even_page_header: Node | None = None
    even_page_footer: Node | None = None

    @property
    def margins(self) -> tuple[Node, ...]:
        headers = (self.first_page_header, self.header, self.even_page_header)
        return tuple(filter(None, (*headers, self.first_page_footer, self.footer, self.even_page_footer)))


class Metadata(Struct):
    title: str | None = None
    description: str | None = None
    subject: str | None = None
    text_truncated: bool = False


class Model(Struct):
    metadata: Metadata
    sections: list[Part]


def open_document(content: bytes, kind: Kind) -> office_oxide.Document:
    try:
        return office_oxide.Document.from_bytes(content, kind)
    except office_oxide.OfficeOxideError as error:
        if not content.startswith(b"PK") and _is_encrypted(content, kind):
            raise encrypted() from None
        raise damaged(error) from error


def _is_encrypted(content: bytes, kind: Kind) -> bool:
    """Tell an encrypted file from a damaged one, which office-oxide's single type of error does not."""
    if "EncryptedPackage".encode("utf-16le") in content:
        return True
    with suppress(anydoc.ConvertError):
        try:
            anydoc.to_document(content, "xlsx" if kind == "xls" else kind)
        except anydoc.EncryptedError:
            return True
    return False


def model_of(document: office_oxide.Document) -> Model:
    try:
        return msgspec.json.decode(document.to_ir_json(), type=Model)
    except RecursionError:
        raise ParseError("too-large", "The file is too complex: it is nested too deeply.") from None


def add_nodes(builder: PageBuilder, nodes: tuple[Node, ...], headings: bool = False, is_aside: bool = False) -> None:
    """Add the text and links of block elements, with a section for each heading if `headings` is set."""
    for node in nodes:
        if node.type == "image":
            builder.images += 1
            builder.add_link(node.hyperlink or "", node.alt_text or "")
        if node.type not in ("paragraph", "heading"):
            builder.add(node.caption or "", is_aside)
            add_nodes(builder, node.children, headings, is_aside or (headings and node.type in _NOTES))
            continue
        text = "".join(_runs(builder, node))
        if node.level and headings and not is_aside:
            builder.open_section(text, node.level)
        builder.add(text, is_aside)
        builder.add_written_links(text)


def _runs(builder: PageBuilder, paragraph: Node) -> Iterator[str]:
    for href, runs in groupby(paragraph.children, lambda run: run.hyperlink):
        text = "".join(BREAK if run.type == "line_break" else run.text for run in runs).replace("\u2011", "-")
        builder.add_link(href or "", text)
        yield text


def descendants(nodes: tuple[Node, ...]) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from descendants(node.children)


def note_losses(builder: PageBuilder, model: Model, kind: Kind) -> None:
    """Name what office-oxide could not read."""
    if model.metadata.text_truncated:
        builder.unread.append("a part that is damaged or nested too deeply")
    if kind in ("doc", "ppt"):
        nodes = (node for part in model.sections for node in descendants(part.elements))
        if any(node.type == "image" and node.alt_text and not node.format for node in nodes):
            builder.unread.append("an embedded object")
