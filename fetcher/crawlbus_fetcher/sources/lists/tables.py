"""Finds the header and the column of URLs in a table, be it CSV or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import multimode
from typing import NamedTuple

from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label
from crawlbus_fetcher.sources.lists.lines import is_comment, urls_in_line
from crawlbus_fetcher.sources.url_list import certainty, has_web_scheme, looks_like_url

SAMPLE_ROWS = 200

_MENTIONS_URL = re.compile(r"(?<![a-z])urls?(?![a-z])", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Layout:
    column: int
    header: Row | None
    width: int

    def entries(self, row: Row) -> Iterator[Entry]:
        if not _has_content(row) or (self.header and (row.line <= self.header.line or row.cells == self.header.cells)):
            return
        own = row.cell(self.column)
        found = urls_in_line(own)
        if not found and self._starts_another_table(row):
            return
        if not self.header:  # nothing says that the other columns mean something else
            found += [cell for column, cell in enumerate(row.cells) if column != self.column and has_web_scheme(cell)]
        elif not found and len(row.cells) < len(self.header.cells):  # a URL that was added without its row
            found = [cell for cell in row.cells if has_web_scheme(cell)]
        if not (found or own):
            yield Entry(row.line, "", problem=f"there is no URL in column {self.column + 1}")
        for text in found or filter(None, [own]):
            yield Entry(row.line, text)

    def _starts_another_table(self, row: Row) -> bool:
        """As where two exports were joined. If so, the layout follows it."""
        names = [cell.lower() for cell in row.cells]
        if "url" not in names or not is_header(row.cells):
            return False
        self.column, self.header, self.width = names.index("url"), row, len(names)
        return True


def find_layout(sample: Sequence[Row]) -> Layout | None:
    """None when the rows hold no URL."""
    sample = _first_table(sample)
    rows = [row for row in sample if _has_content(row)]
    scores = Counter[int]()
    for row in rows:
        scores.update({column: score for column, cell in enumerate(row.cells) if (score := certainty(cell))})
    if not scores:
        return None
    best = min(scores, key=lambda column: (-scores[column], column))
    with_url = [row for row in rows if certainty(row.cell(best))]
    # A title may mention a URL, but it fills fewer cells than the rows below it.
    first = next((row for row in with_url if row.filled > 1), with_url[0])
    above = [row for row in sample if row.line < first.line]
    header: Row | None
    if labelled := _labelled_column(above, scores):
        column, header = labelled
    elif scores[best] > len(with_url):
        column, header = best, _unlabelled_header(rows, best)
    else:
        return None
    usual_width = min(multimode(len(row.cells) for row in with_url))
    return Layout(column, header, len(header.cells) if header and len(header.cells) > 1 else usual_width)


def _first_table(sample: Sequence[Row]) -> Sequence[Row]:
    """Less a preamble that names a URL, such as "Site:, https://example.org/", and less any second table."""
    headers = [place for place, row in enumerate(sample) if any(map(is_url_label, row.cells)) and is_header(row.cells)]
    with_url = [place for place, row in enumerate(sample) if any(map(has_web_scheme, row.cells))]
    later = next((place for place in headers if with_url and with_url[0] < place < with_url[-1]), None)
    if later is None or "url" not in (cell.lower() for cell in sample[later].cells):
        return sample
    is_preamble = headers[0] == later and with_url[1] > later and not has_web_scheme(sample[with_url[0]].cells[0])
    return sample[later:] if is_preamble else sample[:later]


def _labelled_column(rows: Sequence[Row], scores: Counter[int]) -> tuple[int, Row] | None:
    """A column headed "Page" may hold titles, so a label needs URLs below it."""
    enough = max(scores.values()) / 4
    found = [
        (column, row)
        for row in rows
        if is_header(row.cells)
        for column, score in scores.most_common()
        if row.cell(column).lower() == "url" or (score >= enough and _announces(row.cell(column)))
    ]
    return max(found, key=lambda pair: (pair[1].filled, pair[1].cell(pair[0]).lower() == "url"), default=None)


def is_header(cells: Sequence[str]) -> bool:
    return any(map(_announces, cells)) and not any(map(looks_like_url, cells))


def _announces(cell: str) -> bool:
    return is_url_label(cell) or (len(cell.split()) <= 2 and _MENTIONS_URL.search(cell) is not None)


def _unlabelled_header(rows: Sequence[Row], column: int) -> Row | None:
    """A header in words that are not known here: the fullest row above the first URL."""
    above = []
    for row in rows:
        if "://" in row.cell(column) or any(has_web_scheme(cell) for cell in row.cells) or certainty(row.cell(column)):
            break
        if row.cell(column):
            above.append(row)
    return max(above, key=lambda row: row.filled, default=None)


def _has_content(row: Row) -> bool:
    first = next((cell for cell in row.cells if cell.strip("-=:")), None)
    return first is not None and not is_comment(first)
