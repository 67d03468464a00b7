"""Runs the crawl's main loop, which ends rounds, starts refreshes and decides when the run is over."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crawlbus_fetcher.crawl.cluster import POLL_INTERVAL, Cluster
from crawlbus_fetcher.crawl.dispatcher import Dispatcher
from crawlbus_fetcher.crawl.precheck import Precheck
from crawlbus_fetcher.crawl.seeds import Enqueuer, SeedStorage
from crawlbus_fetcher.crawl.site_changes import SiteChanges
from crawlbus_fetcher.crawl.site_schedule import SiteSchedule
from crawlbus_fetcher.crawl.unrecorded_links import queue_unrecorded_links
from crawlbus_fetcher.crawl.verdict import add_failures, explain_denials, judge_round, warn_of_empty_sites
from crawlbus_fetcher.filters.traps.resuming import restore_budgets
from crawlbus_fetcher.frontier import broken_links, late_dates, out_of_scope, outages, removal_review, rounds
from crawlbus_fetcher.frontier.models import CrawlState
from crawlbus_fetcher.settings import FetcherSettings, interval_seconds
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import End, Gone
from crawlbus_shared.pipeline import Source, pump
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_REVIEW_INTERVAL = 1


@dataclass
class CrawlLoop:
    """Drives one run: reads the sources, dispatches work and follows the rounds."""

    settings: FetcherSettings
    dispatcher: Dispatcher
    enqueuer: Enqueuer
    precheck: Precheck
    progress: Progress
    sources: Sequence[Source]
    until_done: bool

    def __post_init__(self) -> None:
        self._frontier, self._config = self.enqueuer.frontier, self.enqueuer.config
        self._stats, self._changed = self.dispatcher.stats, self.dispatcher.changed
        self._every = self.settings.every_seconds
        self._endless: list[Any] = [source for source in self.sources if getattr(source, "endless", False)]
        self._sites, self._site_changes = self._config.sites, SiteChanges(self.enqueuer)
        self._schedule = SiteSchedule(self.enqueuer, self._check_storages)
        # Only the schedules of sites that this run was given make it a service, not those that the task remembers.
        self._is_service = (
            bool(self._every or self._endless or self._schedule.shortest_interval) and not self.until_done
        )
        self._has_seeds = bool(self.sources or self._site_changes.seeds)
        self._seeding = 0  # sources that have yet to run out
        self._in_round = False
        self._storage_losses: list[str] = []  # during this round
        self._cluster = Cluster(self._frontier, self._config, self.enqueuer)

    async def run(self, stop: asyncio.Event) -> None:
        """Crawls until the run is over. A service runs until it is cancelled."""
        await self._frontier.recover(self._config)
        await self._cluster.join()
        if traps := self.precheck.filters.traps:
            await restore_budgets(traps, self._frontier)
        self._reported_until = self.enqueuer.started_at
        if not self._has_seeds and not await self._frontier.apply(lambda tx: tx.crawl.round):
            raise ConfigError("There is nothing to crawl. Give a URL, or a file of them with --urls.")
        await self.enqueuer.scope.remember_flags()
        await self._frontier.apply(out_of_scope.store_rules, self.precheck.filters.scope_rules)
        await self._site_changes.adopt()
        await self._check_storages()
        async with asyncio.TaskGroup() as tasks:
            self._seeding = len(self.sources) - len(self._endless)
            background = [tasks.create_task(self._seed(source, stop)) for source in self.sources]
            background += [tasks.create_task(self._send_heartbeats()), tasks.create_task(self._review_idle_hosts())]
            if not self._has_seeds:
                await self.enqueuer.resume_or_refresh()
            await self._seed_sites()
            await self._dispatch(tasks)
            for task in background:
                task.cancel()

    async def _check_storages(self) -> None:
        for loss in await self.dispatcher.checkpoints.check(before_refresh=True):
            log.warning("%s, so every page is fetched and sent again.", loss)

    async def _seed(self, source: Source, stop: asyncio.Event) -> None:
        fed = source in self._endless
        await pump(source, [], [SeedStorage(self.enqueuer, fed, self._changed.set)], stop)
        if not fed and not stop.is_set():
            self._seeding -= 1
            self._changed.set()

    async def _seed_sites(self) -> None:
        has_refreshed = not self._has_seeds
        if self._sites.given is not None:
            has_refreshed = await self._site_changes.seed(self._is_service)
        if has_refreshed and self._schedule.shortest_interval:
            await self._schedule.restart()

    async def _send_heartbeats(self) -> None:
        keeper = self.dispatcher.keeper
        with keeper.watching():
            while True:
                await asyncio.sleep(keeper.interval)
                await keeper.renew()
                await self._cluster.heartbeat()
                if self._frontier.shared:
                    self.enqueuer.scope.clear_cache()

    async def _review_idle_hosts(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_INTERVAL)
            if self._seeding or not self._in_round or not await self._frontier.apply(removal_review.has_idle_hosts):
                continue
            if all([await source.is_drained() for source in self._endless]):  # the rest of a feed counts too
                await removal_review.review_idle_hosts(self._frontier, self._config)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            self._changed.clear()
            was_seeded = not self._seeding
            batch = await self.dispatcher.dispatch(tasks)
            crawl = batch.crawl
            self.progress.queued = crawl.counts.get("queued", 0) + crawl.counts.get("waiting", 0)
            self.progress.has_uncounted_links = crawl.has_unrecorded_links
            if self.enqueuer.has_lost_progress:
                self._in_round = False
                while self.dispatcher.is_fetching:
                    await asyncio.sleep(POLL_INTERVAL)
                await self._site_changes.restore()
                await self._cluster.recover_from_data_loss(self._has_seeds, self._is_service)
                continue
            self._track_round(crawl)
            if was_seeded and self._is_service and await self._schedule.refresh_due(may_begin_round=False):
                continue
            if was_seeded:
                await self._cluster.mark_seeding_done(crawl)
            if was_seeded and self.dispatcher.is_idle and await self._handle_idle(crawl):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(min(batch.idle_seconds + 0.001, POLL_INTERVAL)):
                    await self._changed.wait()

    def _track_round(self, crawl: CrawlState) -> None:
        """Notices rounds that other fetchers ended or began since the last check."""
        has_ended = crawl.ended_at > self._reported_until
        if has_ended and self._is_service and not crawl.finished:
            self._report_round(crawl)
        self._in_round |= has_ended or not crawl.finished

    async def _handle_idle(self, crawl: CrawlState) -> bool:
        """Takes the next step when this fetcher has nothing in flight. Returns whether the run is over."""
        if crawl.unfinished:
            return self.dispatcher.at_page_limit and await self._stop_at_page_limit(crawl)
        drained = all([await self._cluster.is_drained(source, crawl) for source in self._endless])
        if not drained or self._changed.is_set() or self.enqueuer.has_lost_progress:
            return False
        if not crawl.finished:
            await self._end_round(crawl)
            return False
        if self._in_round:
            self._report_round(crawl)
            if not self._is_service:
                return True
        if self._is_service and self._schedule.shortest_interval:
            if await self._schedule.refresh_due(may_begin_round=True):
                self._changed.set()
        elif self._every and await self.enqueuer.refresh_if_due(self._every, self._check_storages):
            self._changed.set()
        return not self._is_service and not self._endless

    async def _end_round(self, crawl: CrawlState) -> None:
        """Claims the end of the round, then reviews held reports or, with none left, sends the end marker."""
        if not await self._frontier.apply(rounds.claim_end, self._config, crawl.serial):
            return
        if self._frontier.shared and crawl.full_refresh:
            await self.enqueuer.finish_refresh(crawl.round)
        if not crawl.counts.get("held"):  # the links of a held page can be read only after its review
            await queue_unrecorded_links(self.enqueuer, self.precheck.filters, crawl)
        still_due = await self._frontier.apply(rounds.claim_end, self._config, crawl.serial)
        if not still_due or self.enqueuer.has_lost_progress:
            await self._frontier.apply(rounds.release_end_claim, self._config)
            return
        if crawl.counts.get("held"):
            await removal_review.review_held(self._frontier, self._config, final=True)
            await self._frontier.apply(rounds.release_end_claim, self._config)
        else:
            await broken_links.recheck_broken_links(self._frontier, self._send_corrections)
            await self._send_end()
            denials = await explain_denials(self._frontier, self._stats)
            await self._frontier.apply(add_failures, [*self._storage_losses, *denials])
            await self._frontier.apply(judge_round, self._config, self._stats, self._frontier.shared)
            await warn_of_empty_sites(self._frontier, self._sites.current)
            await self._name_outages()
            await self._frontier.apply_durably(rounds.end, self._config, crawl.serial)
            for loss in await self.dispatcher.checkpoints.check():
                self._storage_losses.append(f"{loss}. Refresh the crawl, which then sends every page again.")
        self._changed.set()

    async def _name_outages(self) -> None:
        if not self._stats.failing_hosts:
            return
        hosts = await self._frontier.apply(rounds.get_hosts, sorted(self._stats.failing_hosts))
        for outage in await self._frontier.apply(outages.describe, hosts):
            if self._is_service:
                log.warning("%s", outage)
            elif outage not in self.progress.notes:
                self.progress.notes.append(outage)

    async def _send_corrections(self, reports: list[Gone]) -> None:
        for report in reports:
            self._stats.count_broken_link(report.url, bool(report.via))
        await self.dispatcher.outbox.send(reports)

    async def _send_end(self) -> None:
        dates = await self._frontier.apply(late_dates.load)
        await self.dispatcher.outbox.send([End(self._sites.current.labels, dates)])
        await self._frontier.apply(late_dates.forget, dates)

    async def _stop_at_page_limit(self, crawl: CrawlState) -> bool:
        """Sends the remaining reports, and returns whether the run is over. A service waits and goes on."""
        if crawl.counts.get("held"):
            await removal_review.review_held(self._frontier, self._config, final=False)
        if await self._frontier.apply(lambda tx: tx.crawl.counts.get("decided")):
            self._changed.set()
            return False
        if not await self._cluster.leave():
            await self._send_end()
        stopped = f"Stopped at the limit of {self._stats.pages} pages, with {self.progress.queued} URLs queued."
        if self._is_service and (every := self._schedule.shortest_interval or self.settings.every):
            log.info("%s The crawl goes on in %s.", stopped, every)
            await asyncio.sleep(interval_seconds(every) or 0)
            self._stats.start_round()
            await self._cluster.join()
            return False
        self.progress.notes.append(f"{stopped} Run again to go on.")
        return True

    def _report_round(self, crawl: CrawlState) -> None:
        """Reports the failures of the round that ended, and resets the counts and caches for the next."""
        failures = list(dict.fromkeys([*crawl.failures, *self._storage_losses]))
        self._storage_losses = []
        if self._is_service:
            log.info("The crawl is done: %d pages.", self._stats.pages)
            for failure in failures:
                log.error("%s", failure)
        else:
            self.progress.failures += failures
        self._in_round, self._reported_until = False, max(self._reported_until, crawl.ended_at)
        self._stats.start_round()
        self.enqueuer.serial_at_begin = crawl.serial
        self.precheck.clear_caches()
