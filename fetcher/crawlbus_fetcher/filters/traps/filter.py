"""Implements the `traps` filter.

A trap's pages link to more pages like themselves. So a link is judged by its own form, by its similarity to the page
that holds it, and by how many URLs of its family came before. A URL that has passed always passes and is counted
once, so that a refresh, which asks in the same order, gets the same answers.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from crawlbus_fetcher.filters.patterns import IDENTIFIER, compile_patterns
from crawlbus_fetcher.filters.traps import url_shapes
from crawlbus_fetcher.filters.traps.notes import TrapNotes
from crawlbus_fetcher.filters.traps.seen import SeenSet
from crawlbus_fetcher.lru import LruDict
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import BuiltInDrop, Drop
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import host_of

_MAX_LOOPING_PATHS = 200
_MAX_GROWTH_STEPS = 16
_ORDINARY_GROWTH_STEPS = 3  # as from a blog to a year, a month and a day
_ORDINARY_DIGITS = 6  # a number that gains one, as from /p/12 to /p/123, also makes a URL grow
_ORDINARY_DEPTH = 50
_MAX_STEPS_WITHOUT_ITEMS = 20
_YEARS_AHEAD = 10
_COMBINATIONS_PER_VALUE = 10  # a real page comes in a few languages, versions or tabs

_GROWS = "the URL grows with every link"
_PAGE_NUMBER = re.compile(r"(?:page\w*|pg|start|offset)=\d+", re.I)
_RANDOM_NUMBER = re.compile(r"\d{8}")  # or a time
_DIGIT = re.compile(r"\d")


class _Budget(NamedTuple):
    """Limits how many URLs of one family may pass."""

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
        self._growth = LruDict[int](50_000)
        self._stretches = LruDict[int](50_000)
        self._spent = LruDict[int](20_000)
        self._deepest_item = LruDict[int](1000)  # by host

    def __call__(self, link: Link) -> Link | Drop:
        if (cause := self.admit(link)) is None:
            return link
        self._notes.add(link.url, cause)
        return BuiltInDrop(f"it looks like a crawler trap: {cause}")

    def allows(self, url: str) -> bool:
        """Tells whether the user has exempted this URL."""
        return any(pattern.search(url) for pattern in self._allowed)

    def admit(self, link: Link) -> str | None:
        """Charges a link to the budgets, or returns why it is refused."""
        if link.url not in self._passed and link.via is not None and not self.allows(link.url):
            cause = url_shapes.odd_form(link.url) or self._long_chain(link, link.via) or self._endless(link, link.via)
            if cause is not None:
                return cause
        self._passed.add(link.url)
        return None

    def _long_chain(self, link: Link, via: str) -> str | None:
        """Detects an endless chain of next-page links. One that still leads to new items may be ten times as long."""
        if link.depth <= self.max_chain - _MAX_STEPS_WITHOUT_ITEMS:
            return None
        if link.depth > 10 * self.max_chain:
            return f"it follows a chain of more than {10 * self.max_chain:,} pages"
        host = host_of(via)
        if url_shapes.is_item(link.url, via):
            self._deepest_item.put(host, link.depth)
        elif link.depth > self.max_chain and url_shapes.is_next(link.url, via):
            item_depth = self._deepest_item.get(host)
            if item_depth is None or link.depth > item_depth + _MAX_STEPS_WITHOUT_ITEMS:
                return f"it follows a chain of more than {self.max_chain:,} pages"
        return None

    def _endless(self, link: Link, via: str) -> str | None:
        """Charges the link to the budgets of its families, and returns the cause if one is used up."""
        url = link.url
        steps = self._growth.get(hash(via), 0) + 1 if url_shapes.extends(url, via) else 0
        stretches = self._stretches.get(hash(via), 0) + 1 if url_shapes.stretches(url, via) else 0
        if steps > _MAX_GROWTH_STEPS or stretches > _MAX_GROWTH_STEPS:
            return _GROWS
        budgets = [*self._path_budgets(link, via, steps), *self._query_budgets(url, via)]
        if stretches > _ORDINARY_GROWTH_STEPS:
            budgets += self._stretch_budgets(url, via, stretches)
        if url_shapes.is_other_date(url, via):
            if url_shapes.year(url) > time.gmtime().tm_year + _YEARS_AHEAD:
                return "a calendar leads on into the far future"
            cause = f"a calendar has led to more than {self.max_chain:,} dates"
            budgets.append(_Budget(("dates", url_shapes.undated(url)), self.max_chain, cause))
        for budget in budgets:
            if self._spent.get(budget.family, 0) >= budget.size:
                return budget.cause
        for budget in budgets:
            self._count(budget.family)
        if steps:
            self._growth.put(hash(url), steps)
        if stretches:
            self._stretches.put(hash(url), stretches)
        self._learn_values(url)
        return None

    def _path_budgets(self, link: Link, via: str, growth_steps: int) -> Iterator[_Budget]:
        page, via_page = link.url.partition("?")[0], via.partition("?")[0]
        if page == via_page:
            return
        top = "/".join(page.split("/", 4)[:4])
        if url_shapes.loops(page, via_page):
            yield _Budget(("loops", top), _MAX_LOOPING_PATHS, "its path goes through the same folders again")
        if growth_steps > _ORDINARY_GROWTH_STEPS and not url_shapes.only_numbers_differ(page, via_page):
            added = page.removeprefix(via_page.rpartition("/")[0])
            if url_shapes.has_token(added):
                yield _Budget(("growth by tokens", top), self.max_variants // 5, _GROWS)
            elif _DIGIT.search(added):
                yield _Budget(("growth by numbers", top), self.max_variants, _GROWS)
            else:
                yield _Budget(("growth", top), 10 * self.max_variants, _GROWS)
        elif url_shapes.has_token(page) and url_shapes.has_token(via_page):
            cause = "its path holds ever new random values"
            yield _Budget(("random paths", url_shapes.family(page)), 10 * self.max_variants, cause)
        elif link.depth > _ORDINARY_DEPTH and url_shapes.is_neighbour_in_grid(page, via_page):
            yield _Budget(("grid", url_shapes.family(page)), self.max_variants, "the numbers in its path have no end")

    def _stretch_budgets(self, url: str, via: str, steps: int) -> Iterator[_Budget]:
        if not url_shapes.only_numbers_differ(url, via):
            yield _Budget(("longer names", host_of(url)), self.max_variants // 5, _GROWS)
        elif steps > _ORDINARY_DIGITS:
            yield _Budget(("longer numbers", url_shapes.family(url)), self.max_variants, _GROWS)

    def _query_budgets(self, url: str, via: str) -> Iterator[_Budget]:
        (page, _, query), (via_page, _, via_query) = url.partition("?"), via.partition("?")
        if not query or not via_query:
            return
        cause = "its path has appeared with too many query strings"
        yield _Budget(("queries", page), 10 * self.max_variants, cause)
        pairs, old_pairs = query.split("&"), via_query.split("&")
        changed = [pair for pair in pairs if pair not in old_pairs]
        if page == via_page and len(changed) == 1 and _PAGE_NUMBER.fullmatch(changed[0]):
            yield _Budget(("pages", url.replace(changed[0], "")), self.max_variants, cause)  # each list has its own
            return
        if len(pairs) > 1 and all(f"{page} {pair}" in self._passed for pair in pairs):
            size = self.max_variants // 10 + _COMBINATIONS_PER_VALUE * self._spent.get(("values", page), 0)
            yield _Budget(("combinations", page), size, "it is one more combination of the same parameters")
        if page == via_page and url_shapes.names(query) <= url_shapes.names(via_query):
            if not all(IDENTIFIER.match(f"&{pair}") and not _RANDOM_NUMBER.search(pair) for pair in changed):
                yield _Budget(("siblings", page), self.max_variants, cause)
            suspects = [pair for pair in changed if not pair.startswith("title=")]
        else:  # a session under a name of the site's own, which changes from page to page
            carried = url_shapes.names(via_query)
            suspects = [p for p in changed if p.partition("=")[0] in carried and not IDENTIFIER.match(f"&{p}")]
        if any(map(url_shapes.has_token, suspects)):
            yield _Budget(("tokens", page), self.max_variants // 5, "its query holds ever new random values")

    def _learn_values(self, url: str) -> None:
        page, _, query = url.partition("?")
        for pair in query.split("&") if query else ():
            if (key := f"{page} {pair}") not in self._passed:  # no URL holds a space
                self._passed.add(key)
                self._count(("values", page))

    def _count(self, family: tuple[str, str]) -> None:
        self._spent.put(family, self._spent.get(family, 0) + 1)
