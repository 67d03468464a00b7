"""Parses Jupyter notebooks."""

from typing import TypeAlias

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from crawlbus_fetcher.parsers import markdown
from crawlbus_fetcher.parsers.base import Body, Job, ParseError
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import BREAK, decode_text
from crawlbus_shared.items import Page

_Lines: TypeAlias = str | list[str]


class _Data(Struct):
    html: _Lines = field(name="text/html", default="")
    markdown: _Lines = field(name="text/markdown", default="")
    plain: _Lines = field(name="text/plain", default="")
    png: _Lines = field(name="image/png", default="")


class _Output(Struct):
    text: _Lines = ""
    ename: str = ""
    evalue: str = ""
    data: _Data = field(default_factory=_Data)


class _Cell(Struct):
    cell_type: str
    source: _Lines = ""
    input: _Lines = ""  # the code in format 3
    level: int = 0  # of a heading cell in format 3
    outputs: list[_Output] = []


class _Metadata(Struct):
    title: object = ""


class _Notebook(Struct):
    cells: list[_Cell] = []
    worksheets: "list[_Notebook]" = []  # where format 3 has its cells
    metadata: _Metadata = field(default_factory=_Metadata)


def parse(job: Job, directives: Directives) -> Page:
    """Read a notebook's prose, code and printed output, with a section for each heading."""
    try:
        notebook = msgspec.json.decode(decode_text(job.body), type=_Notebook)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ParseError("failed", f"The notebook is damaged: {error}.") from error
    builder = PageBuilder(job)
    for cell in (cell for sheet in (notebook, *notebook.worksheets) for cell in sheet.cells):
        source = "".join(cell.source or cell.input)
        if cell.cell_type in ("markdown", "heading"):
            _add_markdown(builder, f"{'#' * min(cell.level, 6)} {source}" if cell.level else source, directives)
        else:
            builder.add(source.replace("\n", BREAK))
        for output in cell.outputs:
            _add_output(builder, output, directives)
    return builder.build(notebook.metadata.title if isinstance(notebook.metadata.title, str) else "")


def _add_markdown(builder: PageBuilder, source: str, directives: Directives) -> None:
    body = Body(builder.job.body.url, source.encode(), "text/markdown; charset=utf-8")
    if isinstance(page := markdown.parse(replace(builder.job, body=body), directives), Page):
        builder.add_page(page)


def _add_output(builder: PageBuilder, output: _Output, directives: Directives) -> None:
    """Add an output in the richest of its forms that has text."""
    data = output.data
    if data.png:
        builder.images += 1
    elif data.markdown:
        _add_markdown(builder, "".join(data.markdown), directives)
    elif data.html:
        file = Embedded("", "".join(data.html).encode(), "text/html; charset=utf-8")
        if page := builder.read_embedded(file, "the output of a cell"):
            builder.add_page(page)
    else:
        text = "".join(output.text or data.plain) or f"{output.ename} {output.evalue}"
        builder.add(text.replace("\n", BREAK))
