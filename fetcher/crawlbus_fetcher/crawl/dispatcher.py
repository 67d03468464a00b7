"""Keeps as many leases under way as the limits allow, and sees each through to its settlement."""

import asyncio
import time
from collections.abc import Callable

from crawlbus_fetcher.crawl.fetch import Retry, Visitor
from crawlbus_fetcher.crawl.outbox import Outbox
from crawlbus_fetcher.crawl.seeds import Intake
from crawlbus_fetcher.crawl.stats import CrawlStats
from crawlbus_fetcher.frontier import leases as leasing
from crawlbus_fetcher.frontier import removal_guard, results, rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.leases import Grant, HostDelay
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.urls import host_of

_MOST_UNPARSED = 256
_MOST_UNPARSED_BYTES = 32 * 1024 * 1024


class Dispatcher:
    def __init__(
        self, frontier: Frontier, visitor: Visitor, intake: Intake, tally: CrawlStats, wake: Callable[[], None]
    ) -> None:
        self._frontier, self._visitor, self._intake, self._tally, self._wake = frontier, visitor, intake, tally, wake
        self._policy, self._settings = visitor.policy, visitor.settings
        self.outbox = Outbox(self._settle)
        self._leases: dict[int, Entry] = {}  # by id()
        self._granted: list[Entry] = []  # by the last transaction, whose answer a stop may cut off
        self._at_hosts: set[int] = set()  # leases that hold a slot of their host
        self._visiting = 0
        self._unparsed: dict[int, int] = {}  # bytes

    @property
    def is_idle(self) -> bool:
        return not self._leases and not self._visiting

    @property
    def is_visiting(self) -> bool:
        return bool(self._visiting)

    @property
    def at_page_limit(self) -> bool:
        return self._settings.max_pages is not None and self._tally.pages >= self._settings.max_pages

    async def dispatch(self, visits: asyncio.TaskGroup) -> Grant:
        asked_at = time.monotonic()
        grant = await self._frontier.apply(self._lease, self._room(), self.outbox.room)
        if time.monotonic() - asked_at > self._policy.lease_seconds / 2:  # they may have passed on by now
            grant = await self._frontier.apply(leasing.confirm, self._policy, grant)
        for lease in grant.to_report:
            assert lease.pending is not None
            self._leases[id(lease)] = lease
            self._tally.concluded(lease, lease.pending)
            self.outbox.put(lease, removal_guard.report_of(lease))
        for lease in grant.to_fetch:
            self._leases[id(lease)] = lease
            self._at_hosts.add(id(lease))
            self._visiting += 1
            visits.create_task(self._visit(lease))
        if not self._visiting and not grant.crawl.counts.get("queued"):
            self.outbox.flush()
        return grant

    async def renew(self) -> None:
        if self._leases:
            await self._frontier.apply(leasing.renew, self._policy, list(self._leases.values()))

    async def give_back(self) -> None:
        leases = list(self._leases.values())
        await self._frontier.apply(lambda ledger: leasing.give_back(ledger, self._policy, leases + self._granted))
        self._leases.clear()

    def _lease(self, ledger: Ledger, fetches: int, reports: int) -> Grant:
        if self._frontier.shared and (self._intake.has_lost_progress or not ledger.crawl.round):
            fetches = reports = 0  # until the seeds are back, everything would seem to be out of scope
        grant = leasing.lease(ledger, self._policy, fetches, reports, self._frontier.shared)
        self._granted = grant.to_fetch + grant.to_report
        return grant

    def _room(self) -> int:
        parsers_are_behind = (
            len(self._unparsed) >= _MOST_UNPARSED or sum(self._unparsed.values()) > _MOST_UNPARSED_BYTES
        )
        if parsers_are_behind or not self.outbox.room:
            return 0
        room = self._settings.concurrency - len(self._at_hosts)
        if self._settings.max_pages is not None:
            room = min(room, self._settings.max_pages - self._tally.pages - self._visiting)
        return max(room, 0)

    async def _visit(self, lease: Entry) -> None:
        # Where what a body leads to decides which URL is next, its host waits until that is in the frontier.
        keeps_host = self._policy.depth_first or lease.lists_pages
        owed = HostDelay()

        async def on_response(rest: HostDelay, size: int) -> None:
            nonlocal owed
            self._unparsed[id(lease)] = size
            if keeps_host:
                owed = rest
            else:
                await self._free_host(lease, rest)

        result = await self._visitor.visit(lease, on_response)
        if isinstance(result, Retry):
            await self._frontier.apply(leasing.retry, lease, result.seconds, result.counts)
            await self._free_host(lease, owed if result.counts else result.rest)
            del self._leases[id(lease)]
        else:
            result.rest = owed
            await self._record(lease, result)
            self._at_hosts.discard(id(lease))
        self._unparsed.pop(id(lease), None)
        self._visiting -= 1
        self._wake()

    async def _free_host(self, lease: Entry, rest: HostDelay) -> None:
        if id(lease) in self._at_hosts:
            self._at_hosts.remove(id(lease))
            self._wake()  # the next lease then shares this transaction
            await self._frontier.apply(leasing.release, lease, rest)

    async def _record(self, lease: Entry, result: Result) -> None:
        recorded = await self._frontier.apply(results.record, self._policy, lease, result)
        self._tally.visited(lease, result)
        if lease.seed and self._frontier.shared:
            await self._frontier.apply(rounds.note_seeds, self._tally.any_seed_fetched, self._tally.seed_failure())
        if recorded.stands:
            self._tally.concluded(lease, result.outcome)
        if recorded.stands and result.report is not None:
            self.outbox.put(lease, result.report)
        else:
            del self._leases[id(lease)]
        if result.gives_scope is False:
            self._visitor.scope.forget()
            await self._intake.revisit({host_of(offer.url) for offer in result.offers} - {lease.host})
        await self._intake.reconsider(recorded.widened)

    async def _settle(self, leases: list[Entry]) -> None:
        await self._frontier.apply(results.settle, leases)
        for lease in leases:
            del self._leases[id(lease)]
        self._wake()
