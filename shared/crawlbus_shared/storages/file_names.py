"""Turns URLs into readable file names that are safe on any file system."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from urllib.parse import unquote

from crawlbus_shared.responses import media_types

_URL = re.compile(r"(?:[^:/?]*://)?(?P<host>[^/?]*)(?P<path>[^?]*)\??(?P<query>.*)", re.DOTALL)
_UNSAFE = re.compile(r'[\\/:*?"<>|]|^[. -]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,8}$")
_MAX_NAME_BYTES = 120  # bytes; a digest, an extension and a temporary suffix must still fit in 255
_MAX_FOLDER_BYTES = 500
_MAX_FOLDER_DEPTH = 30


def preferred_path(url: str, media_type: str) -> list[str]:
    """Returns the folders and the file name for a URL. Different URLs may get the same path."""
    parts = _URL.fullmatch(url)
    assert parts, "the pattern matches any text"
    *segments, last = parts["path"].split("/")
    folders = [_sanitize(parts["host"] or "local"), *(_sanitize(segment) for segment in segments if segment)]
    del folders[_MAX_FOLDER_DEPTH:]
    while len("/".join(folders).encode()) > _MAX_FOLDER_BYTES:
        folders.pop()
    stem, extension = _split(last or "index")
    if parts["query"]:
        stem += "@" + parts["query"]
    return [*folders, _sanitize(stem) + _extension_for(extension, media_type)]


def candidate_names(name: str, owner: str) -> Iterator[str]:
    """Yields the name, and then endless alternatives derived from `owner`, for when it is taken."""
    yield name
    stem, extension = _split(name)
    for attempt in count():
        digest = hashlib.blake2b(f"{attempt} {owner}".encode(errors="replace"), digest_size=4).hexdigest()
        yield f"{stem}~{digest}{extension}"


def collision_key(path: str) -> str:
    """Returns a key that is equal for paths that macOS or Windows treat as the same file."""
    return unicodedata.normalize("NFD", path).casefold()


def _split(name: str) -> tuple[str, str]:
    found = _EXTENSION.search(name, 1)
    return (name[: found.start()], found[0]) if found else (name, "")


def _extension_for(extension: str, media_type: str) -> str:
    """Adds an extension where there is none, and to pages such as view.php, so that a double click opens the file."""
    types = media_types()
    if extension and (media_type != "text/html" or types.types_map[True].get(extension.lower()) == media_type):
        return extension
    return extension + (types.guess_extension(media_type) or "")


def _sanitize(segment: str) -> str:
    name = "".join(character if character.isprintable() else "_" for character in unquote(segment))
    name = _UNSAFE.sub("_", name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name
