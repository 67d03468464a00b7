"""Coordinates the fetchers that share a frontier: membership, heartbeats and recovery from data loss."""

import asyncio
import logging
import time
from typing import Any

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import CrawlState, FrontierConfig
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.errors import CrawlbusError

log = logging.getLogger(__name__)

POLL_INTERVAL = 0.25  # for what happens elsewhere: other fetchers, and the URL queue


class Cluster:
    """Represents this fetcher among the others. With an unshared frontier it never joins."""

    def __init__(self, frontier: Frontier, config: FrontierConfig, enqueuer: Enqueuer) -> None:
        self._frontier, self._config, self._enqueuer = frontier, config, enqueuer
        self._is_member = False

    async def join(self) -> None:
        """Registers this fetcher, and records when it started by the store's clock."""
        if not self._frontier.shared:
            return
        # The process is at least as old as its CPU time. The system's start time would count a shell that ran before.
        started = time.monotonic() - time.process_time()

        def register(tx: Transaction) -> float:
            rounds.heartbeat(tx, self._config)
            return tx.now - (time.monotonic() - started)

        self._enqueuer.started_at = min(self._enqueuer.started_at, await self._frontier.apply(register))
        self._is_member = True

    async def heartbeat(self) -> None:
        if self._is_member:
            await self._frontier.apply(rounds.heartbeat, self._config)

    async def mark_seeding_done(self, crawl: CrawlState) -> None:
        """Lets other fetchers end the round, since this one's sources have nothing more for now."""
        if self._is_member and self._config.fetcher in crawl.seeding and not self._enqueuer.batches_in_flight:
            await self._frontier.apply(rounds.mark_seeding_done, self._config)

    async def leave(self) -> bool:
        """Leaves the cluster. Returns whether another fetcher goes on, and so will send the end marker."""
        if not self._is_member:
            return False
        self._is_member = False
        seen = await self._frontier.apply(rounds.leave, self._config)
        while (answer := await self._frontier.apply(rounds.others_alive, seen)) is None:
            await asyncio.sleep(POLL_INTERVAL)
        return answer

    async def recover_from_data_loss(self, has_sources: bool, is_service: bool) -> None:
        """Adds this run's seeds again after the store lost data. Crawling finds the rest."""
        await self._enqueuer.restore_seeds()
        await self.heartbeat()
        if not self._enqueuer.has_all_seeds or not (is_service or await self._wait_for_round()):
            problem = "Redis has lost the crawl's progress, and this fetcher does not have all the seeds."
            if not is_service:
                raise CrawlbusError(f"{problem} Run it again with them.")
            log.error("%s Feed them again.", problem)
        if not has_sources:
            await self._enqueuer.resume_or_refresh()

    async def _wait_for_round(self) -> bool:
        """Waits briefly for another fetcher, which may have the seeds, to begin a round."""
        deadline = time.monotonic() + self._config.lease_seconds / 2
        while not await self._frontier.apply(lambda tx: tx.crawl.round):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(POLL_INTERVAL)
        return True

    async def is_drained(self, source: Any, crawl: CrawlState) -> bool:
        """Tells whether an endless source has nothing more for now.

        A fetcher that is on standby for the URL queue cannot know, so it trusts the one that ended the round.
        """
        if self._is_member and crawl.finished and getattr(source, "standing_by", False):
            return True
        return bool(await source.is_drained())
