"""The storage of links: it takes seeds into the frontier, and queues again what a refresh must revisit."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.backends.base import Store, StoreUnavailableError
from crawlbus_fetcher.frontier.enqueue import Offer, admit, enqueue
from crawlbus_fetcher.frontier.frontier import Frontier, open_store
from crawlbus_fetcher.frontier.models import Entry, Host, Policy, lane
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.urls import host_of, normalize, path_of
from crawlbus_shared.workspace import Workspace

_OFFERS_AT_ONCE = 1000
_MOST_SEEDS_KEPT = 100_000


class Intake:
    def __init__(self, frontier: Frontier, policy: Policy, screen: FilterChain, scope: Scope) -> None:
        self._frontier, self._policy, self._screen, self._scope = frontier, policy, screen, scope
        self._has_begun = False
        self._revisited: set[str] = set()  # only hosts that an earlier run left something on
        self._kept_seeds: dict[str, bool] = {}  # and whether each was fed; for a shared store that loses them
        self._came_late = False
        self.started_at = math.inf  # by a shared store's clock: a round that ends after that is this run's too
        self.under_way = 0  # batches of seeds
        self.keeps_all_seeds = True
        self._rewinds_mended = 0

    @property
    def has_lost_progress(self) -> bool:
        return self._frontier.rewinds > self._rewinds_mended

    async def add_seeds(self, urls: Sequence[str], fed: bool) -> None:
        """A fed URL refreshes itself. Any other seed refreshes its host, unless the crawl is being resumed."""
        if self._frontier.shared:
            room = _MOST_SEEDS_KEPT - len(self._kept_seeds)
            self._kept_seeds.update(dict.fromkeys(islice(urls, room), fed))
            self.keeps_all_seeds &= all(url in self._kept_seeds for url in urls)
        self.under_way += 1
        try:
            if fed:
                await self._frontier.apply(rounds.begin, self._policy, fed=True)
            elif not self._has_begun:
                await self._begin(whole=False)
            offers = [self._screen.seed(url) for url in urls]
            for offer in offers:
                offer.again = fed
            if not fed:
                await self.revisit(host_of(offer.url) for offer in offers)
            await self.add(offers, durable=True)
        finally:
            self.under_way -= 1

    async def resume_or_refresh(self) -> None:
        """For a run without seeds: the frontier's own stand in."""
        await self._begin(whole=True)

    async def add_seeds_again(self) -> None:
        """For a store that went back in time. No visit may be under way, or its verdicts would be remembered."""
        self._rewinds_mended, self._has_begun = self._frontier.rewinds, False
        self._revisited.clear()
        self._scope.forget()
        self._screen.forget()  # it passes over links that it has offered before
        for fed in (False, True):
            if urls := [url for url, was_fed in self._kept_seeds.items() if was_fed == fed]:
                await self.add_seeds(urls, fed)

    async def finish_refresh(self, number: int) -> None:
        """Queues the hosts that round `number` has left out, as it does when the fetcher that began it dies."""
        async for host in self._frontier.hosts():
            if host.refreshed_in < number and self._is_due(host, whole=True):
                await self._refresh(host)

    async def refresh_if_due(self, every: float) -> bool:
        if due := await self._frontier.apply(rounds.begin_if_due, self._policy, every):
            self._revisited.clear()
            await self._revisit_hosts(whole=True)
        return due

    async def add(self, offers: Sequence[Offer], durable: bool = False) -> None:
        apply = self._frontier.apply_durably if durable else self._frontier.apply
        for start in range(0, len(offers), _OFFERS_AT_ONCE):
            await self.reconsider(await apply(admit, self._policy, offers[start : start + _OFFERS_AT_ONCE]))

    async def reconsider(self, directories: Sequence[str]) -> None:
        """Queues what was refused for lying outside the scope, and lies in one of these directories."""
        prefixes = tuple(directories)

        def now_in_scope(entry: Entry) -> bool:
            is_outside = entry.outcome is not None and entry.outcome.reason == "scope"
            return is_outside and (entry.host + path_of(entry.url)).startswith(prefixes)

        for host in {prefix.partition("/")[0] for prefix in prefixes}:
            await self._requeue(lane("refused", host), lambda _, entry: now_in_scope(entry))

    async def revisit(self, names: Iterable[str]) -> None:
        for host in await self._frontier.apply(rounds.hosts_named, set(names) - self._revisited):
            await self._revisit(host)

    async def _begin(self, whole: bool) -> None:
        def begin(ledger: Ledger) -> tuple[bool, bool]:
            is_whole = rounds.begin(ledger, self._policy, whole, since=self.started_at)
            return is_whole, rounds.is_ending_or_ended(ledger)

        whole, self._came_late = await self._frontier.apply(begin)
        self._has_begun = True
        await self._revisit_hosts(whole)

    def _is_due(self, host: Host, whole: bool) -> bool:
        return self._scope.allows_all_of(host.name) or (whole and bool(host.seeded or host.copies))

    async def _revisit_hosts(self, whole: bool) -> None:
        if whole or self._scope.is_widened:
            async for host in self._frontier.hosts():
                if self._is_due(host, whole):
                    await self._revisit(host)

    async def _revisit(self, host: Host) -> None:
        if host.name in self._revisited or host.counts.keys() <= {"queued", "leased"}:
            return
        self._revisited.add(host.name)
        if host.refreshed_in < await self._frontier.apply(lambda ledger: ledger.crawl.round):
            await self._refresh(host)
        elif not self._came_late:
            await self._judge_refusals_again(host)

    async def _refresh(self, host: Host) -> None:
        for kind in ("sitemap", "fetched", "not-found"):  # sitemaps first, as their dates spare requests
            await self._requeue(lane(kind, host.name), lambda ledger, entry: entry.round < ledger.crawl.round)
        await self._judge_refusals_again(host)
        await self._frontier.apply(rounds.mark_refreshed, host.name)

    async def _judge_refusals_again(self, host: Host) -> None:
        """Refusals cost no request, and this run's settings may differ from the last's."""
        await self._requeue(lane("refused", host.name), lambda *_: True)

    async def _requeue(self, name: str, wanted: Callable[[Ledger, Entry], bool]) -> None:
        def requeue(ledger: Ledger, entry: Entry) -> None:
            if wanted(ledger, entry) and not self._policy.too_deep(entry.depth):
                enqueue(ledger, self._policy, entry)

        await self._frontier.sweep(name, requeue)


class SeedStorage:
    """The intake as a pump sees it."""

    accepts = (Link,)

    def __init__(self, intake: Intake, fed: bool, on_stored: Callable[[], None]) -> None:
        self._intake, self._fed, self._on_stored = intake, fed, on_stored

    async def store(self, batch: Batch) -> None:
        await self._intake.add_seeds([_spelled(link) for link in batch.items if isinstance(link, Link)], self._fed)
        self._on_stored()


def _spelled(link: Link) -> str:
    if (url := normalize(link.url)) is None:
        raise CrawlbusError(f"A source gave the seed '{link.url}', which is no http(s) URL.")
    return url


_AT_ONCE = 500  # the crawl waits for each transaction


def add_seeds(workspace: Workspace, settings: FetcherSettings, urls: Sequence[str]) -> None:
    """Like a fed URL, each is fetched even if it was before, and refreshes nothing else. The crawl filters them."""
    if settings.frontier == "memory":
        raise CrawlbusError("A frontier in memory cannot be reached from outside. Use sqlite, Redis or a broker.")
    # With no lease, a round that is begun here can be ended by any fetcher at once.
    policy = Policy(max_depth=settings.depth, depth_first=settings.order == "depth", lease_seconds=0)
    workspace.create()
    try:
        with closing(open_store(workspace, settings)) as store:
            for start in range(0, len(urls), _AT_ONCE):
                offers = [Offer(url, seed=True, gives_scope=True, again=True) for url in urls[start : start + _AT_ONCE]]
                with _writing(store, policy) as ledger:
                    directories = admit(ledger, policy, offers)
                for host in {directory.partition("/")[0] for directory in directories}:
                    _reconsider(store, policy, host, tuple(directories))
    except StoreUnavailableError as error:
        raise CrawlbusError(str(error)) from None


def _reconsider(store: Store, policy: Policy, host: str, directories: tuple[str, ...]) -> None:
    """Queues what was refused for lying outside the scope, which the new seeds have widened."""
    above = -math.inf
    while True:
        with _writing(store, policy) as ledger:
            entries = ledger.scan(Entry, lane("refused", host), _AT_ONCE, above)
            for entry in entries:
                was_outside = entry.outcome is not None and entry.outcome.reason == "scope"
                if was_outside and (host + path_of(entry.url)).startswith(directories):
                    enqueue(ledger, policy, entry)
        if len(entries) < _AT_ONCE:
            return
        above = entries[-1].serial


@contextmanager
def _writing(store: Store, policy: Policy) -> Iterator[Ledger]:
    with store.transaction(durable=True) as transaction:
        ledger = Ledger(transaction)
        if ledger.crawl.finished:  # an unfinished round keeps its keeper
            rounds.begin(ledger, policy, fed=True)
        yield ledger
        ledger.commit()
