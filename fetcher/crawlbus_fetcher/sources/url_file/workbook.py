"""Reads URLs from an Excel workbook: as text, as the targets of linked cells, and as the results of formulas."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import IO, Any

import openpyxl

from crawlbus_fetcher.sources.url_file.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.url_file.tables import SAMPLE_ROWS, Row, find_layout, read_table
from crawlbus_fetcher.typed_urls import has_web_scheme, unwrap

_LINK_FORMULA = re.compile(r'=\s*HYPERLINK\(\s*"([^"]*)"\s*[,;)]', re.IGNORECASE)

# It warns of styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module=r"openpyxl\.")


def read_workbook(file: IO[bytes]) -> Iterator[Entry]:
    """Yield the entries of every visible sheet."""
    with _reading():
        # The streaming mode does not see links, so only a workbook without any is streamed.
        book = openpyxl.load_workbook(file, read_only=not _has_links(file))
    results = cache(lambda: openpyxl.load_workbook(file, read_only=True, data_only=True))
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        rows = _rows(sheet, (row for title in [sheet.title] for row in _cells(results()[title])))
        sample = list(islice(rows, SAMPLE_ROWS))
        if layout := find_layout(sample):
            for entry in read_table(chain(sample, rows), layout):
                yield entry._replace(sheet=sheet.title if len(sheets) > 1 else "")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    # openpyxl passes on the errors of its zip and XML readers, and reports a missing part as a KeyError or an OSError.
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, KeyError, OSError, ValueError) as error:
        raise UnreadableListError(f"it is not a valid .xlsx workbook ({error}). Save it as .xlsx or CSV.") from error


def _has_links(file: IO[bytes]) -> bool:
    archive = zipfile.ZipFile(file)
    return any(b"/hyperlink" in archive.read(name) for name in archive.namelist() if "worksheets/_rels/" in name)


def _cells(sheet: Any) -> Iterator[tuple[int, Any]]:
    if hasattr(sheet, "reset_dimensions"):
        sheet.reset_dimensions()  # some programs declare a size that leaves rows out
    with _reading():
        yield from enumerate(sheet.iter_rows(min_row=1, min_col=1), 1)


def _rows(sheet: Any, computed_rows: Iterator[tuple[int, Any]]) -> Iterator[Row]:
    """Yield the rows that have text. `computed_rows` is a second pass, which starts only if there is a formula."""
    for number, cells in _cells(sheet):
        computed = cells
        if any(cell.data_type == "f" for cell in cells):
            computed = next((row for found, row in computed_rows if found == number), ())
        values = chain((cell.value for cell in computed), [None] * len(cells))
        texts = [_text_of(cell, value) for cell, value in zip(cells, values, strict=False)]
        if any(texts):
            yield Row(number, texts)


def _text_of(cell: Any, value: object) -> str:
    shown = unwrap("" if value is None else str(value))
    if cell.data_type == "f" and (formula := _LINK_FORMULA.match(str(cell.value))):
        return formula[1]
    # Typing over a linked URL leaves the old target behind, so a whole URL in view wins.
    if has_web_scheme(shown) and not shown.endswith(("...", "…")):
        return shown
    target = getattr(getattr(cell, "hyperlink", None), "target", None) or ""
    return target if has_web_scheme(target) else shown
