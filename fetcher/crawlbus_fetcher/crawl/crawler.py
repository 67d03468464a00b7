"""Assembles the crawler, which takes seeds from sources and sends reports to storages."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from crawlbus_fetcher.crawl.dispatcher import Dispatcher
from crawlbus_fetcher.crawl.fetch import UrlFetcher
from crawlbus_fetcher.crawl.loop import CrawlLoop
from crawlbus_fetcher.crawl.precheck import Precheck
from crawlbus_fetcher.crawl.responses import ResponseHandler
from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.crawl.session_ids import SessionIds
from crawlbus_fetcher.crawl.silent_hosts import SilentHostMonitor
from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.crawl.soft_404 import Soft404Detector
from crawlbus_fetcher.downloader.http import HttpDownloader
from crawlbus_fetcher.downloader.stack import Downloaders, build_downloaders
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.checkpoints import Checkpoints
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import FrontierConfig
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.robots.cache import RobotsCache
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.settings_hash import SettingsHashes
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import NamedFilter, Source, Storage, pump
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import RunMode
from crawlbus_shared.urls import host_of

_RETURN_LEASES_TIMEOUT = 2


@dataclass
class Crawler:
    """Runs one crawl with the services that the configuration provides."""

    settings: FetcherSettings
    sites: Sites
    frontier: Frontier
    scope: Scope
    downloader: HttpDownloader
    parsers: ParserPool
    progress: Progress
    mode: RunMode

    async def run(
        self,
        sources: Sequence[Source],
        filters: Sequence[NamedFilter],
        storages: Sequence[Storage],
        stop: asyncio.Event,
    ) -> None:
        """Crawls until nothing is left, the page limit is reached or `stop` is set."""
        downloaders = build_downloaders(self.downloader, self._is_named, self.frontier)
        loop = self._assemble(sources, filters, storages, downloaders)
        outbox = loop.dispatcher.outbox
        silent_hosts = SilentHostMonitor(self.downloader.silence, self.frontier, self.progress)
        try:
            async with asyncio.TaskGroup() as tasks:
                # This pump outlives a stop, so that what was fetched is stored and need not be fetched again.
                tasks.create_task(pump(outbox, [], storages, asyncio.Event()))
                running, stopped = tasks.create_task(loop.run(stop)), tasks.create_task(stop.wait())
                monitoring = tasks.create_task(silent_hosts.run())
                await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
                for task in (running, stopped, monitoring):
                    task.cancel()
                await asyncio.wait([running])
                outbox.close()
        finally:
            with suppress(TimeoutError, CrawlbusError):  # leases also expire by themselves
                await asyncio.wait_for(loop.dispatcher.return_leases(), _RETURN_LEASES_TIMEOUT)
            await downloaders.close()

    @asynccontextmanager
    async def url_fetcher(self, filters: Sequence[NamedFilter]) -> AsyncIterator[UrlFetcher]:
        """Gives the part of a crawl that fetches one URL, with no storage behind it."""
        downloaders = build_downloaders(self.downloader, self._is_named)
        try:
            yield self._assemble_fetcher(filters, [], downloaders)[1]
        finally:
            await downloaders.close()

    async def _is_named(self, url: str) -> bool:
        await self.scope.prepare([url])
        return self.scope.is_named(host_of(url))

    def _assemble(
        self,
        sources: Sequence[Source],
        filters: Sequence[NamedFilter],
        storages: Sequence[Storage],
        downloaders: Downloaders,
    ) -> CrawlLoop:
        settings = self.settings
        enqueuer, url_fetcher = self._assemble_fetcher(filters, storages, downloaders)
        checkpoints = Checkpoints(self.frontier, [] if settings.frontier == "memory" else storages)
        dispatcher = Dispatcher(settings, enqueuer, url_fetcher, self.progress, checkpoints)
        return CrawlLoop(
            settings, dispatcher, enqueuer, url_fetcher.precheck, self.progress, sources, self.mode.until_done
        )

    def _assemble_fetcher(
        self, filters: Sequence[NamedFilter], storages: Sequence[Storage], downloaders: Downloaders
    ) -> tuple[Enqueuer, UrlFetcher]:
        settings, sites, scope = self.settings, self.sites, self.scope
        config = FrontierConfig(
            sites,
            depth_first=settings.order == "depth",
            allow_removals=settings.allow_removals,
            hashes=SettingsHashes(sites, _identities(filters, storages)),
        )
        chain = FilterChain(filters, scope, sites.hosts)
        enqueuer = Enqueuer(self.frontier, config, chain, scope)
        discovery = SitemapDiscovery(sites, scope, chain, enqueuer)
        robots_cache = RobotsCache(settings, downloaders.plain, scope)
        precheck = Precheck(config, scope, chain, robots_cache, discovery)
        keep_responses = any(getattr(storage, "wants_responses", False) for storage in storages)
        session_ids = SessionIds(self.frontier, chain.traps, self.progress)
        soft_404s = Soft404Detector(sites, self.frontier, scope, downloaders.pages, robots_cache, self.parsers)
        responses = ResponseHandler(config, self.parsers, chain, discovery, session_ids, soft_404s, keep_responses)
        return enqueuer, UrlFetcher(sites, precheck, downloaders.pages, robots_cache, responses)


def _identities(filters: Sequence[NamedFilter], storages: Sequence[Storage]) -> list[str]:
    stored_in = sorted(str(getattr(storage, "identity", None) or type(storage).__qualname__) for storage in storages)
    return [named.identity for named in filters if Page in named.takes] + stored_in
