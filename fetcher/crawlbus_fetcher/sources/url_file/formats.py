"""Chooses the reader for a URL list by its content."""

import gzip
import io
import re
from collections.abc import Iterator

from crawlbus_fetcher.sources.url_file.documents import read_json, read_markup
from crawlbus_fetcher.sources.url_file.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.url_file.tables import SAMPLE_ROWS
from crawlbus_fetcher.sources.url_file.text import read_text
from crawlbus_shared.text_files import open_text

_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF": "a PDF",
    b"{\\rt": "rich text",
}
_JSON = re.compile(rb"""\s*((//|```)[^\n]*\n\s*)*(\[\s*(["'{\[\]]|//|/\*|null|\d+\s*,|\Z)|\{\s*(["'}]|//|\Z))""")
_MARKUP = re.compile(rb"\s*<([?!]|[A-Za-z][\w-]*(:\w+)?[\s>])")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")


def read_entries(file: io.BufferedReader, name: str) -> Iterator[Entry]:
    """Yield the entries of a URL list in any supported format."""
    stream = io.BufferedReader(gzip.GzipFile(fileobj=file)) if file.peek().startswith(b"\x1f\x8b") else file
    signature = stream.peek()[:4]
    if signature == b"PK\x03\x04":
        from crawlbus_fetcher.sources.url_file.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(io.BytesIO(stream.read()))
    if signature in _UNSUPPORTED:
        raise UnreadableListError(f"it is {_UNSUPPORTED[signature]}. Save it as plain text, CSV or .xlsx.")
    text = open_text(stream)
    start = text.buffer.peek()
    if len(_CONTROL.findall(start.rstrip(b"\0"))) > 4 + len(start) / 20:
        raise UnreadableListError("it is not text. Save it as plain text or CSV in UTF-8, or as .xlsx.")
    if _JSON.match(start):
        return read_json(text)
    if _MARKUP.match(start):
        return read_markup(text.read())
    # Sampling more lines than a pipe has delivered would keep its first URLs waiting.
    sample_size = SAMPLE_ROWS if file.seekable() else min(start.count(b"\n"), SAMPLE_ROWS)
    return read_text(text, sample_size, is_csv=name.lower().removesuffix(".gz").endswith(".csv"))
