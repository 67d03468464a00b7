"""Recognises signs of a trap in a URL's form, and in how it differs from the page that links to it."""

import re
from collections import Counter

from crawlbus_shared.urls import path_of, with_route_as_path

_MAX_SEGMENTS = 24
_MAX_PARAMETERS = 30
_MAX_WORD_REPEATS = 4  # in one path; numbers, as in /1/1/1/1/1, repeat more freely
_MAX_REPEATS = 6

_REPEATED_RUN = re.compile(r"((?:/[^/]+){2,8})\1\1(?=/|$)")
_REPEATED_ESCAPE = re.compile(r"%(?:25){4}|(?:amp(?:;|%3B)){4}")
_NUMBER = re.compile(r"\d{1,18}")
_TOKEN = re.compile(r"(?<![0-9A-Za-z])(?:(?=[a-z]*\d)(?=\d*[a-z])[0-9a-z]{8,}|0\.\d{8,})", re.I)
_DATE = re.compile(
    r"(?<=[/=])(?P<year>[12]\d{3})(?:[-/](?:1[0-2]|0?[1-9])(?:[-/](?:3[01]|[12]\d|0?[1-9]))?)(?=[/&.]|$)"
    r"|(?<=[?&])(?:year=(?P<named_year>\d{4})|(?:date|day|week|month|year)=[-\d]+)"
)


def odd_form(url: str) -> str | None:
    """Explains why the URL alone looks like a trap, if it does."""
    path, query = path_of(with_route_as_path(url)), url.partition("?")[2]
    segments = path.removesuffix("/").split("/")[1:]
    if len(segments) > _MAX_SEGMENTS:
        return f"its path is more than {_MAX_SEGMENTS} levels deep"
    if (repeats := _repeats(segments)) >= _MAX_WORD_REPEATS:
        most = max(Counter(segment for segment in segments if not segment.isdigit()).values(), default=0)
        if repeats > _MAX_REPEATS or most > _MAX_WORD_REPEATS or (most > 2 and _REPEATED_RUN.search(path)):
            return "its path repeats itself"
    pairs = query.split("&")
    if len(pairs) > _MAX_PARAMETERS or _repeats(pairs) > 2 or _REPEATED_ESCAPE.search(url):
        return "its query grows or repeats itself"
    return None


def _repeats(parts: list[str]) -> int:
    return len(parts) - len(set(parts))


def names(query: str) -> set[str]:
    """Returns the names of a query's parameters."""
    return {name if equals else "" for name, equals, _ in (pair.partition("=") for pair in query.split("&"))}


def extends(url: str, via: str) -> bool:
    """Tells whether a link only adds to its page's URL, or leads into a folder below that page's."""
    folder = via[: via.partition("?")[0].rfind("/") + 1]
    return url.startswith(via) or (url.startswith(folder) and "/" in url.partition("?")[0][len(folder) :])


def stretches(url: str, via: str) -> bool:
    """Tells whether a link makes its page's name longer, or puts folders in front of its path."""
    if len(url) <= len(via) or "?" in url:
        return False
    start = via.rfind("/") + 1
    dot = via.rfind(".", start + 1)
    if start < len(via) and url.startswith(via[:dot] if dot > 0 else via):
        return url.find("/", start) < 0
    return url.endswith(via[via.find("/", 8) :])


def only_numbers_differ(page: str, via_page: str) -> bool:
    return _NUMBER.sub("0", page) == _NUMBER.sub("0", via_page)


def loops(page: str, via_page: str) -> bool:
    """Tells whether a link leads down into a folder that the path, which already repeats one, has been through."""
    folder = via_page[: via_page.rfind("/") + 1]
    if not page.startswith(folder) or "/" not in page[len(folder) :]:
        return False
    above = [segment for segment in folder.split("/")[3:-1] if not segment.isdigit()]
    return _repeats(above) > 0 and page[len(folder) :].partition("/")[0] in above


def is_next(url: str, via: str) -> bool:
    """Tells whether two URLs differ as neighbours in a series do: in the query, a token or slightly in numbers."""
    page, via_page = url.partition("?")[0], via.partition("?")[0]
    if _NUMBER.sub("", page) != _NUMBER.sub("", via_page):
        return _TOKEN.sub("", page) == _TOKEN.sub("", via_page)
    # A depth-first crawl goes very deep on an ordinary site too, but it jumps about.
    numbers = zip(_NUMBER.findall(page), _NUMBER.findall(via_page), strict=False)
    return all(abs(int(number) - int(other)) <= 100 for number, other in numbers)


def is_other_date(url: str, via: str) -> bool:
    rest = undated(url)
    return rest != url and rest == undated(via)


def year(url: str) -> int:
    return max(int(date["year"] or date["named_year"] or 0) for date in _DATE.finditer(url))


def undated(url: str) -> str:
    return _DATE.sub("", url)


def has_token(text: str) -> bool:
    """Tells whether the text holds something that looks random."""
    return bool(_TOKEN.search(text))


def family(url: str) -> str:
    """Returns a key that is the same for URLs that differ only in numbers, tokens and parameter values."""
    page, _, query = url.partition("?")
    return _NUMBER.sub("", _TOKEN.sub("", page)) + "?" + "&".join(sorted(names(query)))


def is_item(url: str, via: str) -> bool:
    """Tells whether a URL may be an entry of the list at `via`, and not its next page or another view of it."""
    query = via.partition("?")[2]
    return family(url) != family(via) and not url.startswith(via) and not (query and query in url.partition("?")[2])


def is_neighbour_in_grid(page: str, via_page: str) -> bool:
    return len(_NUMBER.findall(path_of(page))) > 1 and is_next(page, via_page)
