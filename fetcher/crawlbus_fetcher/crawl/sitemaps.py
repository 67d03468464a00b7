"""Finds a site's sitemaps, and queues the pages that they list."""

import logging
from collections import Counter

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope, same_site
from crawlbus_fetcher.frontier.enqueue import Candidate, directory_of
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.parsers.base import Sitemap, SitemapEntry
from crawlbus_fetcher.robots import stored
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.urls import host_of, normalize, origin_of

log = logging.getLogger(__name__)

_BATCH_SIZE = 1000
_ORDINARY_NESTING = 3  # indexes and redirects before a sitemap
_MAX_NESTED = 1000  # sitemaps of one host that lie deeper
_MAX_DIRECTORIES = 3  # guessed at on one host: a long list of seeds must not double the requests
_MAX_HOSTS = 20_000


class SitemapDiscovery:
    """Queues sitemaps and their pages."""

    def __init__(self, sites: Sites, scope: Scope, filters: FilterChain, enqueuer: Enqueuer) -> None:
        self._sites, self._scope, self._filters, self._enqueuer = sites, scope, filters, enqueuer
        self._has_warned_of_depth = False
        self._guessed: dict[str, set[str]] = {}
        self._beyond_scope: dict[str, set[str]] = {}  # by host, the sitemaps that list pages outside the scope
        self._nested = Counter[tuple[str, int | None]]()  # by host and round

    async def from_robots(self, lease: Entry, rules: RobotsRules) -> None:
        """Queues the sitemaps that robots.txt names, and /sitemap.xml. Stores its rules for `why`."""
        await self._enqueuer.frontier.apply(stored.save_rules, origin_of(lease.url), rules)
        robots = f"{origin_of(lease.url)}/robots.txt"
        named = [url for written in rules.sitemaps if (url := normalize(written, robots))]
        candidates = await self._sitemap_candidates(named, lease, robots)
        await self._add([*candidates, Candidate(f"{origin_of(lease.url)}/sitemap.xml", sitemap=True)], lease)

    async def from_seed(self, lease: Entry) -> None:
        """Queues sitemap.xml in a seed's directory, where documentation generators put it."""
        if len(self._guessed) > _MAX_HOSTS:
            self._guessed.clear()
        guessed, directory = self._guessed.setdefault(lease.host, set()), directory_of(lease.url)
        if len(guessed) < _MAX_DIRECTORIES and not directory.startswith(tuple(guessed)):
            guessed.add(directory)
            await self._add([Candidate(f"{lease.url.partition('/')[0]}//{directory}sitemap.xml", sitemap=True)], lease)

    async def read_again(self, lease: Entry) -> None:
        """Queues the host's sitemaps that listed pages outside the scope, after a seed has widened it."""
        urls = self._beyond_scope.pop(lease.host, ())
        await self._add([Candidate(url, sitemap=True, force=True) for url in urls], lease)

    async def follow(self, lease: Entry, urls: list[str]) -> None:
        """Queues the sitemaps that a sitemap lists or redirects to."""
        if len(lease.redirect_chain) < self._sites.for_url(lease.url).limits.redirects:
            candidates = await self._sitemap_candidates(urls, lease, lease.url)
            if len(lease.redirect_chain) >= _ORDINARY_NESTING:
                candidates = self._limit_nested(candidates, lease)
            for candidate in candidates:
                candidate.seed, candidate.redirect_chain = lease.seed, [*lease.redirect_chain, lease.url]
            await self._add(candidates, lease)
        elif urls and not self._has_warned_of_depth:
            self._has_warned_of_depth = True
            log.warning("The sitemap %s is not read: it lies behind more steps than limits.redirects allows.", urls[0])

    def _limit_nested(self, candidates: list[Candidate], lease: Entry) -> list[Candidate]:
        """Caps a host's deeply nested sitemaps, since endless indexes are a trap that no filter sees."""
        if len(self._nested) > _MAX_HOSTS:
            self._nested.clear()
        room = _MAX_NESTED - self._nested[lease.host, lease.round]
        self._nested[lease.host, lease.round] += len(candidates)
        if 0 <= room < len(candidates):
            log.warning("Stopped following a crawler trap at %s: its sitemap indexes nest without end.", lease.url)
        return candidates[: max(room, 0)]

    async def enqueue_listed(self, lease: Entry, sitemap: Sitemap) -> list[str]:
        """Queues the sitemaps and pages that a sitemap lists, and returns their URLs."""
        urls = [listed.url for listed in sitemap.sitemaps]
        await self.follow(lease, urls)
        for start in range(0, len(sitemap.pages), _BATCH_SIZE):
            urls += await self._enqueue_pages(lease, sitemap.pages[start : start + _BATCH_SIZE])
        return urls

    async def _enqueue_pages(self, lease: Entry, pages: list[SitemapEntry]) -> list[str]:
        urls = [self._sites.hosts.resolve(listed.url) for listed in pages]
        if lease.seed:  # the user asked for what it lists, wherever on the site that lies
            await self._scope.prepare(urls)
            outside = [url for url in urls if same_site(lease.url, url) and not self._scope.covers(url)]
            await self._enqueuer.add([Candidate(url, 1, lease.url, defines_scope=True) for url in outside])
        candidates = await self._filters.check_links(urls, lease.url, 1)
        for candidate, listed in zip(candidates, pages, strict=True):
            candidate.lastmod = listed.lastmod
        # A site's sitemap may list millions of pages outside the scope, and no page of ours led to them.
        kept = [candidate for candidate in candidates if not candidate.refusal or candidate.refusal.reason != "scope"]
        if len(kept) < len(candidates):
            if len(self._beyond_scope) > _MAX_HOSTS:
                self._beyond_scope.clear()
            self._beyond_scope.setdefault(lease.host, set()).add(lease.url)
        await self._enqueuer.add(kept)
        return [candidate.url for candidate in candidates]

    async def _sitemap_candidates(self, urls: list[str], lease: Entry, via: str) -> list[Candidate]:
        urls = [self._sites.hosts.resolve(url) for url in urls]
        await self._scope.prepare(urls)
        return [Candidate(url, via=via, sitemap=True) for url in urls if self._may_fetch(host_of(url), lease)]

    def _may_fetch(self, host: str, lease: Entry) -> bool:
        return host == lease.host or self._scope.is_named(host) or self._scope.allows_host(host)

    async def _add(self, candidates: list[Candidate], lease: Entry) -> None:
        if self._sites.for_url(lease.url).reads_sitemaps:
            await self._enqueuer.add([candidate for candidate in candidates if candidate.url != lease.url])
