"""What the readers of lists share."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_LONGEST_TOKEN = 4 * 1024 * 1024
_URL_LABEL = re.compile(
    r"((start|seed|page|site|web|full|top)[ _-]?)?"
    r"(ur[li]|link|href|loc|location|address|addresse|adresse|site|page|homepage|domain|host|seed|lien|enlace)s?"
    r"|网址|链接|ссылка|адрес",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    """Text in a place where a URL belongs."""

    line: int
    text: str
    sheet: str = ""
    problem: str = ""  # when the reader could not even make out the text


class UnreadableListError(Exception):
    """The whole file is of no use. The message gives the cause and the remedy."""


def is_url_label(text: str) -> bool:
    """Whether a column's heading, or a key, announces URLs."""
    return _URL_LABEL.fullmatch(text.strip(" :*")) is not None


def scan(read: Callable[[], str], pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Each match in a stream, with its line. The pattern must also match a token that the end of a chunk cuts short."""
    line, text, more = 1, "", True
    while more:
        chunk = read()
        text, more = text + chunk, bool(chunk)
        counted, kept_from = 0, len(text)
        for match in pattern.finditer(text):
            start, end = match.span()
            if more and end == len(text) and end - start < _LONGEST_TOKEN:
                kept_from = start
                break
            line += text.count("\n", counted, start)
            counted = start
            yield line, match[0]
        line += text.count("\n", counted, kept_from)
        text = text[kept_from:]
