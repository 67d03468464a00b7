"""Recognises a query parameter that carries a session ID by its behaviour, whatever its name.

A parameter is a session ID if a page reads the same without it, and gives it new values in its links on each visit.
The ID of a real page fails both tests: the page changes without it, and links to it keep their value.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias
from weakref import WeakValueDictionary

from crawlbus_fetcher.filters.traps.filter import Traps
from crawlbus_fetcher.filters.traps.url_shapes import has_token
from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Links, links_key
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.lru import LruDict
from crawlbus_shared.items import Outlink, Page
from crawlbus_shared.progress import Progress
from crawlbus_shared.urls import host_of, path_of

_MAX_HOSTS = 1000
_MAX_PATHS = 2000  # for each parameter of a host
_MAX_TESTS_PER_PATH, _MAX_FAILED_TESTS = 2, 20
_MAX_COPIES = 3
_MAX_NOTES = 10
_MAX_COUNTED = 20_000
_LONG_VALUE = re.compile(r"\d{8}|[A-Za-z]{20}")
_TIME = re.compile(r"\d+:\d\d(?::\d\d)?")

PageReader: TypeAlias = Callable[[str], Awaitable[Page | None]]
_PathsByName: TypeAlias = dict[str, set[str]]


class SessionIds:
    """Tests suspect parameters, and removes those that proved to be session IDs. The frontier keeps the verdicts.

    A verdict holds for the paths on which it was seen, since a name may select content elsewhere on the host.
    """

    def __init__(self, frontier: Frontier, traps: Traps | None, progress: Progress) -> None:
        self._frontier, self._traps, self._progress = frontier, traps, progress
        self._notes = 0
        self._verdicts = LruDict[_PathsByName](_MAX_HOSTS)
        self._failed_tests = LruDict[int](_MAX_COUNTED)  # by host and name, with and without the path
        self._copies = LruDict[int](_MAX_COUNTED)
        self._suspects = LruDict[bool](_MAX_COUNTED)  # by host and name
        self._being_tested: dict[str, str] = {}  # the parameter, by the URL that lacks it
        self._testing = WeakValueDictionary[str, asyncio.Lock]()

    async def strip(self, url: str) -> str:
        """Returns the URL without its session IDs."""
        if not self._applies_to(url):
            return url
        verdicts = await self._load(host_of(url))
        return _without(url, [name for name, paths in verdicts.items() if path_of(url) in paths])

    async def is_same_url(self, target: str, url: str) -> bool:
        """Tells whether a redirect's target is this URL, perhaps with a session ID or one that is being tested."""
        if target == url or not self._applies_to(target) or host_of(target) != host_of(url):
            return target == url
        names = [*await self._load(host_of(url)), *filter(None, [self._being_tested.get(url)])]
        return _without(target, [name for name in names if name not in _parameters(url)]) == url

    async def clean(self, page: Page) -> None:
        """Removes the session IDs from a page's links, and notes a parameter that makes no difference to the page."""
        self._count_copy(page)
        page.canonical = page.canonical and await self.strip(page.canonical)
        host = host_of(page.url)
        urls = {link.url for link in page.links if "?" in link.url and host_of(link.url) == host}
        if not urls or self._traps is None:
            return
        for name, paths in (await self._load(host)).items():
            # A value that is a session ID on one path is the same on any other.
            values = {value for path, value in _values(urls, name) if path in paths}
            page.links = [
                Outlink(_without(link.url, [name]), link.text)
                if link.url in urls and _parameters(link.url).get(name) in values and self._applies_to(link.url)
                else link
                for link in page.links
            ]

    async def test(self, url: str, read: PageReader) -> None:
        """Tests the URL's suspect parameters. `read` gives the page at this URL or a variant of it, or None."""
        if not self._applies_to(url):
            return
        host, path = host_of(url), path_of(url)
        for name, value in _parameters(url).items():
            is_suspect = has_token(value) or _LONG_VALUE.search(value) or (host, name) in self._suspects
            if not is_suspect and name not in await self._load(host):
                continue
            async with self._testing.setdefault(host, asyncio.Lock()):
                verdicts = await self._load(host)
                if path in verdicts.get(name, ()) or not self._may_test(host, name, path):
                    continue
                self._being_tested[bare_url := _without(url, [name])] = name
                paths = await self._find_paths(url, name, read, is_known=name in verdicts)
                del self._being_tested[bare_url]
                if paths:
                    if name not in verdicts:
                        self._note(host, name)
                    self._verdicts.put(host, await self._frontier.apply(_add_paths, host, name, paths))
                else:
                    for key in ((host, name), (host, name, path)):
                        self._failed_tests.put(key, self._failed_tests.get(key, 0) + 1)

    def _note(self, host: str, name: str) -> None:
        self._notes += 1
        if self._notes <= _MAX_NOTES:
            self._progress.notes.append(
                f"The parameter '{name}' of {host} is a session ID, so it is removed from URLs. "
                "If it selects pages, list it in filters.traps.allow."
            )

    def _applies_to(self, url: str) -> bool:
        return "?" in url and self._traps is not None and not self._traps.allows(url)

    def _may_test(self, host: str, name: str, path: str) -> bool:
        return (
            self._failed_tests.get((host, name), 0) < _MAX_FAILED_TESTS
            and self._failed_tests.get((host, name, path), 0) < _MAX_TESTS_PER_PATH
        )

    def _count_copy(self, page: Page) -> None:
        """Makes a parameter suspect once it has led to the same page a few times, as a short session ID does."""
        for name in _parameters(page.url):
            key = hash((_without(page.url, [name]), page.text))
            if self._copies.put(key, self._copies.get(key, 0) + 1) >= _MAX_COPIES:
                self._suspects.put((host_of(page.url), name), True)

    async def _load(self, host: str) -> _PathsByName:
        if (verdicts := self._verdicts.get(host)) is None:
            verdicts = self._verdicts.put(host, await self._frontier.apply(_stored_paths, host))
        return verdicts

    async def _find_paths(self, url: str, name: str, read: PageReader, is_known: bool) -> set[str]:
        """Returns the paths on which the parameter proves to be a session ID, if there are any."""
        page, bare_url = await read(url), _without(url, [name])
        if page is None or not (is_known or _values(_targets(page), name)):
            return set()
        first = await read(bare_url)
        if first is None or len(_words(first)) != len(_words(page)):
            return set()
        second = await read(bare_url)
        if second is None or not _is_same_page(page, first, second, name):
            return set()
        changed = _values(_targets(first), name) - _values(_targets(second), name)
        if not changed:  # a session that a cookie keeps changes only from one run to the next
            earlier = await self._frontier.apply(Transaction.get, Links, links_key(url))
            old, new = _values(earlier.targets if earlier else (), name), _values(_targets(page), name)
            own = {_parameters(url)[name]}
            if {value for _, value in old} == own and own.isdisjoint(value for _, value in new):
                changed = new
        if not changed:
            return {path_of(url)} if is_known else set()
        # Links to random real pages also change on each visit, but their values lead to other pages.
        if fresh := {value for _, value in changed} - {_parameters(url)[name]}:
            other = await read(url.replace(f"{name}={_parameters(url)[name]}", f"{name}={min(fresh)}"))
            if other is not None and _is_same_page(other, first, second, name):
                return {path_of(url), *(path for path, _ in changed)}
        return set()


def _stored_paths(tx: Transaction, host: str) -> _PathsByName:
    return notes.load(tx, f"session IDs {host}", _PathsByName) or {}


def _add_paths(tx: Transaction, host: str, name: str, paths: set[str]) -> _PathsByName:
    verdicts = _stored_paths(tx, host)
    verdicts[name] = paths | set(sorted(verdicts.get(name, ()), key=len)[:_MAX_PATHS])
    notes.save(tx, f"session IDs {host}", verdicts)
    return verdicts


def _is_same_page(page: Page, first: Page, second: Page, name: str) -> bool:
    """Tells whether a page differs from two copies of another only where those two differ from each other."""
    copies = page, first, second
    words, links = [_words(copy) for copy in copies], [_link_parts(copy, name) for copy in copies]
    return (
        page.title == first.title == second.title
        and len(set(map(len, words))) == len(set(map(len, links))) == 1
        and all(own == one or (one != other and not own.isalpha()) for own, one, other in zip(*words, strict=True))
        and all(
            own == one or one != other or own.startswith(f"{name}=") for own, one, other in zip(*links, strict=True)
        )
    )


def _words(page: Page) -> list[str]:
    return _TIME.sub("", page.text).split()


def _link_parts(page: Page, name: str) -> list[str]:
    """Splits the links into paths and parameters, without those to the page itself, which vary with its URL."""
    own = _without(page.url, [name])
    return [part for link in page.links if _without(link.url, [name]) != own for part in re.split("[?&]", link.url)]


def _targets(page: Page) -> list[str]:
    return [link.url for link in page.links if host_of(link.url) == host_of(page.url)]


def _values(urls: Iterable[str], name: str) -> set[tuple[str, str]]:
    """Returns the path and the parameter's value, for each URL that has the parameter."""
    return {(path_of(url), value) for url in urls if (value := _parameters(url).get(name))}


def _parameters(url: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in url.partition("?")[2].split("&"))
    return {name: value for name, _, value in pairs if value}


def _without(url: str, names: list[str]) -> str:
    page, _, query = url.partition("?")
    query = "&".join(pair for pair in query.split("&") if pair.partition("=")[0] not in names)
    return f"{page}?{query}" if query else page
