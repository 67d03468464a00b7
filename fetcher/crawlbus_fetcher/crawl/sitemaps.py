"""Finds a site's sitemaps, and takes in the pages that they list."""

import logging
from collections import Counter

from crawlbus_fetcher.crawl.seeds import Intake
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope, same_site
from crawlbus_fetcher.frontier.enqueue import Offer, directory_of
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.parsers.base import Sitemap, SitemapEntry
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_shared.urls import host_of, normalize, origin_of

log = logging.getLogger(__name__)

_LISTED_AT_ONCE = 1000
_ORDINARY_NESTING = 3  # indexes and redirects before a sitemap
_MOST_NESTED = 1000  # sitemaps of one host that lie deeper
_MOST_DIRECTORIES = 3  # guessed at on one host: a long list of seeds must not double the requests
_MOST_HOSTS = 20_000


class SitemapDiscovery:
    def __init__(
        self, settings: FetcherSettings, limits: Limits, hosts: Hosts, scope: Scope, screen: FilterChain, intake: Intake
    ) -> None:
        self.enabled = settings.depth != 0
        self._limits, self._hosts, self._scope, self._screen, self._intake = limits, hosts, scope, screen, intake
        self._guessed: dict[str, set[str]] = {}
        self._nested = Counter[tuple[str, int | None]]()  # by host and round

    async def from_robots(self, lease: Entry, rules: RobotsRules) -> None:
        robots = f"{origin_of(lease.url)}/robots.txt"
        named = [url for written in rules.sitemaps if (url := normalize(written, robots))]
        offers = await self._sitemap_offers(named, lease, robots)
        await self._add([*offers, Offer(f"{origin_of(lease.url)}/sitemap.xml", sitemap=True)], lease)

    async def beside_seed(self, lease: Entry) -> None:
        """Generators of manuals put a sitemap in the manual's own folder."""
        if len(self._guessed) > _MOST_HOSTS:
            self._guessed.clear()
        guessed, directory = self._guessed.setdefault(lease.host, set()), directory_of(lease.url)
        if len(guessed) < _MOST_DIRECTORIES and not directory.startswith(tuple(guessed)):
            guessed.add(directory)
            await self._add([Offer(f"{lease.url.partition('/')[0]}//{directory}sitemap.xml", sitemap=True)], lease)

    async def follow(self, lease: Entry, urls: list[str]) -> None:
        """Queues the sitemaps that a sitemap lists or redirects to."""
        if len(lease.trail) < self._limits.redirects:
            offers = await self._sitemap_offers(urls, lease, lease.url)
            if len(lease.trail) >= _ORDINARY_NESTING:
                offers = self._ration(offers, lease)
            for offer in offers:
                offer.seed, offer.trail = lease.seed, [*lease.trail, lease.url]
            await self._add(offers, lease)

    def _ration(self, offers: list[Offer], lease: Entry) -> list[Offer]:
        """Indexes that list ever more indexes are a trap that no filter sees."""
        if len(self._nested) > _MOST_HOSTS:
            self._nested.clear()
        room = _MOST_NESTED - self._nested[lease.host, lease.round]
        self._nested[lease.host, lease.round] += len(offers)
        if 0 <= room < len(offers):
            log.warning("Stopped following a crawler trap at %s: its sitemap indexes nest without end.", lease.url)
        return offers[: max(room, 0)]

    async def take_in(self, lease: Entry, sitemap: Sitemap) -> None:
        await self.follow(lease, [listed.url for listed in sitemap.sitemaps])
        for start in range(0, len(sitemap.pages), _LISTED_AT_ONCE):
            await self._take_pages(lease, sitemap.pages[start : start + _LISTED_AT_ONCE])

    async def _take_pages(self, lease: Entry, pages: list[SitemapEntry]) -> None:
        urls = [self._hosts.resolve(listed.url) for listed in pages]
        if lease.seed:  # the user asked for what it lists, wherever on the site that lies
            await self._scope.prepare(urls)
            outside = [url for url in urls if same_site(lease.url, url) and not self._scope.covers(url)]
            await self._intake.add([Offer(url, 1, lease.url, gives_scope=True) for url in outside])
        offers = await self._screen.offers(urls, lease.url, 1)
        for offer, listed in zip(offers, pages, strict=True):
            offer.lastmod = listed.lastmod
        # A site's sitemap may list millions of pages outside the scope, and no page of ours led to them.
        await self._intake.add([offer for offer in offers if not offer.refusal or offer.refusal.reason != "scope"])

    async def _sitemap_offers(self, urls: list[str], lease: Entry, via: str) -> list[Offer]:
        urls = [self._hosts.resolve(url) for url in urls]
        await self._scope.prepare(urls)
        return [Offer(url, via=via, sitemap=True) for url in urls if self._may_ask(host_of(url), lease)]

    def _may_ask(self, host: str, lease: Entry) -> bool:
        return host == lease.host or self._scope.is_named(host) or self._scope.allows_all_of(host)

    async def _add(self, offers: list[Offer], lease: Entry) -> None:
        if self.enabled:
            await self._intake.add([offer for offer in offers if offer.url != lease.url])
