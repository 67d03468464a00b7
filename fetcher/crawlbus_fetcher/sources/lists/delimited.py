"""Splits lines into cells, more forgivingly than `csv` does alone."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from crawlbus_fetcher.sources.lists.lines import is_comment
from crawlbus_fetcher.sources.lists.tables import Row
from crawlbus_fetcher.sources.url_list import unwrap

Line = tuple[int, str]  # with its number

_MOST_LINES_IN_A_ROW = 100
_COLON = re.compile(r":(?!//|\d+/)")  # not that of a scheme or a port


def split_rows(lines: Iterable[Line], separator: str, trim: bool = True) -> Iterator[Row]:
    unread = iter(lines)
    ahead: deque[Line] = deque()
    while line := ahead.popleft() if ahead else next(unread, None):
        number, text = line
        if '"' in text and not is_comment(text.lstrip()):
            cells = _quoted_cells(text, separator, ahead, unread) or _loosely_quoted_cells(text, separator)
        else:
            cells = _split(text, separator)
        yield Row(number, [unwrap(cell) for cell in cells] if trim else cells)


def _split(text: str, separator: str) -> list[str]:
    return _COLON.split(text) if separator == ":" else text.split(separator)


def _quoted_cells(text: str, separator: str, ahead: deque[Line], unread: Iterator[Line]) -> list[str] | None:
    """A quoted cell may span lines. They stay in `ahead` unless it closes, so a stray quote loses none."""
    for used in range(_MOST_LINES_IN_A_ROW):
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            if "end of data" not in str(error):
                return None
        else:
            for _ in range(used):
                ahead.popleft()
            return cells
        if used == len(ahead):
            ahead.extend(islice(unread, 1))
        if used == len(ahead):
            return None
        text += "\n" + ahead[used][1]
    return None


def _loosely_quoted_cells(text: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    return [cell.strip(' "') for cell in re.findall(rf'(?:^|{mark})(\s*"[^"]*"\s*|[^{mark}]*)', text)]
