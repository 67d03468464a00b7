"""Parses CSV and TSV files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import decode_text
from crawlbus_shared.items import Page

_SEPARATORS = "\t;,|"  # in a tie the first wins, since commas also stand in numbers
_EXCEL_HINT = re.compile(r'\A"?sep=.[",;]*(?=[\r\n])', re.I)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep leading zeros
_SAMPLE_LENGTH = 20_000


def parse(job: Job, directives: Directives) -> Page:
    """Read each row as a line."""
    source = _EXCEL_HINT.sub("", decode_text(job.body))
    separator = max(_SEPARATORS, key=lambda separator: _even_rows(source[:_SAMPLE_LENGTH], separator))
    try:
        lines = [" ".join(cells).replace("\n", " ") for cells in _rows(source, separator)]
    except csv.Error:  # a huge cell, or a quotation mark that is never closed
        lines = source.replace(separator, " ").splitlines()
    builder = PageBuilder(job)
    builder.add_lines(_TEXT_FORMULA.sub(r"\1", "\n".join(lines)))
    return builder.build(is_prose=False)


def _rows(source: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(source, newline=""), delimiter=separator, skipinitialspace=True)


def _even_rows(sample: str, separator: str) -> int:
    """Count the rows that a separator splits into the same number of columns."""
    widths = Counter(len(cells) for cells in _rows(sample, separator) if len(cells) > 1)
    return max(widths.values(), default=0)
