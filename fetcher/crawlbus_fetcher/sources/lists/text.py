"""URLs in text: one to a line, or in a column with any separator."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from crawlbus_fetcher.sources.lists.delimited import Line, split_rows
from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label
from crawlbus_fetcher.sources.lists.lines import is_comment, urls_in_line
from crawlbus_fetcher.sources.lists.separators import find_separator, holds_url, rejoined
from crawlbus_fetcher.sources.lists.tables import find_layout
from crawlbus_fetcher.sources.url_list import looks_like_url, unwrap

_LONGEST_LINE = 1024 * 1024
_TOO_LONG = "(a line of more than a million characters)"
_LONGEST_PREAMBLE = 5000  # lines
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


def read_text(text: TextIO, lines_at_hand: int, named_csv: bool) -> Iterator[Entry]:
    lines = _numbered_lines(text)
    sample = _take_sample(lines, lines_at_hand)
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0][1])):
        separator: str | None = hint[1]
        del sample[0]
    else:
        separator = find_separator(sample, named_csv)
    if separator and (layout := find_layout(list(split_rows(sample, separator)))):
        for row in split_rows(chain(sample, lines), separator):
            yield from layout.entries(rejoined(row, layout, separator))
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
        if holds_url(line[1]):
            break
    return sample + list(islice(lines, max(0, lines_at_hand - len(sample))))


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
        text = unwrap(line)
        if urls_in_line(text) and not is_comment(text):
            if position or looks_like_url(text.split()[0]):  # a title on the first line may name the site
                break
            continue
        if any(map(is_url_label, text.split("  "))):
            start = position + 1
    return sample[start:]
