"""Spells the path of a file as a URL."""

import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

_UNESCAPED = "/!$&'()*+,;=:@[]"  # as a browser leaves them, so that a link to the file has the same spelling


def quote_path(path: Path) -> str:
    return quote(os.fsencode(path), safe=_UNESCAPED)


def normalize_file_url(file_url: str) -> str:
    """Return a typed file:// URL as the folder source spells it."""
    return quote(unquote_to_bytes(os.fsencode(file_url)), safe=_UNESCAPED)
