"""Recognises one notice behind many URLs, though each shows its own address, time or request ID."""

import re
from urllib.parse import quote, unquote

from msgspec import structs

from crawlbus_shared.items import Page, content_digest
from crawlbus_shared.urls import host_of

_LONGEST_NOTICE = 2000  # characters
_TIME_OR_ID = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\b(?=[A-Za-z-]*\d)[A-Za-z\d-]{16,}")
_HINT = re.compile(r"\d(?::\d|[A-Za-z\d-]{7}|(?<=[A-Za-z\d-]{9}))")  # each of those has one, and it is quicker to seek


def likeness_of(page: Page) -> str | None:
    """The digest of a short page without those parts. None if it has none."""
    if len(page.title) + len(page.text) > _LONGEST_NOTICE:
        return None
    path = page.url.partition(host_of(page.url))[2]
    spellings = (quote(path, safe=""), path, unquote(path)) if len(path) > 1 else ()

    def blank(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, "/")
        return _TIME_OR_ID.sub("", text) if _HINT.search(text) else text

    title, text = blank(page.title), blank(page.text)
    if (title, text) == (page.title, page.text):
        return None
    return content_digest(structs.replace(page, title=title, text=text))
