"""URLs in text: one to a line, or in a column with any separator."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import TextIO

from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label
from crawlbus_fetcher.sources.lists.lines import is_comment, urls_in_line
from crawlbus_fetcher.sources.lists.tables import Layout, Row, find_layout, is_header
from crawlbus_fetcher.sources.seeds import has_web_scheme, looks_like_url, unwrap

Line = tuple[int, str]

_SEPARATORS = "\t;,|^~"
_LONGEST_LINE = 1024 * 1024
_TOO_LONG = "(a line of more than a million characters)"
_LONGEST_PREAMBLE = 5000  # lines
_MOST_LINES_IN_A_ROW = 100
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_BREAKS = re.compile(r"""[\s,;|^~"'<>()]+""")
# What does not follow a comma inside a URL: nothing, a space, an e-mail address or a date.
_OWN_CELL = re.compile(r"|.*\s.*|[\w.+-]+@[\w.-]+|\d{4}-\d\d-\d\d")
_NAME = re.compile(r"[A-ZÀ-Þ][a-zß-ÿ]+")
_COMPLETE_URL = re.compile(r"(https?://)?[^/?]+(/|/[^?]*(/|\.html?|\.pdf))?")


def read_text(text: TextIO, lines_at_hand: int, named_csv: bool) -> Iterator[Entry]:
    lines = _numbered_lines(text)
    sample = _take_sample(lines, lines_at_hand)
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0][1])):
        separator: str | None = hint[1]
        del sample[0]
    else:
        separator = _find_separator(sample, named_csv)
    if separator and (layout := find_layout(list(_rows(sample, separator)))):
        for row in _rows(chain(sample, lines), separator):
            yield from layout.entries(_rejoined(row, layout, separator))
    else:
        yield from _read_list(chain(_below_heading(sample), lines))


def _numbered_lines(text: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        while len(line) == _LONGEST_LINE and not line.endswith("\n"):
            rest = text.readline(_LONGEST_LINE)
            line = rest if len(rest) == _LONGEST_LINE and not rest.endswith("\n") else _TOO_LONG
        yield number, line.rstrip("\n\0")


def _take_sample(lines: Iterator[Line], lines_at_hand: int) -> list[Line]:
    """The lines down to the first URL, and those after it that can be had without waiting."""
    sample = []
    for line in islice(lines, _LONGEST_PREAMBLE):
        sample.append(line)
        if _holds_url(line[1]):
            break
    return sample + list(islice(lines, max(0, lines_at_hand - len(sample))))


def _holds_url(line: str) -> bool:
    return not is_comment(unwrap(line)) and any(looks_like_url(word) for word in _BREAKS.split(unwrap(line)))


def _read_list(lines: Iterable[Line]) -> Iterator[Entry]:
    for number, line in lines:
        text = unwrap(line)
        if text.strip(",; \t") and not is_comment(text):
            for found in urls_in_line(text) or [text]:
                yield Entry(number, found)


def _below_heading(sample: list[Line]) -> list[Line]:
    """A table of one column has no separator, but it may have a title and a header."""
    start = 0
    for position, (_, line) in enumerate(sample):
        if urls_in_line(text := unwrap(line)) and not is_comment(text):
            break
        if any(map(is_url_label, text.split("  "))):
            start = position + 1
    return sample[start:]


def _find_separator(sample: Sequence[Line], named_csv: bool) -> str | None:
    support = {separator: _support(sample, separator, named_csv) for separator in _SEPARATORS}
    best = max(support, key=lambda separator: support[separator])
    return best if support[best] else None


def _support(sample: Sequence[Line], separator: str, named_csv: bool) -> tuple[int, ...]:
    """Commas and semicolons also occur inside URLs, so a separator needs a header, or signs in most rows."""
    if not any(separator in line for _, line in sample):
        return ()
    rows = [row.cells for row in _rows(sample, separator, trim=False) if not is_comment(row.cells[0].lstrip())]
    with_url = [cells for cells in rows if any(map(_holds_url, cells))]
    split = [cells for cells in with_url if len(cells) > 1 and any(looks_like_url(unwrap(cell)) for cell in cells)]
    if not split:
        return ()
    signs = sum(_is_table_row(cells, separator, named_csv) for cells in split)
    splits_most = len(split) > len(with_url) / 2
    has_label = any(len(cells) > 1 and is_header([unwrap(cell) for cell in cells]) for cells in rows)
    if (has_label and (signs or splits_most)) or (splits_most and _starts_with_header(rows, len(split[0]))):
        return (2, len(split), signs)
    is_one_run = len(with_url) == 1 and sum(has_web_scheme(unwrap(cell)) for cell in split[0]) > 1
    return (1, len(split), signs) if splits_most and signs >= len(split) / 3 and not is_one_run else ()


def _starts_with_header(rows: Sequence[list[str]], width: int) -> bool:
    """A title with a comma in it has a space after that."""
    above = takewhile(lambda cells: not any(map(_holds_url, cells)), rows)
    return any(len(cells) == width and all(cell[:1].strip() for cell in cells) for cells in above)


def _is_table_row(cells: list[str], separator: str, named_csv: bool) -> bool:
    """Whether a row that the separator splits is more than one URL with that character in it."""
    first = unwrap(cells[0])
    if separator == "\t" or not looks_like_url(first) or cells[0] != cells[0].rstrip():
        return True
    if separator in "^~":
        return False
    others = [cell.partition(" #")[0].rstrip() for cell in cells[1:]]
    if any(map(_OWN_CELL.fullmatch, others)):
        return True
    if "?" in first:
        return named_csv and any(map(_NAME.fullmatch, others))
    if "=" in others[0] and not has_web_scheme(others[0]):  # as in ;jsessionid=1
        return False
    return named_csv or has_web_scheme(others[0]) or bool(_COMPLETE_URL.fullmatch(first) or _NAME.fullmatch(others[0]))


def _rows(lines: Iterable[Line], separator: str, trim: bool = True) -> Iterator[Row]:
    unread = iter(lines)
    ahead: deque[Line] = deque()
    while line := ahead.popleft() if ahead else next(unread, None):
        number, text = line
        if '"' in text and not is_comment(text.lstrip()):
            cells = _quoted_cells(text, separator, ahead, unread)
        else:
            cells = text.split(separator)
        yield Row(number, [unwrap(cell) for cell in cells] if trim else cells)


def _quoted_cells(text: str, separator: str, ahead: deque[Line], unread: Iterator[Line]) -> list[str]:
    """A quoted cell may go on over several lines, but a stray quote must not swallow the rows below it."""
    joined = text
    for used in range(_MOST_LINES_IN_A_ROW):
        try:
            cells = next(csv.reader([joined], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            ahead.extend(islice(unread, int(used == len(ahead) and "end of data" in str(error))))
            if used == len(ahead) or "end of data" not in str(error):
                break
            joined += "\n" + ahead[used][1]
        else:
            for _ in range(used):
                ahead.popleft()
            return cells
    return [
        cell.strip(' "')
        for cell in re.findall(rf'(?:^|[{re.escape(separator)}])(\s*"[^"]*"\s*|[^{re.escape(separator)}]*)', text)
    ]


def _rejoined(row: Row, layout: Layout, separator: str) -> Row:
    """Mends a row that has more cells than the others, because its URL holds the separator and nobody quoted it."""
    surplus = len(row.cells) - layout.width
    start, end = layout.column, layout.column + surplus + 1
    pieces = row.cells[start:end]
    if surplus <= 0 or not pieces:
        return row
    if not looks_like_url(pieces[0]):  # the unquoted separator is in an earlier cell
        return Row(row.line, row.cells[surplus:])
    if separator == "\t" or not _is_one_url(pieces):
        return row
    return Row(row.line, [*row.cells[:start], separator.join(pieces), *row.cells[end:]])


def _is_one_url(pieces: list[str]) -> bool:
    if any(_OWN_CELL.fullmatch(piece) or has_web_scheme(piece) for piece in pieces[1:]):
        return False
    return (
        "?" in pieces[0] or "=" in pieces[1] or not (_COMPLETE_URL.fullmatch(pieces[0]) or _NAME.fullmatch(pieces[1]))
    )
