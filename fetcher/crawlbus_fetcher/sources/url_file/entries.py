"""Defines what the readers of URL lists yield and raise."""

import re
from typing import NamedTuple

_URL_LABEL = re.compile(
    r"((start|seed|page|site|web|full|top)[ _-]?)?"
    r"(ur[li]|link|href|loc|location|address|addresse|adresse|site|page|homepage|domain|host|seed|lien|enlace)s?"
    r"|网址|链接|ссылка|адрес",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    """Text that was found where a URL belongs."""

    row: int  # the line or row on which it, or `document`, starts
    text: str
    sheet: str = ""
    problem: str = ""  # set instead of `text` when there was nothing to read
    document: str = ""  # the JSON or markup around it, whose parsers report no positions

    @property
    def line(self) -> int:
        """Return the line number. In a document this takes a search, so ask only in order to write a message."""
        found = re.search(rf"""(?<=["'>\s]){re.escape(self.text)}["'<\s]""", self.document)
        return self.row + (self.document.count("\n", 0, found.start()) if found else 0)


class UnreadableListError(Exception):
    """The file cannot be read as a list of URLs. The message gives the cause and the remedy."""


def is_url_label(text: str) -> bool:
    """Return whether a column heading or a JSON key names URLs."""
    return _URL_LABEL.fullmatch(text.strip(" :*")) is not None
