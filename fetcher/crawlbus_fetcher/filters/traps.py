"""The `traps` filter.

A trap's pages make more pages like themselves. So a link is judged by its own form, by its likeness to the page
that holds it, and by how many of its family came before. Only the first question about a URL counts, so that a
refresh, which asks in the same order, gets the same answers.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from crawlbus_fetcher.filters.memory import Recent, SeenSet
from crawlbus_fetcher.filters.notes import TrapNotes
from crawlbus_fetcher.filters.patterns import compile_patterns
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import path_of

_MOST_SEGMENTS = 24
_MOST_PARAMETERS = 30
_MOST_OF_ONE_WORD = 4  # in one path; numbers, as in /1/1/1/1/1, repeat more freely
_MOST_REPEATS = 6
_MOST_LOOPING_PATHS = 200
_MOST_GROWTH_STEPS = 16
_YEARS_AHEAD = 10
_COMBINATIONS_PER_VALUE = 10  # a real page comes in a few languages, versions or tabs

_REPEATED_RUN = re.compile(r"((?:/[^/]+){2,8})\1\1(?=/|$)")
_REPEATED_ESCAPE = re.compile(r"%(?:25){4}|(?:amp(?:;|%3B)){4}")
_NUMBER = re.compile(r"\d{1,18}")
_TOKEN = re.compile(r"(?<![0-9A-Za-z])(?:(?=[a-z]*\d)(?=\d*[a-z])[0-9a-z]{8,}|0\.\d{8,})", re.I)
_DATE = re.compile(
    r"(?<=[/=])(?P<year>[12]\d{3})(?:[-/](?:1[0-2]|0?[1-9])(?:[-/](?:3[01]|[12]\d|0?[1-9]))?)(?=[/&.]|$)"
    r"|(?<=[?&])(?:year=(?P<named_year>\d{4})|(?:date|day|week|month|year)=[-\d]+)"
)


class _Budget(NamedTuple):
    family: tuple[str, str]
    size: int
    cause: str


@dataclass
class Traps:
    """Ends growing paths, endless chains of pages and endless parameter spaces. Seeds always pass."""

    progress: Progress
    max_chain: Annotated[int, setting("The most next-page or next-month links in a row.", ge=1)] = 1000
    max_variants: Annotated[
        int, setting("The most query strings on one path that are found only through each other.", ge=10)
    ] = 10_000
    allow: Annotated[list[str], setting("URLs that match one of these regexes always pass.")] = field(
        default_factory=list
    )

    def __post_init__(self) -> None:
        self._allowed = compile_patterns("allow", self.allow)
        self._notes = TrapNotes(self.progress, "filters.traps")
        self._passed = SeenSet()
        self._refused = Recent[str](50_000)
        self._growth = Recent[int](20_000)
        self._spent = Recent[int](20_000)

    def __call__(self, link: Link) -> Link | Drop:
        if link.via is not None and not any(pattern.search(link.url) for pattern in self._allowed):
            cause = self._refused.get(hash(link.url))
            if cause is None and link.url not in self._passed:
                cause = _odd_form(link.url) or self._endless(link, link.via)
            if cause is not None:
                self._refused.put(hash(link.url), cause)
                self._notes.add(link.url, cause)
                return Drop(f"it looks like a crawler trap: {cause}")
        self._refused.pop(hash(link.url), None)
        self._passed.add(link.url)
        return link

    def _endless(self, link: Link, via: str) -> str | None:
        if link.depth > self.max_chain and (link.depth > 10 * self.max_chain or _is_next(link.url, via)):
            return f"it follows a chain of more than {self.max_chain:,} pages"
        if self._growth_steps(link.url, via) > _MOST_GROWTH_STEPS:
            return "the URL grows with every link"
        if _is_other_date(link.url, via) and _year(link.url) > time.gmtime().tm_year + _YEARS_AHEAD:
            return "a calendar leads on into the far future"
        budgets = list(self._budgets(link.url, via))
        for budget in budgets:
            if self._spent.get(budget.family, 0) >= budget.size:
                return budget.cause
        for budget in budgets:
            self._count(budget.family)
        self._learn_values(link.url)
        return None

    def _growth_steps(self, url: str, via: str) -> int:
        """How many links in a row have only added to the URL before them."""
        if len(url) <= len(via) or not url.startswith(via):
            return 0
        steps = self._growth.get(hash(via), 0) + 1
        self._growth.put(hash(url), steps)
        return steps

    def _budgets(self, url: str, via: str) -> Iterator[_Budget]:
        page, _, query = url.partition("?")
        via_page, _, via_query = via.partition("?")
        if _loops(page, via_page):
            top = "/".join(page.split("/", 4)[:4])
            yield _Budget(("loops", top), _MOST_LOOPING_PATHS, "its path goes through the same folders again")
        if _is_other_date(url, via):
            cause = f"a calendar has led to more than {self.max_chain:,} dates"
            yield _Budget(("dates", _DATE.sub("", url)), self.max_chain, cause)
        if query and via_query:
            yield from self._query_budgets(
                page, query, is_from_sibling=page == via_page and _names(query) <= _names(via_query)
            )

    def _query_budgets(self, page: str, query: str, is_from_sibling: bool) -> Iterator[_Budget]:
        cause = "its path has appeared with too many query strings"
        yield _Budget(("queries", page), 10 * self.max_variants, cause)
        if "&" in query and all(f"{page} {pair}" in self._passed for pair in query.split("&")):
            size = self.max_variants // 10 + _COMBINATIONS_PER_VALUE * self._spent.get(("values", page), 0)
            yield _Budget(("combinations", page), size, "it is one more combination of the same parameters")
        if is_from_sibling:
            yield _Budget(("siblings", page), self.max_variants, cause)
            if _TOKEN.search(query):
                yield _Budget(("tokens", page), self.max_variants // 5, "its query holds ever new random values")

    def _learn_values(self, url: str) -> None:
        page, _, query = url.partition("?")
        for pair in query.split("&") if query else ():
            if (key := f"{page} {pair}") not in self._passed:  # no URL holds a space
                self._passed.add(key)
                self._count(("values", page))

    def _count(self, family: tuple[str, str]) -> None:
        self._spent.put(family, self._spent.get(family, 0) + 1)


def _odd_form(url: str) -> str | None:
    path, query = path_of(url), url.partition("?")[2]
    segments = path.removesuffix("/").split("/")[1:]
    if len(segments) > _MOST_SEGMENTS:
        return f"its path is more than {_MOST_SEGMENTS} levels deep"
    if (repeats := _repeats(segments)) >= _MOST_OF_ONE_WORD:
        most = max(Counter(segment for segment in segments if not segment.isdigit()).values(), default=0)
        if repeats > _MOST_REPEATS or most > _MOST_OF_ONE_WORD or (most > 2 and _REPEATED_RUN.search(path)):
            return "its path repeats itself"
    pairs = query.split("&")
    if len(pairs) > _MOST_PARAMETERS or _repeats(pairs) > 2 or _REPEATED_ESCAPE.search(url):
        return "its query grows or repeats itself"
    return None


def _repeats(parts: list[str]) -> int:
    return len(parts) - len(set(parts))


def _names(query: str) -> set[str]:
    return {name if equals else "" for name, equals, _ in (pair.partition("=") for pair in query.split("&"))}


def _loops(page: str, via_page: str) -> bool:
    """Whether a relative link leads down into a folder that the path, which already repeats one, has been through."""
    folder = via_page[: via_page.rfind("/") + 1]
    if not page.startswith(folder) or "/" not in page[len(folder) :]:
        return False
    above = [segment for segment in folder.split("/")[3:-1] if not segment.isdigit()]
    return _repeats(above) > 0 and page[len(folder) :].partition("/")[0] in above


def _is_next(url: str, via: str) -> bool:
    """Whether the two differ as neighbours in a series do: in the query, in a token, or a little in their numbers."""
    page, via_page = url.partition("?")[0], via.partition("?")[0]
    if _NUMBER.sub("", page) != _NUMBER.sub("", via_page):
        return _TOKEN.sub("", page) == _TOKEN.sub("", via_page)
    # A depth-first crawl goes very deep on an ordinary site too, but it jumps about.
    numbers = zip(_NUMBER.findall(page), _NUMBER.findall(via_page), strict=False)
    return all(abs(int(number) - int(other)) <= 100 for number, other in numbers)


def _is_other_date(url: str, via: str) -> bool:
    undated, dates = _DATE.subn("", url)
    return dates > 0 and undated == _DATE.sub("", via)


def _year(url: str) -> int:
    return max(int(date["year"] or date["named_year"] or 0) for date in _DATE.finditer(url))
