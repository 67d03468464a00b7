"""Finds the folders of a URL that are named like a version, and orders such names."""

import math
import re
from collections.abc import Iterator

UNVERSIONED = "current"  # names the copy that some manuals keep beside their version folders, in no folder of its own

# Newest first. Where a site names its latest release, readers want that before what is not released yet.
_ALIASES = ("latest", "stable", "current", "next", "nightly", "dev", "devel", "develop", "unstable", "main", "master")
_NUMBERED = re.compile(
    r"(?P<prefix>v|r|(?:version|release|stable)[-_]?v?)?(?P<numbers>\d{1,4}(?:\.(?:\d{1,6}|x)){0,3})"
    r"(?P<preview>[-.]?(?:a|b|rc|alpha|beta|pre|dev)[-.]?\d{0,4})?(?:[-.](?:final|release|lts|stable))?"
)
_PLAIN_NUMBER = re.compile(r"[1-9]\d?")  # a longer one is a year or an identifier
_YEAR_FOLDER = re.compile(r"/(?:19|20)\d\d/(?:\d\d?/)?$")
_MAX_DEPTH = 8


def is_version_name(name: str) -> bool:
    """Tells whether a folder's name could be that of a version."""
    if name.isdecimal():
        return bool(_PLAIN_NUMBER.fullmatch(name))
    return name.lower() in _ALIASES or bool(_NUMBERED.fullmatch(name.lower()))


def possible_roots(url: str) -> Iterator[str]:
    """Yields the folders of a URL whose subfolder is named like a version. Months and days are not."""
    parts = url.partition("?")[0].split("/", _MAX_DEPTH + 3)
    for depth, name in enumerate(parts[3:-1], 3):
        if is_version_name(name) and not _YEAR_FOLDER.search(root := "/".join(parts[:depth]) + "/"):
            yield root


def recency(name: str) -> tuple[object, ...]:
    """Returns a sort key that is highest for the newest version."""
    if not (found := _NUMBERED.fullmatch(name.lower())):
        return (1, -_ALIASES.index(name.lower()), name)
    numbers = [math.inf if number == "x" else int(number) for number in found["numbers"].split(".")]
    if name.isdecimal():  # /3/ leads to the newest 3.x
        numbers.append(math.inf)
    return (0, (*numbers, 0, 0, 0)[:4], not found["preview"], name)
