"""Tells a list's format from its content."""

import gzip
import io
import re
import shutil
import tempfile
from collections.abc import Iterator

from crawlbus_fetcher.sources.lists.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.lists.json_list import read_json
from crawlbus_fetcher.sources.lists.markup import read_markup
from crawlbus_fetcher.sources.lists.tables import SAMPLE_ROWS
from crawlbus_fetcher.sources.lists.text import read_text
from crawlbus_shared.text_files import BinaryStream, detect_encoding, open_text, peek

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF": "a PDF",
    b"{\\rt": "rich text",
}
_JSON = re.compile(r"""\s*((//|```)[^\n]*\n\s*)*(\[\s*(["'{\[\]]|//|/\*|null|\d+\s*,|\Z)|\{\s*(["'}]|//|\Z))""")
_MARKUP = re.compile(r"\s*<([?!]|[A-Za-z][\w-]*(:\w+)?[\s>])")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")


def read_entries(file: io.FileIO, name: str) -> Iterator[Entry]:
    head, stream = peek(file)
    if head.startswith(b"\x1f\x8b"):
        head, stream = peek(gzip.GzipFile(fileobj=stream))
    if head.startswith(b"PK\x03\x04"):
        return _read_workbook(stream)
    start = head.decode(detect_encoding(head), "ignore")
    _refuse_other_formats(head, start)
    if _JSON.match(start):
        return read_json(open_text(stream))
    if _MARKUP.match(start):
        return read_markup(open_text(stream))
    # To look further ahead in a pipe than it has got would keep its first URLs waiting.
    lines_at_hand = SAMPLE_ROWS if file.seekable() else min(start.count("\n"), SAMPLE_ROWS)
    return read_text(open_text(stream), lines_at_hand, name.lower().removesuffix(".gz").endswith(".csv"))


def _refuse_other_formats(head: bytes, start: str) -> None:
    kind = _OTHER_FORMATS.get(head[:4])
    if not kind and len(_CONTROL.findall(start.rstrip("\0"))) > 4 + len(start) / 20:
        kind = "not text"
    if kind:
        raise UnreadableListError(f"it is {kind}. Save it as plain text, CSV or .xlsx.")


def _read_workbook(stream: BinaryStream) -> Iterator[Entry]:
    from crawlbus_fetcher.sources.lists.workbook import read_workbook  # openpyxl is slow to import

    with tempfile.TemporaryFile() as copy:  # a zip file is read from its end, which a pipe does not allow
        shutil.copyfileobj(stream, copy)
        yield from read_workbook(copy)
