"""Decides whether a leased URL needs a request: checks the filters, the depth, robots.txt and the sitemap's date."""

import asyncio
import time
from dataclasses import dataclass
from typing import NamedTuple

from crawlbus_fetcher.crawl.responses import no_page_result, unchanged_result
from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.enqueue import refusal_outcome
from crawlbus_fetcher.frontier.freshness import is_fresh_by_sitemap
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, Outcome, StoredCopy
from crawlbus_fetcher.frontier.politeness import host_delay
from crawlbus_fetcher.frontier.results import Result, Retry
from crawlbus_fetcher.robots.cache import HostAllowed, HostBlocked, RobotsCache
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.sites import SiteSettings
from crawlbus_shared.pipeline import Drop

_MAX_WAIT_IN_SLOT = 2.0


class Allowed(NamedTuple):
    """Permits a request, and holds what is needed to make it."""

    robots: RobotsRules
    allow_private: bool
    copy: StoredCopy | None  # set if this run's storages are known to hold it


@dataclass
class Precheck:
    """Runs the checks that come before a request."""

    config: FrontierConfig
    scope: Scope
    filters: FilterChain
    robots_cache: RobotsCache
    discovery: SitemapDiscovery

    async def check(self, lease: Entry, site: SiteSettings) -> Allowed | Result | Retry:
        """Allows the request, or returns the result that makes it unnecessary, or asks to come back later."""
        if result := await self._check_filters_and_depth(lease, site):
            return result
        await self.scope.prepare([lease.url])
        allow_private = self.scope.is_named(lease.host)
        robots = await self.robots_cache.check(lease.url, allow_private)
        if isinstance(robots, HostBlocked):
            if robots.retry_in is None:
                return no_page_result(lease, self.config, "failed", robots.cause)
            return Retry(0, counts=False, delay=HostDelay(robots.retry_in, False, backoff_reason=robots.cause))
        if retry := await self._after_robots(lease, site, robots):
            return retry
        if not robots.rules.allows(lease.url):
            return self._refuse(lease, Drop("robots.txt disallows it", "robots"))
        if (copy := self._current_copy(lease)) and is_fresh_by_sitemap(lease, copy, time.time()):
            return unchanged_result(lease, None)
        return Allowed(robots.rules, allow_private, copy)

    def clear_caches(self) -> None:
        """Makes the next round read robots.txt and run the filters again."""
        self.robots_cache.clear()
        self.filters.clear_cache()

    async def _check_filters_and_depth(self, lease: Entry, site: SiteSettings) -> Result | None:
        if lease.sitemap:
            if retirement := await self.scope.sitemap_retirement(lease.url):
                return Result(lease.outcome or Outcome("scope", retirement))
            if site.reads_sitemaps:
                return None
            return Result(lease.outcome or Outcome("depth", "sitemaps are not read at depth 0"))
        if drop := await self.filters.check_entry(lease):
            return self._refuse(lease, drop)
        if not site.is_too_deep(lease.depth):
            return None
        if lease.outcome is not None and lease.copy is not None and not site.is_own_depth:
            # A shallower run leaves deeper pages as they are, unless their readers may have changed.
            is_current = not site.readers or lease.outcome.settings_hash == self.config.hashes.for_url(lease.url)
            return Result(lease.outcome) if is_current else None
        return self._refuse(lease, Drop(site.explain_depth(lease.depth), "depth"))

    def _refuse(self, lease: Entry, drop: Drop) -> Result:
        """Builds the result of a refusal, with no report if the storages already have the same one."""
        new, old = refusal_outcome(lease, drop, self.config, time.time()), lease.outcome
        if old and (old.reason, old.detail, old.settings_hash) == (new.reason, new.detail, new.settings_hash):
            return Result(old)
        return Result(new, None if lease.sitemap else new.as_report(lease))

    async def _after_robots(self, lease: Entry, site: SiteSettings, robots: HostAllowed) -> Retry | None:
        """Queues the sitemaps in robots.txt, and waits, since the request for that file counts like any other."""
        if robots.fetched_here:
            await self.discovery.from_robots(lease, robots.rules)
        if robots.waited is None:
            return None
        delay = host_delay(site, robots.waited, robots.rules.crawl_delay)
        if not delay.seconds:
            return None
        # Once the cache is full, the rules may be pushed out of it before the URL's next turn.
        if robots.fetched_here and (delay.seconds <= _MAX_WAIT_IN_SLOT or self.robots_cache.is_full):
            await asyncio.sleep(delay.seconds)
            return None
        return Retry(0, counts=False, delay=delay)

    def _current_copy(self, lease: Entry) -> StoredCopy | None:
        old, settings_hash = lease.outcome, self.config.hashes.for_url(lease.url)
        return old.copy if old and (old.reason, old.settings_hash) == ("indexed", settings_hash) else None
