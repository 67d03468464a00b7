"""The fetcher's core, put together: seeds go into the frontier, and reports come out to the storages."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from crawlbus_fetcher.crawl.fetch import Visitor
from crawlbus_fetcher.crawl.loop import CrawlLoop
from crawlbus_fetcher.crawl.responses import Reader
from crawlbus_fetcher.crawl.seeds import Intake
from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.downloader.http import Http
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Policy
from crawlbus_fetcher.frontier.politeness import Politeness
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.parsers.fields import ExtraFields
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.robots.cache import RobotsCache
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_shared import __version__
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import NamedFilter, Source, Storage, pump
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import Origins, RunMode

_GIVE_BACK_SECONDS = 2


@dataclass
class Crawler:
    settings: FetcherSettings
    limits: Limits
    frontier: Frontier
    scope: Scope
    hosts: Hosts
    http: Http
    parsers: ParserPool
    fields: ExtraFields
    progress: Progress
    mode: RunMode
    origins: Origins

    async def run(
        self, sources: Sequence[Source], rules: Sequence[NamedFilter], storages: Sequence[Storage], stop: asyncio.Event
    ) -> None:
        """Returns when the crawl is done, at the page limit, or soon after `stop` is set."""
        schedule = self._assemble(sources, rules, storages)
        outbox = schedule.dispatcher.outbox
        try:
            async with asyncio.TaskGroup() as tasks:
                # This pump outlives a stop, so that what was fetched is stored and need not be fetched again.
                tasks.create_task(pump(outbox, [], storages, asyncio.Event()))
                running, stopped = tasks.create_task(schedule.run(stop)), tasks.create_task(stop.wait())
                await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
                running.cancel()
                stopped.cancel()
                await asyncio.wait([running])
                outbox.close()
        finally:
            with suppress(TimeoutError, CrawlbusError):  # leases also lapse by themselves
                await asyncio.wait_for(schedule.dispatcher.give_back(), _GIVE_BACK_SECONDS)

    def _assemble(
        self, sources: Sequence[Source], rules: Sequence[NamedFilter], storages: Sequence[Storage]
    ) -> CrawlLoop:
        settings, limits, hosts, scope = self.settings, self.limits, self.hosts, self.scope
        politeness = Politeness(settings, hosts)
        policy = Policy(
            max_depth=settings.depth,
            depth_origin=self.origins.of("fetcher.depth"),
            depth_first=settings.order == "depth",
            per_host=politeness.slots,
            allow_removals=settings.allow_removals,
            audience=self._audience(rules, storages),
        )
        screen = FilterChain(rules, scope, hosts)
        intake = Intake(self.frontier, policy, screen, scope)
        discovery = SitemapDiscovery(settings, limits, hosts, scope, screen, intake)
        reader = Reader(policy, limits, hosts, self.parsers, screen, discovery)
        gate = RobotsCache(settings, self.http, scope)
        keep_responses = any(getattr(storage, "wants_responses", False) for storage in storages)
        visitor = Visitor(
            settings,
            limits,
            policy,
            politeness,
            self.http,
            scope,
            screen,
            gate,
            discovery,
            reader,
            keep_responses,
            self.origins,
        )
        return CrawlLoop(self.frontier, visitor, intake, self.progress, sources, self.mode.until_done)

    def _audience(self, rules: Sequence[NamedFilter], storages: Sequence[Storage]) -> str:
        """Changes with whatever makes an unchanged page worth sending again: where it goes, and how it is read."""
        parts = [str(getattr(storage, "identity", None) or type(storage).__qualname__) for storage in storages]
        parts += [_plain_settings(rule.filter) for rule in rules if Page in rule.takes]
        parts += [__version__, self.settings.user_agent, repr(self.limits), repr(self.fields.tables)]
        parts.append(repr(self.hosts.selectors()))
        return hashlib.blake2b("\n".join(sorted(parts)).encode(), digest_size=6).hexdigest()


def _plain_settings(component: object) -> str:
    values = getattr(component, "__dict__", {}).items()
    return (
        f"{type(component).__qualname__} {[pair for pair in values if isinstance(pair[1], str | int | float | list)]}"
    )
