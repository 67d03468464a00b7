"""Queues the links that got no entry for lying outside the scope, once the scope has widened. It makes no request."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import directories_above
from crawlbus_fetcher.frontier import out_of_scope
from crawlbus_fetcher.frontier.enqueue import Candidate, known_scope
from crawlbus_fetcher.frontier.models import CrawlState, Entry, entry_key
from crawlbus_fetcher.frontier.referrers import links_of, queues_with_links
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.urls import host_of


@dataclass
class _Widening:
    """Says which links may have come into scope."""

    allows_host: Callable[[str], bool]
    hosts: set[str] = field(default_factory=set)  # with a new seed directory, or new rules
    with_other_rules: set[str] = field(default_factory=set)  # on these, only the seeds' directories count

    def followed_links(self, tx: Transaction, entries: list[Entry]) -> list[tuple[Entry, list[str]]]:
        """Returns each page or redirect with its links that may have come into scope."""
        pages = {e.url: e for e in entries if not e.lists_pages}
        found = [
            (pages[referrer.url], [url for url in targets if self._reaches(host_of(url))])
            for referrer, targets in links_of(tx, pages.values())
            if not referrer.is_nofollow
        ]
        doubtful = {url: directories_above(url) for _, urls in found for url in urls if self._has_other_rules(url)}
        in_scope = known_scope(tx, (), set[str]().union(*doubtful.values()))
        outside = {url for url, directories in doubtful.items() if in_scope.isdisjoint(directories)}
        return [(page, [url for url in urls if url not in outside]) for page, urls in found]

    def _reaches(self, host: str) -> bool:
        return host in self.hosts or self.allows_host(host)

    def _has_other_rules(self, url: str) -> bool:
        return host_of(url) in self.with_other_rules


async def queue_unrecorded_links(enqueuer: Enqueuer, filters: FilterChain, crawl: CrawlState) -> None:
    """Checks again the stored links of every page to the hosts on which the scope has widened."""
    frontier = enqueuer.frontier
    if out_of_scope.must_check_links(crawl):
        widening = _Widening(filters.allows_host)
        async for host in frontier.hosts():
            if host.widened_at > crawl.links_checked_at:
                widening.hosts.add(host.name)
            if out_of_scope.has_other_rules(crawl, host):
                widening.with_other_rules.add(host.name)
        await _queue_links(enqueuer, filters, widening)
    await frontier.apply(out_of_scope.mark_links_checked, crawl.widened_at)


async def _queue_links(enqueuer: Enqueuer, filters: FilterChain, widening: _Widening) -> None:
    frontier = enqueuer.frontier
    enqueuer.clear_caches()
    async for host in frontier.hosts():
        for queue in queues_with_links(host):
            async for entries in frontier.scan(queue):
                for page, urls in await frontier.apply(widening.followed_links, entries):
                    if candidates := await _check_links(filters, page, urls):
                        await enqueuer.add(await frontier.apply(_keep_refusals, candidates))


async def _check_links(filters: FilterChain, page: Entry, urls: list[str]) -> list[Candidate]:
    if page.latest is None or page.latest.target is None:
        return await filters.check_new_links(urls, page.url, page.depth + 1)
    if not page.depth:  # the target of a seed's redirect always has an entry
        return []
    candidates = await filters.check_links(urls, page.url, page.depth, redirected=True)
    for candidate in candidates:
        candidate.redirect_chain = [page.url]
    return candidates


def _keep_refusals(tx: Transaction, candidates: list[Candidate]) -> list[Candidate]:
    """Refuses what a host's own run did or would have, since this run may lack the filters that the host needs."""
    for candidate in candidates:
        patterns = [] if candidate.refusal else out_of_scope.excludes_of(tx, host_of(candidate.url))
        if pattern := next((pattern for pattern in patterns if re.search(pattern, candidate.url)), None):
            candidate.refusal = Drop(f"it matches the exclude pattern '{pattern}' (of the last run on its host)")
    entries = tx.get_all(Entry, (entry_key(candidate.url) for candidate in candidates))
    filtered = {entry.url for entry in entries if entry.latest and entry.latest.reason == "filtered"}
    return [candidate for candidate in candidates if candidate.url not in filtered]
