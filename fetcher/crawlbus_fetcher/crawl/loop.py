"""The course of a run: when a round ends, when the next begins, and when to leave."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from crawlbus_fetcher.crawl.cluster import POLL_SECONDS, Cluster
from crawlbus_fetcher.crawl.dispatcher import Dispatcher
from crawlbus_fetcher.crawl.fetch import Visitor
from crawlbus_fetcher.crawl.seeds import Intake, SeedStorage
from crawlbus_fetcher.crawl.stats import CrawlStats
from crawlbus_fetcher.frontier import broken_links, removal_guard, rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Crawl
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.pipeline import Source, pump
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_RENEWALS_PER_LEASE = 4
_JUDGING_SECONDS = 1


@dataclass
class CrawlLoop:
    frontier: Frontier
    visitor: Visitor
    intake: Intake
    progress: Progress
    sources: Sequence[Source]
    until_done: bool
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self._policy, self._every = self.visitor.policy, self.visitor.settings.every_seconds
        self._tally = CrawlStats(self.progress)
        self.dispatcher = Dispatcher(self.frontier, self.visitor, self.intake, self._tally, self._changed.set)
        self._endless: list[Any] = [source for source in self.sources if getattr(source, "endless", False)]
        self._is_service = bool(self._every or self._endless) and not self.until_done
        self._seeding = 0  # sources that have yet to run out
        self._in_round = False
        self._company = Cluster(self.frontier, self._policy, self.intake)

    async def run(self, stop: asyncio.Event) -> None:
        await self.frontier.recover(self._policy)
        await self._company.join()
        self._reviewed_until = self.intake.started_at
        if not self.sources and not await self.frontier.apply(lambda ledger: ledger.crawl.round):
            raise ConfigError("There is nothing to crawl. Give a URL, or a file of them with --urls.")
        async with asyncio.TaskGroup() as tasks:
            self._seeding = len(self.sources) - len(self._endless)
            helpers = [tasks.create_task(self._seed(source, stop)) for source in self.sources]
            helpers += [tasks.create_task(self._keep_alive()), tasks.create_task(self._judge_hosts_at_rest())]
            if not self.sources:
                await self.intake.resume_or_refresh()
            await self._dispatch(tasks)
            for helper in helpers:
                helper.cancel()

    async def _seed(self, source: Source, stop: asyncio.Event) -> None:
        fed = source in self._endless
        await pump(source, [], [SeedStorage(self.intake, fed, self._changed.set)], stop)
        if not fed and not stop.is_set():
            self._seeding -= 1
            self._changed.set()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(self._policy.lease_seconds / _RENEWALS_PER_LEASE)
            await self.dispatcher.renew()
            await self._company.stay()
            if self.frontier.shared:
                self.visitor.scope.forget()

    async def _judge_hosts_at_rest(self) -> None:
        while True:
            await asyncio.sleep(_JUDGING_SECONDS)
            if self._seeding or not self._in_round or not await self.frontier.apply(removal_guard.has_hosts_at_rest):
                continue
            if all([await source.is_drained() for source in self._endless]):  # the rest of a feed counts too
                await removal_guard.judge_hosts_at_rest(self.frontier, self._policy)

    async def _dispatch(self, visits: asyncio.TaskGroup) -> None:
        while True:
            self._changed.clear()
            was_seeded = not self._seeding
            grant = await self.dispatcher.dispatch(visits)
            crawl = grant.crawl
            self.progress.queued = crawl.counts.get("queued", 0) + crawl.counts.get("waiting", 0)
            if self.intake.has_lost_progress:
                self._in_round = False
                while self.dispatcher.is_visiting:
                    await asyncio.sleep(POLL_SECONDS)
                await self._company.mend(bool(self.sources), self._is_service)
                continue
            self._follow_rounds(crawl)
            if was_seeded:
                await self._company.let_others_end(crawl)
            if was_seeded and self.dispatcher.is_idle and await self._at_rest(crawl):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(min(grant.idle_seconds + 0.001, POLL_SECONDS)):
                    await self._changed.wait()

    def _follow_rounds(self, crawl: Crawl) -> None:
        """Other fetchers may end a round, and begin the next, between two looks."""
        has_ended = crawl.ended_at > self._reviewed_until
        if has_ended and self._is_service and not crawl.finished:
            self._review_round(crawl)
        self._in_round |= has_ended or not crawl.finished

    async def _at_rest(self, crawl: Crawl) -> bool:
        """Takes the next step when this fetcher has nothing under way. Returns whether the run is over."""
        if crawl.unfinished:
            return self.dispatcher.at_page_limit and await self._stop_at_page_limit(crawl)
        drained = all([await self._company.is_drained(source, crawl) for source in self._endless])
        if not drained or self._changed.is_set() or self.intake.has_lost_progress:
            return False
        if not crawl.finished:
            await self._end_round(crawl)
            return False
        if self._in_round:
            self._review_round(crawl)
            if not self._is_service:
                return True
        if self._every and await self.intake.refresh_if_due(self._every):
            self._changed.set()
        return not self._is_service and not self._endless

    async def _end_round(self, crawl: Crawl) -> None:
        if not await self.frontier.apply(rounds.claim_end, self._policy, crawl.serial):
            return
        if self.frontier.shared and crawl.whole:
            await self.intake.finish_refresh(crawl.round)
        still_due = await self.frontier.apply(rounds.claim_end, self._policy, crawl.serial)
        if not still_due or self.intake.has_lost_progress:
            await self.frontier.apply(rounds.step_down, self._policy)
            return
        if crawl.counts.get("held"):
            await removal_guard.judge_held(self.frontier, self._policy, final=True)
            await self.frontier.apply(rounds.step_down, self._policy)
        else:
            self._tally.links_mended(await broken_links.recheck_broken_links(self.frontier))
            await self.dispatcher.outbox.send_end()
            await self.frontier.apply_durably(rounds.end, self._policy, crawl.serial)
        self._changed.set()

    async def _stop_at_page_limit(self, crawl: Crawl) -> bool:
        if crawl.counts.get("held"):
            await removal_guard.judge_held(self.frontier, self._policy, final=False)
        if await self.frontier.apply(lambda ledger: ledger.crawl.counts.get("decided")):
            self._changed.set()
            return False
        if not await self._company.leave_to_others():
            await self.dispatcher.outbox.send_end()
        stopped = f"Stopped at the limit of {self._tally.pages} pages, with {self.progress.queued} URLs queued."
        if self._every and self._is_service:
            log.info("%s The crawl goes on in %s.", stopped, self.visitor.settings.every)
            await asyncio.sleep(self._every)
            self._tally.start_round()
            await self._company.join()
            return False
        self.progress.notes.append(f"{stopped} Run again to go on.")
        return True

    def _review_round(self, crawl: Crawl) -> None:
        seed_failure = crawl.seed_failure if self.frontier.shared else self._tally.seed_failure()
        failures = [*crawl.braked, *filter(None, [seed_failure])]
        if self._is_service:
            log.info("The crawl is done: %d pages.", self._tally.pages)
            for failure in failures:
                log.error("%s", failure)
        else:
            self.progress.failures += failures
        self._in_round, self._reviewed_until = False, max(self._reviewed_until, crawl.ended_at)
        self._tally.start_round()
        self.visitor.gate.forget()
        self.visitor.screen.forget()
