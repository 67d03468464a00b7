"""Predicts from the frontier what a crawl would do to each known URL, with the crawl's own rules and no request."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.crawl.site_changes import SiteChanges
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.filters.traps.resuming import charge_known_urls
from crawlbus_fetcher.frontier import out_of_scope
from crawlbus_fetcher.frontier.enqueue import add_candidates
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import (
    OUTBOX,
    REFUSALS,
    TIMERS,
    Entry,
    FrontierConfig,
    Links,
    entry_key,
    host_queue,
    links_key,
    queues_of,
)
from crawlbus_fetcher.frontier.referrers import are_current
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.lru import LruDict
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.robots.stored import load_rules
from crawlbus_shared.pipeline import NamedFilter
from crawlbus_shared.urls import host_of, origin_of

_BATCH_SIZE = 500
_MAX_ROBOTS_FILES = 1000


@dataclass(frozen=True)
class Forecast:
    """Says what a crawl would do to one URL. "retry" is for a page that a filter dropped, which was not stored."""

    url: str
    action: Literal["keep", "remove", "add", "retry"]
    detail: str = ""  # the rule that removes it, or that has kept it out so far
    site: str = ""


class Preview:
    """Applies a run's sites and seeds to a frontier, which must be on a `ScratchStore`, and judges its URLs."""

    def __init__(self, frontier: Frontier, scope: Scope, filters: Sequence[NamedFilter]) -> None:
        self._frontier, self._scope, self._sites = frontier, scope, scope.sites
        self._config = FrontierConfig(scope.sites)
        self._filters = FilterChain(filters, scope, scope.sites.hosts)
        self.site_changes = SiteChanges(Enqueuer(frontier, self._config, self._filters, scope))
        self._robots = LruDict[RobotsRules](_MAX_ROBOTS_FILES)
        self._named_hosts: set[str] = set()
        self._has_widened = False
        self.pages_by_host: dict[str, int] = {}

    async def of_all(self, seeds: Sequence[str], passes: int = 1) -> AsyncIterator[Forecast]:
        """Yields a forecast for each stored page, and for each URL that would be fetched and has no page now.

        A store that gives no snapshot needs two `passes`, since a running crawl moves entries between queues.
        """
        await self.site_changes.adopt()
        queues, crawled_hosts, rules_versions = [], [], set()
        async for host in self._frontier.hosts():
            self.pages_by_host[host.name] = host.copies
            if host.seeded:
                rules_versions.add(host.rules_version)
            if passes == 1 and host.counts.keys() <= REFUSALS:  # as with most hosts that are only linked to
                queues.append(host_queue("refused", host.name))
            else:
                queues += [queue for queue in queues_of(host.name) if queue not in (TIMERS, OUTBOX)]
                crawled_hosts.append(host.name)
        keys: dict[str, None] = {}
        for queue in [TIMERS, OUTBOX, *queues] * passes:
            async for entries in self._frontier.scan(queue):
                keys |= dict.fromkeys(entry.key for entry in entries)
        for name in crawled_hosts:
            await self._charge_traps(name)
        keys |= dict.fromkeys(map(entry_key, await self._add_seeds(seeds)))
        self._has_widened = await self._frontier.apply(self._may_find_unrecorded_links, rules_versions)
        known = list(keys)
        for start in range(0, len(known), _BATCH_SIZE):
            for entry, links in await self._frontier.apply(self._read, known[start : start + _BATCH_SIZE]):
                forecast = None if entry.sitemap else await self._judge(entry, links)
                if forecast:
                    yield forecast
                if links and (depth := self._depth_of_unqueued_links(entry, links, forecast)):
                    for url in links.targets:
                        is_known = entry_key(url) in keys or entry_key(url, sitemap=True) in keys
                        if not is_known and (found := await self._judge(Entry(url, False, 0, depth, entry.url), None)):
                            keys[entry_key(url)] = None
                            yield found

    async def of_url(self, url: str, via: str | None, seeds: Sequence[str]) -> Forecast | None:
        """Returns the forecast for a URL that `via` links to, or None if it has no page and would get none."""
        await self.site_changes.adopt()
        entry = await self._frontier.apply(Transaction.get, Entry, entry_key(url))
        if not (entry and entry.copy):
            await self._charge_traps(host_of(url))
        await self._add_seeds(seeds)
        if found := await self._frontier.apply(self._read, [entry_key(url)]):
            return await self._judge(*found[0])
        parent = await self._frontier.apply(Transaction.get, Entry, entry_key(via)) if via else None
        return await self._judge(Entry(url, False, 0, parent.depth + 1, via), None) if parent else None

    def refreshes(self, url: str) -> bool:
        """Tells whether the run itself would reach a URL. One with seeds refreshes only some hosts."""
        host = host_of(url)
        is_retired = self._sites.current.find_retired(url, anywhere_on_host=True) is not None
        return not self._named_hosts or host in self._named_hosts or self._scope.allows_host(host) or is_retired

    def _may_find_unrecorded_links(self, tx: Transaction, rules_versions: set[int]) -> bool:
        """Tells whether the scope has widened, or would on a host whose rules have one of these versions."""
        out_of_scope.store_rules(tx, self._filters.scope_rules)
        if tx.crawl.rules_version and rules_versions - {tx.crawl.rules_version}:
            out_of_scope.mark_widened(tx)
        return out_of_scope.must_check_links(tx.crawl)

    async def _charge_traps(self, host: str) -> None:
        if self._filters.traps:
            await charge_known_urls(self._filters.traps, self._frontier, host)

    async def _add_seeds(self, seeds: Sequence[str]) -> list[str]:
        sites = self._sites.current.sites if self._sites.given is not None else []
        candidates = [self._filters.check_seed(url) for url in (*seeds, *(site.seeds[-1] for site in sites))]
        urls = [candidate.url for candidate in candidates]
        for start in range(0, len(candidates), _BATCH_SIZE):
            keys = list(map(entry_key, urls[start : start + _BATCH_SIZE]))
            for entry in await self._frontier.apply(Transaction.get_all, Entry, keys):
                if entry.latest and entry.latest.target:
                    self._named_hosts.add(host_of(entry.latest.target))
            await self._frontier.apply(add_candidates, self._config, candidates[start : start + _BATCH_SIZE])
        self._named_hosts.update(map(host_of, urls))
        return urls

    async def _judge(self, entry: Entry, links: Links | None) -> Forecast | None:
        url, last, sites = entry.url, entry.latest, self._sites.current
        site = sites.find(url) or sites.find_retired(url)
        name = site.name if site else ""
        if entry.copy or (last and last.copy):
            refusal = None if self._config.is_left_alone(entry) else await self._refusal(entry)
            return Forecast(url, "remove", refusal, name) if refusal else Forecast(url, "keep", "", name)
        if last and not self._may_be_let_in(entry):
            return None
        if await self._refusal(entry):
            return None
        was_read = last and last.reason == "filtered" and links and links.version == last.version
        return Forecast(url, "retry" if was_read else "add", last.detail if last else "", name)

    def _may_be_let_in(self, entry: Entry) -> bool:
        """Tells whether a rule, and not the server, has kept the URL out. The server's own count if disregarded."""
        assert entry.latest is not None
        disregard = self._sites.for_url(entry.url).disregard
        match entry.latest.reason:
            case "robots":
                return "robots.txt" in disregard
            case "noindex":
                return "noindex" in disregard and not entry.latest.is_sign_in
        return entry.latest.reason in REFUSALS

    async def _refusal(self, entry: Entry) -> str | None:
        """Applies the rules in the order of `Precheck`, with the robots.txt of the last crawl."""
        site = self._sites.for_url(entry.url)
        if drop := await self._filters.check_entry(entry):
            return drop.detail
        if site.is_too_deep(entry.depth):
            return site.explain_depth(entry.depth)
        if "robots.txt" not in site.disregard and not (await self._robots_rules(entry.url)).allows(entry.url):
            return "robots.txt disallows it"
        if "noindex" not in site.disregard and entry.copy and entry.copy.says_noindex:
            return "it says noindex, which is no longer disregarded"
        return None

    async def _robots_rules(self, url: str) -> RobotsRules:
        origin = origin_of(url)
        return self._robots.get(origin) or self._robots.put(origin, await self._frontier.apply(load_rules, origin))

    def _depth_of_unqueued_links(self, entry: Entry, links: Links, forecast: Forecast | None) -> int | None:
        """Returns the depth of an entry's links, if the crawl would follow them and some may have no entry.

        That holds for a sitemap, a nofollow page, and any page or redirect once the scope widens over unrecorded links.
        """
        site = self._sites.for_url(entry.url)
        if entry.lists_pages:
            return 1 if site.reads_sitemaps and entry.latest and entry.latest.is_sitemap else None
        if entry.latest and entry.latest.target:
            return entry.depth if self._has_widened else None
        if not links.is_nofollow and not self.refreshes(entry.url):
            is_read = entry.latest and are_current(links, entry.latest)
        else:
            is_read = forecast.action != "remove" if forecast else entry.latest and entry.latest.reason == "noindex"
        may_be_new = "nofollow" in site.disregard if links.is_nofollow else self._has_widened
        return entry.depth + 1 if is_read and may_be_new else None

    def _read(self, tx: Transaction, keys: list[str]) -> list[tuple[Entry, Links | None]]:
        """Returns the entries, each with its links if those can change a forecast."""
        entries = tx.get_all(Entry, keys)
        wanted = (links_key(entry.url) for entry in entries if self._needs_links(entry))
        links = {found.url: found for found in tx.get_all(Links, wanted)}
        return [(entry, links.get(entry.url)) for entry in entries]

    def _needs_links(self, entry: Entry) -> bool:
        is_plain_page = entry.copy and not entry.lists_pages
        return self._has_widened or not is_plain_page or "nofollow" in self._sites.for_url(entry.url).disregard
