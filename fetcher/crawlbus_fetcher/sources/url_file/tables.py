"""Finds the header and the URL column of a table, from CSV or from a sheet, and reads that column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import multimode
from typing import NamedTuple

from crawlbus_fetcher.sources.url_file.entries import Entry, is_url_label
from crawlbus_fetcher.sources.url_file.lines import is_comment, urls_in_line
from crawlbus_fetcher.typed_urls import WEAK, has_web_scheme, looks_like_url, url_score

SAMPLE_ROWS = 200

_MENTIONS_URL = re.compile(r"(?<![a-z])urls?(?![a-z])", re.IGNORECASE)
# What follows a separator is a cell of its own if it is empty, has a space, or is a URL, an e-mail address or a date.
OWN_CELL = re.compile(r"|.*\s.*|https?://.*|[\w.+-]+@[\w.-]+|\d{4}-\d\d-\d\d")
CAPITALISED_WORD = re.compile(r"[A-ZÀ-Þ][a-zß-ÿ]+")
COMPLETE_URL = re.compile(r"(https?://)?[^/?]+(/|/[^?]*(/|\.html?|\.pdf))?")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Layout(NamedTuple):
    column: int  # of the URLs
    width: int
    header: Row | None


def is_header(cells: Sequence[str]) -> bool:
    return any(map(_is_url_heading, cells)) and not any(map(looks_like_url, cells))


def find_layout(sample: Sequence[Row]) -> Layout | None:
    """Return the layout of the first table in the sample, or None if it has no URLs."""
    rows = [row for row in sample if _has_content(row) and any(map(url_score, row.cells))]
    start = _first_data_line(sample, rows) if rows else 0
    end = next((row.line for row in sample if row.line > start and _header_layout(row)), float("inf"))
    rows = [row for row in rows if row.line < end]
    scores = Counter[int]()
    for row in rows:
        scores.update({column: score for column, cell in enumerate(row.cells) if (score := url_score(cell))})
    if not scores:
        return None
    best = min(scores, key=lambda column: (-scores[column], column))
    width = min(multimode(len(row.cells) for row in rows))
    labelled = [
        (row, column)
        for row in sample
        if row.line < start and is_header(row.cells)
        for column, score in scores.most_common()
        # A column headed "Page" may hold titles, so such a heading needs URLs below it.
        if row.cell(column).lower() == "url" or (score >= scores[best] / 4 and _is_url_heading(row.cell(column)))
    ]
    if labelled:
        row, column = max(labelled, key=lambda pair: (_filled(pair[0]), pair[0].cell(pair[1]).lower() == "url"))
        return Layout(column, len(row.cells) if len(row.cells) > 1 else width, row)
    if scores[best] <= WEAK * len(rows):
        return None
    # A header in words that are not known here is the fullest row above the first URL.
    above = [row for row in sample if row.line < rows[0].line and _has_content(row) and row.cell(best)]
    header = max((row for row in above if "://" not in row.cell(best)), key=_filled, default=None)
    return Layout(best, len(header.cells) if header and len(header.cells) > 1 else width, header)


def read_table(rows: Iterable[Row], layout: Layout, separator: str = "") -> Iterator[Entry]:
    """Yield the entries in the URL column. A later header starts another table, as where two exports were joined."""
    for row in rows:
        header = layout.header
        if not _has_content(row) or (header and (row.line <= header.line or row.cells == header.cells)):
            continue
        if next_layout := _header_layout(row):
            layout = next_layout
            continue
        row = _join_split_url(row, layout, separator) if separator else row
        cell = row.cell(layout.column)
        found = urls_in_line(cell)
        if not header:  # nothing says that the other columns mean something else
            found += [text for column, text in enumerate(row.cells) if column != layout.column and has_web_scheme(text)]
        elif not found and len(row.cells) < layout.width:  # a URL that was added without the rest of its row
            found = [text for text in row.cells if has_web_scheme(text)]
        problem = "" if found or cell else f"there is no URL in column {layout.column + 1}"
        for text in found or [cell]:
            yield Entry(row.line, text, problem=problem)


def _first_data_line(sample: Sequence[Row], with_url: Sequence[Row]) -> int:
    """Return the line by which the header must have come. A title such as "Site:, example.org" may precede it."""
    first = with_url[0]
    is_below_header = any(row.line < first.line and _filled(row) > 1 and is_header(row.cells) for row in sample)
    return first.line if is_below_header or len(with_url) == 1 or has_web_scheme(first.cells[0]) else with_url[1].line


def _join_split_url(row: Row, layout: Layout, separator: str) -> Row:
    """Repair a row that has too many cells because a separator inside one of them was not quoted."""
    surplus = len(row.cells) - layout.width
    start, end = layout.column, layout.column + surplus + 1
    pieces = row.cells[start:end]
    if surplus <= 0 or len(pieces) < 2:
        return row
    if not looks_like_url(pieces[0]):  # the separator is in an earlier cell
        return Row(row.line, row.cells[surplus:])
    looks_complete = COMPLETE_URL.fullmatch(pieces[0]) or CAPITALISED_WORD.fullmatch(pieces[1])
    is_in_query = "?" in pieces[0] or "=" in pieces[1]
    if separator.isspace() or any(map(OWN_CELL.fullmatch, pieces[1:])) or (looks_complete and not is_in_query):
        return row
    return Row(row.line, [*row.cells[:start], separator.join(pieces), *row.cells[end:]])


def _header_layout(row: Row) -> Layout | None:
    names = [cell.lower() for cell in row.cells]
    return Layout(names.index("url"), len(names), row) if "url" in names and is_header(row.cells) else None


def _is_url_heading(cell: str) -> bool:
    return is_url_label(cell) or (len(cell.split()) <= 2 and _MENTIONS_URL.search(cell) is not None)


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _has_content(row: Row) -> bool:
    first = next((cell for cell in row.cells if cell.strip("-=:")), None)
    return first is not None and not is_comment(first)
