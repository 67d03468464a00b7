"""Tells a separator between columns from the same character inside a URL."""

import re
from collections.abc import Sequence
from itertools import compress, takewhile

from crawlbus_fetcher.sources.lists.delimited import Line, split_rows
from crawlbus_fetcher.sources.lists.entries import is_url_label
from crawlbus_fetcher.sources.lists.lines import is_comment
from crawlbus_fetcher.sources.lists.tables import Layout, Row, is_header
from crawlbus_fetcher.sources.url_list import certainty, has_web_scheme, looks_like_url, unwrap

_SEPARATORS = "\t;,|^~"
_MOST_TITLE_LINES = 20
_MARK = re.compile(r"""[^\w\s"'`./()\[\]<>*-]|[\x1c-\x1f]""")  # what else may part the names in a header
_BREAKS = re.compile(r"""[\s,;|^~"'<>()]+|(?=https?://)""")
# What does not follow a comma inside a URL: nothing, a space, an e-mail address or a date.
_OWN_CELL = re.compile(r"|.*\s.*|[\w.+-]+@[\w.-]+|\d{4}-\d\d-\d\d")
_REST_AND_NOTE = re.compile(r"(\S*=\S*|\d+)\s")  # the end of a URL, and then a remark
_WORD = re.compile(r"[^\W\d_]{3,}")
_NAME = re.compile(r"[A-ZÀ-Þ][a-zß-ÿ]+")
_COMPLETE_URL = re.compile(r"(https?://)?[^/?]+(/|/[^?]*(/|\.html?|\.pdf))?")


def find_separator(sample: Sequence[Line], named_csv: bool) -> str | None:
    support = {separator: _support(sample, separator, named_csv) for separator in _SEPARATORS}
    best = max(support, key=lambda separator: support[separator])
    return best if support[best] else _separator_of_header(sample)


def _separator_of_header(sample: Sequence[Line]) -> str | None:
    """Any other character is a separator if it parts a header, and the rows below have URLs in the labelled column."""
    above = [line for _, line in takewhile(lambda numbered: not holds_url(numbered[1]), sample)]
    below = [numbered for numbered in sample if holds_url(numbered[1])]
    for line in reversed(above[-_MOST_TITLE_LINES:]):
        for mark in dict.fromkeys([*_MARK.findall(line), " "]):
            names = [unwrap(name) for name in line.split(mark)]
            if len(names) < 2 or not all(names) or not is_header(names):
                continue
            rows = [row for row in split_rows(below, mark) if len(row.cells) == len(names)]
            fitting = sum(any(certainty(c) > 1 for c in compress(row.cells, map(is_url_label, names))) for row in rows)
            if fitting > len(below) / 2 and (mark != " " or fitting == len(below)):  # spaces also part notes
                return mark
    return None


def _support(sample: Sequence[Line], separator: str, named_csv: bool) -> tuple[int, ...]:
    """Commas and semicolons also occur inside URLs, so a separator needs a header, or signs in most rows.

    Empty for none; the greatest wins.
    """
    if not any(separator in line for _, line in sample):
        return ()
    rows = [row.cells for row in split_rows(sample, separator, trim=False) if not is_comment(row.cells[0].lstrip())]
    with_url = [cells for cells in rows if any(map(holds_url, cells))]
    split = [cells for cells in with_url if len(cells) > 1 and any(looks_like_url(unwrap(cell)) for cell in cells)]
    if not split:
        return ()
    signs = sum(_is_table_row(cells, separator, named_csv) for cells in split)
    ends_in_words = len(split) == len(with_url) > 1 and all(_WORD.fullmatch(cells[-1]) for cells in split)
    if ends_in_words and separator not in "^~" and any("?" not in cells[0] for cells in split):
        signs = len(split)
    splits_most = len(split) > len(with_url) / 2
    has_label = any(len(cells) > 1 and is_header([unwrap(cell) for cell in cells]) for cells in rows)
    if (has_label and (signs or splits_most)) or (splits_most and _starts_with_header(rows, len(split[0]))):
        return (2, len(split), signs)
    is_one_run = len(with_url) == 1 and sum(has_web_scheme(unwrap(cell)) for cell in split[0]) > 1
    return (1, len(split), signs) if splits_most and signs >= len(split) / 3 and not is_one_run else ()


def _starts_with_header(rows: Sequence[list[str]], width: int) -> bool:
    """A title with a comma in it has a space after that."""
    above = takewhile(lambda cells: not any(map(holds_url, cells)), rows)
    return any(len(cells) == width and all(cell[:1].strip() for cell in cells) for cells in above)


def _is_table_row(cells: list[str], separator: str, named_csv: bool) -> bool:
    """Whether a row that the separator splits is more than one URL with that character in it."""
    first = unwrap(cells[0])
    if separator == "\t" or not looks_like_url(first) or cells[0] != cells[0].rstrip():
        return True
    if separator in "^~":
        return False
    others = [cell.partition(" #")[0].rstrip() for cell in cells[1:]]
    if len(others) == 1 and _REST_AND_NOTE.match(others[0]):
        return False
    if any(map(_OWN_CELL.fullmatch, others)):
        return True
    if "?" in first:
        return named_csv and any(map(_NAME.fullmatch, others))
    if "=" in others[0] and not has_web_scheme(others[0]):  # as in ;lang=en
        return False
    return named_csv or has_web_scheme(others[0]) or bool(_COMPLETE_URL.fullmatch(first) or _NAME.fullmatch(others[0]))


def rejoined(row: Row, layout: Layout, separator: str) -> Row:
    """Mends a row that has more cells than the others, because its URL holds the separator and nobody quoted it."""
    surplus = len(row.cells) - layout.width
    start, end = layout.column, layout.column + surplus + 1
    pieces = row.cells[start:end]
    if surplus <= 0 or not pieces or is_header(row.cells):
        return row
    if not looks_like_url(pieces[0]):  # the unquoted separator is in an earlier cell
        return Row(row.line, row.cells[surplus:])
    if separator.isspace() or not _is_one_url(pieces):
        return row
    return Row(row.line, [*row.cells[:start], separator.join(pieces), *row.cells[end:]])


def _is_one_url(pieces: list[str]) -> bool:
    if any(_OWN_CELL.fullmatch(piece) or has_web_scheme(piece) for piece in pieces[1:]):
        return False
    return (
        "?" in pieces[0] or "=" in pieces[1] or not (_COMPLETE_URL.fullmatch(pieces[0]) or _NAME.fullmatch(pieces[1]))
    )


def holds_url(line: str) -> bool:
    return not is_comment(unwrap(line)) and any(looks_like_url(word) for word in _BREAKS.split(unwrap(line)))
