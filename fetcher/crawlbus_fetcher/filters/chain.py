"""Puts links through the filters, each distinct link once."""

from collections.abc import Iterable, Sequence

from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.enqueue import Offer
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.hosts import Hosts
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link, Page
from crawlbus_shared.pipeline import Drop, NamedFilter, apply_filters
from crawlbus_shared.urls import normalize

_GENERATION_SIZE = 100_000
_REFUSED = 1  # the low bit of a remembered verdict; the others hold the depth


class FilterChain:
    def __init__(self, rules: Sequence[NamedFilter], scope: Scope, hosts: Hosts) -> None:
        self._rules, self._scope, self._hosts = rules, scope, hosts
        # Two generations make a cheap bound: a forgotten link is only judged again.
        self._recent: dict[str, int] = {}
        self._older: dict[str, int] = {}

    def forget(self) -> None:
        self._recent, self._older = {}, {}

    async def links(self, urls: Iterable[str], via: str, depth: int) -> list[Offer]:
        """Offers for the links that the frontier has not been told of, or only by a longer route."""
        recent, older, limit = self._recent, self._older, 2 * depth + _REFUSED
        fresh = [url for url in urls if recent.get(url, limit + 1) > limit and older.get(url, limit + 1) > limit]
        return await self.offers(fresh, via, depth) if fresh else []

    async def offers(self, urls: Sequence[str], via: str, depth: int, redirected: bool = False) -> list[Offer]:
        urls = [self._hosts.resolve(url) for url in urls]
        await self._scope.prepare(urls)
        return [self._offer(Link(url, via, depth, redirected)) for url in urls]

    def seed(self, url: str) -> Offer:
        offer = self._offer(Link(self._hosts.resolve(url)))
        offer.seed, offer.gives_scope = True, offer.refusal is None
        return offer

    async def refusal_of(self, entry: Entry) -> Drop | None:
        """Judges a URL that an earlier run, with other settings perhaps, put in the frontier."""
        if not self._recent.get(entry.url, self._older.get(entry.url, _REFUSED)) & _REFUSED:
            return None
        if (main := self._hosts.resolve(entry.url)) != entry.url:
            return Drop(f"its host is a synonym, so it is crawled as {main}")
        await self._scope.prepare([entry.url])
        via = None if entry.seed else entry.via or entry.url
        return self._offer(Link(entry.url, via, entry.depth, entry.redirected)).refusal

    def page(self, page: Page) -> Page | Drop:
        return apply_filters(page, self._rules)

    def _offer(self, link: Link) -> Offer:
        url = link.url  # a filter may change the link in place
        verdict = apply_filters(link, self._rules)
        if len(self._recent) >= _GENERATION_SIZE:
            self._recent, self._older = {}, self._recent
        self._recent[url] = 2 * link.depth + isinstance(verdict, Drop)
        if isinstance(verdict, Drop):
            return Offer(url, link.depth, link.via, refusal=verdict)
        if verdict.url != url:
            if (rewritten := normalize(verdict.url)) is None:
                raise CrawlbusError(f"A filter turned {url} into '{verdict.url}', which is no http(s) URL.")
            url = rewritten
            self._recent[url] = 2 * link.depth
        return Offer(url, link.depth, link.via)
