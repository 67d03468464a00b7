"""Reads URLs from plain text: a list, or a table with any separator."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import TextIO

from crawlbus_fetcher.sources.url_file.entries import Entry, is_url_label
from crawlbus_fetcher.sources.url_file.lines import is_comment, urls_in_line
from crawlbus_fetcher.sources.url_file.tables import (
    CAPITALISED_WORD,
    COMPLETE_URL,
    OWN_CELL,
    Row,
    find_layout,
    is_header,
    read_table,
)
from crawlbus_fetcher.typed_urls import has_web_scheme, looks_like_url, unwrap

Line = tuple[int, str]  # with its number

MAX_LINE_LENGTH = 1024 * 1024
MAX_PREAMBLE_LINES = 5000
_SEPARATORS = "\t;,|^~"
_OTHER_SEPARATOR = re.compile(r"""[^\w\s"'`./()\[\]<>*-]|[ \x1c-\x1f]""")
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?\s*')
_SEPARATING_COLON = re.compile(r":(?!//|\d+/)")  # not that of a scheme or a port
_WORD_BREAK = re.compile(r"""[\s,;|^~"'<>()]+|(?=https?://)""")
_WORD = re.compile(r"[^\W\d_]{3,}")
_URL_END_AND_NOTE = re.compile(r"(\S*=\S*|\d+)\s")


def read_text(file: TextIO, sample_size: int, is_csv: bool) -> Iterator[Entry]:
    """Yield the entries of a list or a table. The first `sample_size` lines decide which it is."""
    lines = _numbered_lines(file)
    sample = []
    for line in islice(lines, MAX_PREAMBLE_LINES):
        sample.append(line)
        if _has_url(line[1]):
            break
    sample += islice(lines, max(0, sample_size - len(sample)))
    hint = _EXCEL_HINT.fullmatch(sample[0][1]) if sample else None
    sample = sample[1:] if hint else sample
    separator = hint[1] if hint else _find_separator(sample, is_csv)
    if separator and (layout := find_layout(list(_split_rows(sample, separator)))):
        yield from read_table(_split_rows(chain(sample, lines), separator), layout, separator)
        return
    for number, raw in chain(_below_heading(sample), lines):
        text = unwrap(raw)
        if text.strip(",; \t") and not is_comment(text):
            yield from (Entry(number, found) for found in urls_in_line(text) or [text])


def _numbered_lines(file: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
        rest = line
        while len(rest) == MAX_LINE_LENGTH and not rest.endswith("\n"):
            line, rest = "(a line of more than a million characters)", file.readline(MAX_LINE_LENGTH)
        yield number, line.rstrip("\n\0")


def _has_url(line: str) -> bool:
    text = unwrap(line)
    return not is_comment(text) and any(map(looks_like_url, _WORD_BREAK.split(text)))


def _below_heading(sample: list[Line]) -> list[Line]:
    """Drop the title and the header of a table that has one column, and so no separator."""
    start = 0
    for position, (_, line) in enumerate(sample):
        text = unwrap(line)
        if urls_in_line(text) and not is_comment(text):
            if position or looks_like_url(text.split()[0]):  # a title on the first line may name the site
                break
        elif any(map(is_url_label, text.split("  "))):
            start = position + 1
    return sample[start:]


def _split_rows(lines: Iterable[Line], separator: str, trim: bool = True) -> Iterator[Row]:
    """Parse CSV. Where a quote is left open, parse each line alone, so that it cannot swallow the rows below."""
    if separator == ":":
        lines, separator = ((number, _SEPARATING_COLON.sub("\t", text)) for number, text in lines), "\t"
    consumed: list[Line] = []

    def feed() -> Iterator[str]:
        for line in lines:
            consumed.append(line)
            yield line[1] + "\n"

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=trim, strict=True)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            rows = [(consumed[0][0], cells)]
        except csv.Error:
            limit = csv.field_size_limit()
            rows = [
                (number, next(csv.reader([text[:limit]], reader.dialect, strict=False))) for number, text in consumed
            ]
        consumed.clear()
        yield from (Row(number, [unwrap(cell) for cell in cells] if trim else cells) for number, cells in rows)


def _find_separator(sample: Sequence[Line], is_csv: bool) -> str | None:
    """Choose the separator, or None for a list. csv.Sniffer would split at the commas and colons inside URLs."""
    above = [text for _, text in takewhile(lambda line: not _has_url(line[1]), sample)]
    marks = (mark for text in above[-20:] for mark in _OTHER_SEPARATOR.findall(text))
    scores = {mark: _score(sample, mark, is_csv) for mark in dict.fromkeys([*_SEPARATORS, *marks])}
    best = max(scores, key=lambda mark: scores[mark])
    return best if scores[best] else None


def _score(sample: Sequence[Line], separator: str, is_csv: bool) -> tuple[int, ...]:
    """Rank the evidence that a character separates columns: a header, or most rows. It is empty if there is none."""
    rows = [row.cells for row in _split_rows(sample, separator, trim=False) if row.cells]
    with_url = [cells for cells in rows if not is_comment(cells[0].lstrip()) and any(map(_has_url, cells))]
    split = [cells for cells in with_url if len(cells) > 1 and any(looks_like_url(unwrap(cell)) for cell in cells)]
    if not split:
        return ()
    splits_most = len(split) > len(with_url) / 2
    headers = [cells for cells in rows if len(cells) > 1 and is_header([unwrap(cell) for cell in cells])]
    if separator not in _SEPARATORS:
        fitting = sum(len(cells) in map(len, headers) for cells in split)
        return (0, fitting) if fitting > len(with_url) / 2 and (separator != " " or fitting == len(with_url)) else ()
    signs = sum(_has_columns(cells, separator, is_csv) for cells in split)
    ends_in_words = len(split) == len(with_url) > 1 and all(_WORD.fullmatch(cells[-1]) for cells in split)
    if ends_in_words and separator not in "^~" and any("?" not in cells[0] for cells in split):
        signs = len(split)
    # Unlike a header, a title with a comma in it has a space after that.
    above = takewhile(lambda cells: not any(map(_has_url, cells)), rows)
    has_other_header = any(len(cells) == len(split[0]) and all(cell[:1].strip() for cell in cells) for cells in above)
    if (headers and signs) or (splits_most and (headers or has_other_header)):
        return (2, len(split), signs)
    is_one_line_of_urls = len(with_url) == 1 and sum(has_web_scheme(unwrap(cell)) for cell in split[0]) > 1
    return (1, len(split), signs) if splits_most and signs >= len(split) / 3 and not is_one_line_of_urls else ()


def _has_columns(cells: list[str], separator: str, is_csv: bool) -> bool:
    """Return whether a row has several columns, and is not one URL that contains the separator."""
    first, rest = unwrap(cells[0]), [cell.partition(" #")[0].rstrip() for cell in cells[1:]]
    if separator == "\t" or not looks_like_url(first) or cells[0] != cells[0].rstrip():
        return True
    if separator in "^~" or (len(rest) == 1 and _URL_END_AND_NOTE.match(rest[0])):
        return False
    if "?" in first:
        own = [cell for cell in rest if not has_web_scheme(cell)]
        return any(map(OWN_CELL.fullmatch, own)) or (is_csv and any(map(CAPITALISED_WORD.fullmatch, rest)))
    if any(map(OWN_CELL.fullmatch, rest)):
        return True
    return "=" not in rest[0] and (is_csv or bool(COMPLETE_URL.fullmatch(first) or CAPITALISED_WORD.fullmatch(rest[0])))
