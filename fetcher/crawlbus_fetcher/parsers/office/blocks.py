"""Reads documents with anydoc."""

from collections.abc import Iterator

import anydoc

from crawlbus_fetcher.parsers.base import ParseError
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.package import damaged, encrypted
from crawlbus_fetcher.parsers.text import BREAK


def convert(content: bytes, kind: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(content, kind)
    except anydoc.EncryptedError:
        raise encrypted() from None
    except anydoc.ResourceLimitError as error:
        raise ParseError("too-large", f"The file is too complex: {error}.") from error
    except anydoc.ConvertError as error:
        raise damaged(error) from error


def add_document(builder: PageBuilder, document: anydoc.Document, is_aside: bool = False) -> None:
    """Add a document's paragraphs, with a section for each heading, and its notes as asides."""
    for block in _paragraphs(document.blocks):
        text = _text(builder, block)
        if block.level and not is_aside:
            builder.open_section(text, block.level)
        builder.add(text, is_aside)
    for note in document.notes:
        for block in _paragraphs(note.blocks):
            builder.add(_text(builder, block), is_aside=True)


def _paragraphs(blocks: list[anydoc.Block]) -> Iterator[anydoc.Block]:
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
            yield block


def _text(builder: PageBuilder, block: anydoc.Block) -> str:
    text = "".join(_inline_texts(builder, block.content or [])) or (block.text or "").replace("\n", BREAK)
    builder.add_written_links(text)
    return text


def _inline_texts(builder: PageBuilder, inlines: list[anydoc.Inline]) -> Iterator[str]:
    for inline in inlines:
        text = inline.text or "".join(_inline_texts(builder, inline.content or []))
        if inline.target and inline.target.kind != "anchor":
            builder.add_link(inline.target.value, text)
        elif inline.kind == "image":
            builder.images += 1
            builder.add(inline.alt or "", is_aside=True)
        yield BREAK if inline.kind == "line_break" else text
