"""Finds the name of a site that the titles of its pages repeat, as in "Install - Acme Docs"."""

import re
from collections import Counter
from collections.abc import Iterator

_SEPARATOR = re.compile(r" (?:[-–—|·•»«‹›/>]|--|::) |: |[|｜]")
_IN_BRACKETS = re.compile(r"(.+) \[([^][]+)\]")  # DokuWiki's way
_MIN_PAGES = 2
_MAX_MISSING_SHARE = 0.1


def repeated_name(titles: list[str]) -> str:
    """Returns the start or the end that the titles share, or "". A few may lack it, as a home page often does."""
    distinct = set(titles)
    counts = Counter(name for title in distinct for name in {name for name, _ in _splits(title)})
    name = max(counts, key=lambda name: (counts[name], len(name), name), default="")
    missing = len(distinct) - counts[name] - (name in distinct)
    allowed = max(1, _MAX_MISSING_SHARE * len(distinct)) if counts[name] > _MIN_PAGES else 0
    return name if counts[name] >= _MIN_PAGES and missing <= allowed else ""


def without_name(title: str, name: str) -> str:
    """Returns a title without the site's name, or whole if nothing else would be left."""
    return next((rest for found, rest in _splits(title) if found == name), title)


def _splits(title: str) -> Iterator[tuple[str, str]]:
    """Yields each way to read a title as a site's name and the rest."""
    if bracketed := _IN_BRACKETS.fullmatch(title):
        yield bracketed[2], bracketed[1]
    for separator in _SEPARATOR.finditer(title):
        before, after = title[: separator.start()].strip(), title[separator.end() :].strip()
        if before and after:
            yield after, before
            yield before, after
