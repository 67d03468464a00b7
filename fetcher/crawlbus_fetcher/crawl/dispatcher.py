"""Keeps as many leases in flight as the limits allow, and follows each until its report is stored."""

import asyncio
import time

from crawlbus_fetcher.crawl.body_budget import BodyBudget
from crawlbus_fetcher.crawl.fetch import UrlFetcher
from crawlbus_fetcher.crawl.lease_keeper import LeaseKeeper
from crawlbus_fetcher.crawl.outbox import Outbox
from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.crawl.slots import Slots
from crawlbus_fetcher.crawl.stats import CrawlStats
from crawlbus_fetcher.frontier import leases, removal_guard, results, rounds, site_notes
from crawlbus_fetcher.frontier.checkpoints import Checkpoints
from crawlbus_fetcher.frontier.leases import HostDelay, LeaseBatch, SlowHosts
from crawlbus_fetcher.frontier.models import REFUSALS, Entry
from crawlbus_fetcher.frontier.results import Result, Retry
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.progress import Progress
from crawlbus_shared.urls import host_of

_MAX_LINKS_PER_TRANSACTION = 2000
_MAX_UNPARSED = 256
_LINGER_SECONDS = 0.02  # while the parsers have plenty to do, fewer transactions matter more than prompt ones
_MAX_UNPARSED_BYTES = 32 * 1024 * 1024


class Dispatcher:
    """Leases URLs from the frontier, fetches them and puts their reports in the outbox."""

    def __init__(
        self,
        settings: FetcherSettings,
        enqueuer: Enqueuer,
        url_fetcher: UrlFetcher,
        progress: Progress,
        checkpoints: Checkpoints,
    ) -> None:
        self._settings, self._enqueuer, self._url_fetcher = settings, enqueuer, url_fetcher
        self._frontier, self._config = enqueuer.frontier, enqueuer.config
        self.checkpoints = checkpoints
        self.stats = CrawlStats(progress)
        self.changed = asyncio.Event()  # set when another call of `dispatch` may find work
        self.outbox = Outbox(self._acknowledge, self._config.sites)
        self._leases: dict[int, Entry] = {}  # by id()
        self._last_leased: list[Entry] = []  # by the last transaction, whose answer a stop may cut off
        self.keeper = LeaseKeeper(self._frontier, self._config, lambda: list(self._leases.values()))
        self._slots = Slots(settings.concurrency)  # of the leases that hold a slot of their host
        self._bodies = BodyBudget()
        self._fetching = 0
        self._unparsed: dict[int, int] = {}  # bytes

    @property
    def is_idle(self) -> bool:
        return not self._leases and not self._fetching

    @property
    def is_fetching(self) -> bool:
        return bool(self._fetching)

    @property
    def at_page_limit(self) -> bool:
        return self._settings.max_pages is not None and self.stats.pages >= self._settings.max_pages

    async def dispatch(self, tasks: asyncio.TaskGroup) -> LeaseBatch:
        """Leases as much work as there is room for, and starts a task for each URL to fetch."""
        asked_at = time.monotonic()
        free, slow = self._slots.free()
        held = list(self._leases.values())
        self._frontier.linger = _LINGER_SECONDS if len(self._unparsed) > _MAX_UNPARSED // 2 else 0
        batch = await self._frontier.apply(self._lease, self._limit_fetches(free), self.outbox.room, slow, held)
        if batch.crawl.sites_version not in (0, self._config.sites.current.version):
            self._config.sites.use(await self._frontier.apply(site_notes.load))  # a seed moved, or another run began
            self._enqueuer.clear_caches()
        if time.monotonic() - asked_at > self._config.lease_seconds / 2:  # another fetcher may have them by now
            batch = await self._frontier.apply(leases.confirm, self.keeper.config, batch)
        self._config.hashes.set_generation(batch.crawl.generation)
        for lease in batch.to_report:
            assert lease.pending is not None
            self._leases[id(lease)] = lease
            self.stats.record_outcome(lease, lease.pending)
            self.outbox.put(lease, removal_guard.report_of(lease))
        for lease in batch.to_fetch:
            self._leases[id(lease)] = lease
            self._slots.take(id(lease), lease.host)
            self._fetching += 1
            tasks.create_task(self._fetch(lease))
        if not self._fetching and not batch.crawl.counts.get("queued"):
            self.outbox.flush()
        return batch

    async def return_leases(self) -> None:
        """Hands unfinished leases back, so that another fetcher or run need not wait for them to expire."""
        held = list(self._leases.values())
        await self._frontier.apply(lambda tx: leases.return_leases(tx, self._config, held + self._last_leased))
        self._leases.clear()

    def _lease(self, tx: Transaction, fetches: int, reports: int, slow: SlowHosts, held: list[Entry]) -> LeaseBatch:
        if self._frontier.shared and (self._enqueuer.has_lost_progress or not tx.crawl.round):
            fetches = reports = 0  # until the seeds are back, everything would seem to be out of scope
        batch = leases.lease(tx, self.keeper.config, fetches, reports, self._frontier.shared, slow, held)
        self._last_leased = batch.to_fetch + batch.to_report
        return batch

    def _limit_fetches(self, room: int) -> int:
        """Returns how many more URLs may be fetched now, given the number of free slots."""
        parsers_are_behind = len(self._unparsed) >= _MAX_UNPARSED or sum(self._unparsed.values()) > _MAX_UNPARSED_BYTES
        if parsers_are_behind or not self.outbox.room:
            return 0
        if self._settings.max_pages is not None:
            room = min(room, self._settings.max_pages - self.stats.pages - self._fetching)
        return max(room, 0)

    async def _fetch(self, lease: Entry) -> None:
        # If this body's links decide which URL is next, the host stays reserved until they are queued.
        keeps_host = self._config.depth_first or lease.lists_pages
        pending_delay = HostDelay()

        async def on_response(delay: HostDelay, size: int | None) -> None:
            nonlocal pending_delay
            self._unparsed[id(lease)] = size or 0
            if keeps_host or size is None:  # the result of a 304 frees the host just as soon
                pending_delay = delay
            else:
                await self._release_host(lease, delay)

        async def reserve(size: int) -> None:
            self._unparsed[id(lease)] = size
            await self._bodies.reserve(id(lease), size)

        result = await self._url_fetcher.fetch(lease, on_response, reserve)
        if isinstance(result, Retry):
            await self._frontier.apply(leases.retry, lease, result.seconds, result.counts)
            await self._release_host(lease, pending_delay if result.counts else result.delay)
            self._forget(lease)
        else:
            result.delay = pending_delay
            self._free_slot(lease)
            await self._record(lease, result)
        self._unparsed.pop(id(lease), None)
        self._fetching -= 1
        self.changed.set()

    async def _release_host(self, lease: Entry, delay: HostDelay) -> None:
        if id(lease) in self._slots:
            self._free_slot(lease)
            await self._frontier.apply(leases.release, lease, delay)

    def _free_slot(self, lease: Entry) -> None:
        if id(lease) in self._slots:
            self._slots.release(id(lease))
            self.changed.set()  # the next lease then shares the caller's next transaction

    async def _record(self, lease: Entry, result: Result) -> None:
        if len(result.candidates) > _MAX_LINKS_PER_TRANSACTION:  # one long transaction would let the leases expire
            await self._enqueuer.add(result.candidates[:-_MAX_LINKS_PER_TRANSACTION])
            result.candidates = result.candidates[-_MAX_LINKS_PER_TRANSACTION:]
        recorded = await self._frontier.apply(results.record, self._config, lease, result)
        self.stats.record_fetch(lease, result)
        if lease.seed and self._frontier.shared:
            await self._frontier.apply(
                rounds.record_seed_results, self.stats.any_seed_fetched, self.stats.seed_failure()
            )
        # A refresh also checks the URLs that this round has just refused, and counted.
        reason = result.outcome.reason
        is_same_refusal = reason in REFUSALS and lease.outcome and lease.outcome.reason == reason
        if recorded.is_accepted and not (is_same_refusal and lease.serial > self._enqueuer.serial_at_begin):
            self.stats.record_outcome(lease, result.outcome)
        if recorded.is_accepted and result.report is not None:
            self.outbox.put(lease, result.report)
        else:
            self._forget(lease)
        if result.defines_scope is False:
            self._enqueuer.scope.clear_cache()
            if result.outcome.is_sign_in:  # links may have been let in while it counted as a seed
                self._url_fetcher.precheck.filters.clear_cache()
            await self._enqueuer.refresh_hosts(
                {host_of(candidate.url) for candidate in result.candidates} - {lease.host}
            )
        await self._enqueuer.requeue_in_scope(recorded.widened)

    async def _acknowledge(self, stored: list[Entry]) -> None:
        # Both wait for the same transaction.
        await asyncio.gather(
            self._frontier.apply(self.checkpoints.save), self._frontier.apply(results.acknowledge, stored)
        )
        for lease in stored:
            self._forget(lease)
        self.changed.set()

    def _forget(self, lease: Entry) -> None:
        del self._leases[id(lease)]
        self._bodies.release(id(lease))  # only now, since a report may hold the body
