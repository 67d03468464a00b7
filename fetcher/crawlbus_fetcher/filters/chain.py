"""Runs links and pages through the configured filters."""

from collections.abc import Iterable, Sequence

from crawlbus_fetcher.filters.dead_ends import DeadEnds
from crawlbus_fetcher.filters.scope import Scope, ScopeFilter
from crawlbus_fetcher.filters.traps.filter import Traps
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.out_of_scope import NO_SCOPE
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.parsers.base import Forge
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link, Page
from crawlbus_shared.pipeline import Drop, NamedFilter, apply_filters
from crawlbus_shared.urls import normalize

_GENERATION_SIZE = 100_000
_REFUSED = 1  # the low bit of a remembered verdict; the others hold the depth


class FilterChain:
    """Applies the filters, and caches their verdicts so that each distinct link is checked once."""

    def __init__(self, filters: Sequence[NamedFilter], scope: Scope, hosts: Hosts) -> None:
        self._filters, self._scope, self._hosts = filters, scope, hosts
        self.traps = next((named.filter for named in filters if isinstance(named.filter, Traps)), None)
        self._forges = next((named.filter.forges for named in filters if isinstance(named.filter, DeadEnds)), None)
        self._has_scope = any(isinstance(named.filter, ScopeFilter) for named in filters)
        # Two generations make a cheap bound: a forgotten link is only checked again.
        self._recent: dict[str, int] = {}
        self._older: dict[str, int] = {}

    @property
    def scope_rules(self) -> list[str]:
        """Lists the settings that decide which URLs are let in beside the seeds' directories, if any are."""
        return self._scope.rules if self._has_scope else [NO_SCOPE]

    def allows_host(self, host: str) -> bool:
        """Tells whether the whole of a host is in scope."""
        return not self._has_scope or self._scope.allows_host(host)

    def clear_cache(self) -> None:
        self._recent, self._older = {}, {}
        if self._forges:
            self._forges.clear_cache()

    async def prepare(self, urls: Sequence[str]) -> None:
        """Loads what the filters need for these URLs. It is valid until the caller's next `await`."""
        if self._forges:
            await self._forges.prepare(self._scope.frontier, urls)
        await self._scope.prepare(urls)

    async def learn_forge(self, url: str, forge: Forge, links: Sequence[str]) -> None:
        """Notes that a forge made this page. Call it before the page's links are checked."""
        if self._forges:
            await self._forges.learn(self._scope.frontier, url, forge, links)

    async def check_new_links(self, urls: Iterable[str], via: str, depth: int) -> list[Candidate]:
        """Checks the links that were not seen before, or only at a greater depth."""
        recent, older, limit = self._recent, self._older, 2 * depth + _REFUSED
        fresh = [url for url in urls if recent.get(url, limit + 1) > limit and older.get(url, limit + 1) > limit]
        return await self.check_links(fresh, via, depth) if fresh else []

    async def check_seed_links(self, urls: Sequence[str], seed: str, depth: int) -> list[Candidate]:
        """Checks the links of a seed that brings its directory into scope only now that it has proved to be a page."""
        self._scope.add_seed(seed)
        return await self.check_links(urls, seed, depth)

    async def check_links(self, urls: Sequence[str], via: str, depth: int, redirected: bool = False) -> list[Candidate]:
        """Returns a candidate for each URL, with its refusal if a filter drops it."""
        urls = [self._hosts.resolve(url) for url in urls]
        await self.prepare(urls)
        return [self._evaluate(Link(url, via, depth, redirected)) for url in urls]

    def check_seed(self, url: str) -> Candidate:
        candidate = self._evaluate(Link(self._hosts.resolve(url)))
        candidate.seed, candidate.defines_scope = True, candidate.refusal is None
        return candidate

    async def check_entry(self, entry: Entry) -> Drop | None:
        """Checks a URL that is already in the frontier, since an earlier run may have had other settings."""
        if not self._recent.get(entry.url, self._older.get(entry.url, _REFUSED)) & _REFUSED:
            return None
        if (main := self._hosts.resolve(entry.url)) != entry.url:
            return Drop(f"its host is a synonym, so it is crawled as {main}")
        await self.prepare([entry.url])
        via = None if entry.seed else entry.via or entry.url
        return self._evaluate(Link(entry.url, via, entry.depth, entry.redirected)).refusal

    async def passes(self, url: str, via: str, depth: int) -> bool:
        """Tells whether the filters allow a request that is not part of the crawl. The verdict is not cached."""
        await self.prepare([url])
        return not isinstance(apply_filters(Link(url, via, depth), self._filters), Drop)

    def check_page(self, page: Page) -> Page | Drop:
        return apply_filters(page, self._filters)

    def _evaluate(self, link: Link) -> Candidate:
        url = link.url  # a filter may change the link in place
        verdict = apply_filters(link, self._filters)
        if len(self._recent) >= _GENERATION_SIZE:
            self._recent, self._older = {}, self._recent
        self._recent[url] = 2 * link.depth + isinstance(verdict, Drop)
        if isinstance(verdict, Drop):
            is_outside = self._has_scope and link.via is not None and not self._scope.covers(url)
            return Candidate(url, link.depth, link.via, refusal=verdict, is_outside=is_outside)
        if verdict.url != url:
            if (rewritten := normalize(verdict.url)) is None:
                raise CrawlbusError(f"A filter turned {url} into '{verdict.url}', which is no http(s) URL.")
            url = rewritten
            self._recent[url] = 2 * link.depth
        return Candidate(url, link.depth, link.via)
