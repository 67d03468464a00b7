"""Adds seeds and other URLs to the frontier, and queues known URLs again for a refresh."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.filters.traps.resuming import charge_known_urls
from crawlbus_fetcher.frontier import out_of_scope, rounds
from crawlbus_fetcher.frontier.backends.base import Store, StoreUnavailableError
from crawlbus_fetcher.frontier.enqueue import Candidate, add_candidates, enqueue
from crawlbus_fetcher.frontier.frontier import Frontier, open_store
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, Host, host_queue
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.urls import host_of, normalize, path_of
from crawlbus_shared.workspace import Workspace

_BATCH_SIZE = 1000
_ADD_BATCH_SIZE = 500  # smaller, since a running crawl waits for each transaction of `add_seeds`
_MAX_SEEDS_KEPT = 100_000


class Enqueuer:
    """Queues URLs for a running crawl."""

    def __init__(self, frontier: Frontier, config: FrontierConfig, filters: FilterChain, scope: Scope) -> None:
        self.frontier, self.config, self._filters, self.scope = frontier, config, filters, scope
        self._has_begun = False
        self._visited_hosts: set[str] = set()  # only hosts that an earlier run left something on
        self._kept_seeds: dict[str, bool] = {}  # and whether each was fed; for a shared store that loses them
        self._joined_late = False
        self.started_at = math.inf  # by a shared store's clock: a round that ends after that is this run's too
        self.serial_at_begin = math.inf  # entries with a higher one were created during this run's current round
        self.batches_in_flight = 0  # batches of seeds
        self.has_all_seeds = True
        self._data_losses_handled = 0

    @property
    def has_lost_progress(self) -> bool:
        return self.frontier.data_losses > self._data_losses_handled

    async def add_seeds(self, urls: Sequence[str], fed: bool) -> None:
        """Queues seeds, and begins a round if none is open.

        A `fed` URL, which comes from an endless source such as the URL queue, refreshes only itself. Any other seed
        refreshes its host, unless the crawl is being resumed.
        """
        self.keep_seeds(urls, fed)
        self.batches_in_flight += 1
        try:
            if fed:
                await self.frontier.apply(rounds.begin, self.config, fed=True)
            elif not self._has_begun:
                await self._begin(full_refresh=False)
            candidates = [self._filters.check_seed(url) for url in urls]
            for candidate in candidates:
                candidate.force = fed
            if not fed:
                await self.refresh_hosts(host_of(candidate.url) for candidate in candidates)
            await self.add(candidates, durable=True)
        finally:
            self.batches_in_flight -= 1

    def keep_seeds(self, urls: Sequence[str], fed: bool) -> None:
        """Remembers seeds, in case a shared store loses them."""
        if self.frontier.shared:
            room = _MAX_SEEDS_KEPT - len(self._kept_seeds)
            self._kept_seeds.update(dict.fromkeys(islice(urls, room), fed))
            self.has_all_seeds &= all(url in self._kept_seeds for url in urls)

    def clear_caches(self) -> None:
        self.scope.clear_cache()
        self._filters.clear_cache()  # it passes over links that it has checked before

    async def resume_or_refresh(self) -> None:
        """Starts a run that has no seeds: resumes the open round, or refreshes every host."""
        await self._begin(full_refresh=True)

    async def restore_seeds(self) -> None:
        """Adds the seeds again after the store lost data.

        No fetch may be in flight, or its filter verdicts would stay in the cache.
        """
        self._data_losses_handled, self._has_begun = self.frontier.data_losses, False
        self._visited_hosts.clear()
        self.clear_caches()
        for fed in (False, True):
            if urls := [url for url, was_fed in self._kept_seeds.items() if was_fed == fed]:
                await self.add_seeds(urls, fed)

    async def finish_refresh(self, number: int) -> None:
        """Queues the hosts that round `number` has left out, as it does when the fetcher that began it dies."""
        async for host in self.frontier.hosts():
            if host.refreshed_in < number and self.is_due(host, full_refresh=True):
                await self._refresh(host)

    async def refresh_if_due(self, every: float, prepare: Callable[[], Awaitable[None]]) -> bool:
        """Starts a full refresh if the last began at least `every` seconds ago. Returns whether it did."""
        if await self.frontier.apply(rounds.is_due, every):
            await prepare()
        if due := await self.frontier.apply(rounds.begin_if_due, self.config, every):
            self._visited_hosts.clear()
            await self._refresh_due_hosts(full_refresh=True)
        return due

    async def add(self, candidates: Sequence[Candidate], durable: bool = False) -> None:
        apply = self.frontier.apply_durably if durable else self.frontier.apply
        for start in range(0, len(candidates), _BATCH_SIZE):
            await self.requeue_in_scope(
                await apply(add_candidates, self.config, candidates[start : start + _BATCH_SIZE])
            )

    async def requeue_in_scope(self, directories: Sequence[str]) -> None:
        """Queues what was refused for lying outside the scope, and lies in one of these directories."""
        prefixes = tuple(directories)
        for host in {prefix.partition("/")[0] for prefix in prefixes}:
            await self._requeue(host_queue("refused", host), lambda _, entry: _is_now_in_scope(entry, prefixes))

    async def refresh_hosts(self, names: Iterable[str]) -> None:
        """Queues the known URLs of these hosts again, once in each round."""
        unvisited = set(names) - self._visited_hosts

        def load_hosts(tx: Transaction) -> list[Host]:
            out_of_scope.adopt_rules(tx, unvisited)  # also on a host that has no entries to refresh
            return rounds.get_hosts(tx, unvisited)

        for host in await self.frontier.apply(load_hosts):
            await self._refresh_once(host)

    async def refresh_part(self, host: str, belongs: Callable[[Transaction, Entry], bool]) -> None:
        """Queues some of a host's known URLs again, even if this round has seen them."""
        for kind in ("sitemap", "fetched", "not-found", "refused"):
            await self._requeue(host_queue(kind, host), belongs)
        await self.frontier.apply(rounds.mark_refreshed, host)

    async def _begin(self, full_refresh: bool) -> None:
        def begin(tx: Transaction) -> tuple[bool, bool]:
            self.serial_at_begin = tx.crawl.serial
            is_full_refresh = rounds.begin(tx, self.config, full_refresh, since=self.started_at)
            return is_full_refresh, rounds.is_ending_or_ended(tx)

        full_refresh, self._joined_late = await self.frontier.apply(begin)
        self._has_begun = True
        await self._refresh_due_hosts(full_refresh)

    def is_due(self, host: Host, full_refresh: bool) -> bool:
        return self.scope.allows_host(host.name) or (full_refresh and bool(host.seeded or host.copies))

    async def _refresh_due_hosts(self, full_refresh: bool) -> None:
        if full_refresh or self.scope.has_allowed_hosts:
            async for host in self.frontier.hosts():
                if self.is_due(host, full_refresh):
                    await self.refresh_hosts([host.name])

    async def _refresh_once(self, host: Host) -> None:
        if host.name in self._visited_hosts or host.counts.keys() <= {"queued", "leased"}:
            return
        self._visited_hosts.add(host.name)
        if host.refreshed_in < await self.frontier.apply(lambda tx: tx.crawl.round):
            await self._refresh(host)
        elif not self._joined_late:
            await self._recheck_refused(host)

    async def _refresh(self, host: Host) -> None:
        if traps := self._filters.traps:
            await charge_known_urls(traps, self.frontier, host.name)
        for kind in ("sitemap", "fetched", "not-found"):  # sitemaps first, as their dates spare requests
            await self._requeue(host_queue(kind, host.name), lambda tx, entry: entry.round < tx.crawl.round)
        await self._recheck_refused(host)
        await self.frontier.apply(rounds.mark_refreshed, host.name)

    async def _recheck_refused(self, host: Host) -> None:
        """Queues a host's refused URLs again. That costs no request, and the settings may have changed."""
        await self._requeue(host_queue("refused", host.name), lambda *_: True)

    async def _requeue(self, name: str, wanted: Callable[[Transaction, Entry], bool]) -> None:
        def requeue(tx: Transaction, entry: Entry) -> None:
            if wanted(tx, entry) and not self.config.is_left_alone(entry):
                enqueue(tx, self.config, entry)

        await self.frontier.update_each(name, requeue)


class SeedStorage:
    """Acts as a pipeline storage that adds the links it receives as seeds."""

    accepts = (Link,)

    def __init__(self, enqueuer: Enqueuer, fed: bool, on_stored: Callable[[], None]) -> None:
        self._enqueuer, self._fed, self._on_stored = enqueuer, fed, on_stored

    async def store(self, batch: Batch) -> None:
        await self._enqueuer.add_seeds([_seed_url(link) for link in batch.items if isinstance(link, Link)], self._fed)
        self._on_stored()


def _is_now_in_scope(entry: Entry, directories: tuple[str, ...]) -> bool:
    was_outside = entry.outcome is not None and entry.outcome.reason == "scope"
    return was_outside and (entry.host + path_of(entry.url)).startswith(directories)


def _seed_url(link: Link) -> str:
    if (url := normalize(link.url)) is None:
        raise CrawlbusError(f"A source gave the seed '{link.url}', which is no http(s) URL.")
    return url


def add_seeds(workspace: Workspace, settings: FetcherSettings, urls: Sequence[str]) -> None:
    """Queues seeds from outside the crawl, as the Add page does. The crawl applies the filters to them.

    Like a fed URL, each is fetched even if it was before, and refreshes nothing else.
    """
    if settings.frontier == "memory":
        raise CrawlbusError("A frontier in memory cannot be reached from outside. Use sqlite, Redis or a broker.")
    # With no lease, a round that is begun here can be ended by any fetcher at once.
    config = FrontierConfig(Sites(settings), depth_first=settings.order == "depth", lease_seconds=0)
    workspace.create()
    try:
        with closing(open_store(workspace, settings)) as store:
            for start in range(0, len(urls), _ADD_BATCH_SIZE):
                candidates = [
                    Candidate(url, seed=True, defines_scope=True, force=True)
                    for url in urls[start : start + _ADD_BATCH_SIZE]
                ]
                with _write_transaction(store, config) as tx:
                    directories = add_candidates(tx, config, candidates)
                for host in {directory.partition("/")[0] for directory in directories}:
                    _requeue_in_scope(store, config, host, tuple(directories))
    except StoreUnavailableError as error:
        raise CrawlbusError(str(error)) from None


def _requeue_in_scope(store: Store, config: FrontierConfig, host: str, directories: tuple[str, ...]) -> None:
    """Queues what was refused for lying outside the scope, which the new seeds have widened."""
    above = -math.inf
    while True:
        with _write_transaction(store, config) as tx:
            entries = tx.scan(Entry, host_queue("refused", host), _ADD_BATCH_SIZE, above)
            for entry in entries:
                if _is_now_in_scope(entry, directories):
                    enqueue(tx, config, entry)
        if len(entries) < _ADD_BATCH_SIZE:
            return
        above = entries[-1].serial


@contextmanager
def _write_transaction(store: Store, config: FrontierConfig) -> Iterator[Transaction]:
    with store.transaction(durable=True) as store_tx:
        tx = Transaction(store_tx)
        if tx.crawl.finished:  # an unfinished round keeps its finisher
            rounds.begin(tx, config, fed=True)
        yield tx
        tx.commit()
