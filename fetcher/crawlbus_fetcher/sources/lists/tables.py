"""Finds the header and the column of URLs in a table, be it CSV or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label
from crawlbus_fetcher.sources.lists.lines import is_comment, urls_in_line
from crawlbus_fetcher.sources.seeds import has_web_scheme, looks_like_url

SAMPLE_ROWS = 200

# Without one of these marks, text with a dot may as well be john.smith or setup.py.
_SURELY_A_HOST = re.compile(r"^www\.|/|:\d|\.(com|org|net|edu|gov|int|io|dev|info|example|test)$", re.IGNORECASE)
_MENTIONS_URL = re.compile(r"(?<![a-z])urls?(?![a-z])", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    column: int
    header: Row | None

    def entries(self, row: Row) -> Iterator[Entry]:
        if not _has_content(row) or (self.header and (row.line <= self.header.line or row.cells == self.header.cells)):
            return
        own = row.cell(self.column)
        found = urls_in_line(own)
        if not self.header:  # nothing says that the other columns mean something else
            found += [cell for column, cell in enumerate(row.cells) if column != self.column and has_web_scheme(cell)]
        elif not found and len(row.cells) < len(self.header.cells):  # a URL that was added without its row
            found = [cell for cell in row.cells if has_web_scheme(cell)]
        if not (found or own):
            yield Entry(row.line, "", problem=f"there is no URL in column {self.column + 1}")
        for text in found or filter(None, [own]):
            yield Entry(row.line, text)


def find_layout(sample: Sequence[Row]) -> Layout | None:
    """None when the rows hold no URL."""
    rows = [row for row in sample if _has_content(row)]
    scores = Counter[int]()
    for row in rows:
        scores.update({column: score for column, cell in enumerate(row.cells) if (score := _score(cell))})
    if not scores:
        return None
    columns = sorted(scores, key=lambda column: (-scores[column], column))
    for row in sample:
        if is_header(row.cells) and (labelled := [column for column in columns if _announces(row.cell(column))]):
            return Layout(min(labelled, key=lambda column: row.cell(column).lower() != "url"), row)
        if _has_content(row) and len(list(filter(None, row.cells))) > 1 and _score(row.cell(columns[0])):
            break
    return Layout(columns[0], _unlabelled_header(rows, columns[0]))


def is_header(cells: Sequence[str]) -> bool:
    return any(map(_announces, cells)) and not any(map(looks_like_url, cells))


def _announces(cell: str) -> bool:
    return is_url_label(cell) or (len(cell.split()) <= 2 and _MENTIONS_URL.search(cell) is not None)


def _unlabelled_header(rows: Sequence[Row], column: int) -> Row | None:
    """A header in words that are not known here: the fullest row above the first URL."""
    above = []
    for row in rows:
        if "://" in row.cell(column) or any(has_web_scheme(cell) for cell in row.cells) or _score(row.cell(column)):
            break
        if row.cell(column):
            above.append(row)
    return max(above, key=lambda row: len(list(filter(None, row.cells))), default=None)


def _has_content(row: Row) -> bool:
    first = next(filter(None, row.cells), None)
    # A cell such as "#12" numbers its row.
    return first is not None and not (is_comment(first) and not re.fullmatch(r"#\d+", first))


def _score(cell: str) -> int:
    if has_web_scheme(cell):
        return 1000
    if not looks_like_url(cell):
        return 0
    return 500 if _SURELY_A_HOST.search(cell) else 2 if re.fullmatch(r"[a-z0-9.-]+\.[a-z]{2}", cell) else 1
