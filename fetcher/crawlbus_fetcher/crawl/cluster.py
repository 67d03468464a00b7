"""What only the fetchers of a shared frontier must do: show that they live, and mend what their store has lost."""

import asyncio
import logging
import time
from typing import Any

from crawlbus_fetcher.crawl.seeds import Intake
from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Crawl, Policy
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.errors import CrawlbusError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # for what happens elsewhere: other fetchers, and the URL queue


class Cluster:
    def __init__(self, frontier: Frontier, policy: Policy, intake: Intake) -> None:
        self._frontier, self._policy, self._intake = frontier, policy, intake
        self._is_member = False

    async def join(self) -> None:
        if not self._frontier.shared:
            return
        # The process is at least as old as its CPU time. The system's start time would count a shell that ran before.
        born = time.monotonic() - time.process_time()

        def enter(ledger: Ledger) -> float:
            rounds.stay(ledger, self._policy)
            return ledger.now - (time.monotonic() - born)

        self._intake.started_at = min(self._intake.started_at, await self._frontier.apply(enter))
        self._is_member = True

    async def stay(self) -> None:
        if self._is_member:
            await self._frontier.apply(rounds.stay, self._policy)

    async def let_others_end(self, crawl: Crawl) -> None:
        """For when this fetcher's sources have nothing more just now."""
        if self._is_member and self._policy.fetcher in crawl.adding and not self._intake.under_way:
            await self._frontier.apply(rounds.added_all, self._policy)

    async def leave_to_others(self) -> bool:
        """Returns whether another fetcher goes on, and so will send the end marker."""
        if not self._is_member:
            return False
        self._is_member = False
        seen = await self._frontier.apply(rounds.leave, self._policy)
        while (answer := await self._frontier.apply(rounds.others_live, seen)) is None:
            await asyncio.sleep(POLL_SECONDS)
        return answer

    async def mend(self, has_sources: bool, is_service: bool) -> None:
        """Does again what this run did at its start. Crawling finds the rest."""
        await self._intake.add_seeds_again()
        await self.stay()
        if not self._intake.keeps_all_seeds or not (is_service or await self._await_a_round()):
            problem = "Redis has lost the crawl's progress, and this fetcher does not have all the seeds."
            if not is_service:
                raise CrawlbusError(f"{problem} Run it again with them.")
            log.error("%s Feed them again.", problem)
        if not has_sources:
            await self._intake.resume_or_refresh()

    async def _await_a_round(self) -> bool:
        """Another fetcher may have the seeds."""
        give_up = time.monotonic() + self._policy.lease_seconds / 2
        while not await self._frontier.apply(lambda ledger: ledger.crawl.round):
            if time.monotonic() > give_up:
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    async def is_drained(self, source: Any, crawl: Crawl) -> bool:
        """A fetcher that stands by on the URL queue cannot tell, and takes the word of the one that ended the round."""
        if self._is_member and crawl.finished and getattr(source, "standing_by", False):
            return True
        return bool(await source.is_drained())
