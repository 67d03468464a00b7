"""Queues the links that got no entry for lying outside the scope, once the scope has widened. It makes no request."""

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.frontier import out_of_scope
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.models import Entry, entry_key
from crawlbus_fetcher.frontier.referrers import links_of, queues_with_links
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.urls import host_of


async def queue_unrecorded_links(enqueuer: Enqueuer, filters: FilterChain) -> None:
    """Checks again the stored links of every page to the hosts on which the scope has widened."""
    frontier = enqueuer.frontier
    if not (widened := await frontier.apply(out_of_scope.widened_hosts)):
        return
    postponed = await _postpone_other_hosts(enqueuer, widened) if out_of_scope.EVERY_HOST in widened else set()
    enqueuer.clear_caches()
    async for host in frontier.hosts():
        for queue in queues_with_links(host):
            async for entries in frontier.scan(queue):
                for page, urls in await frontier.apply(_followed_links, entries, widened, postponed):
                    if candidates := await filters.check_new_links(urls, page.url, page.depth + 1):
                        await enqueuer.add(await frontier.apply(_without_filtered, candidates))
    await frontier.apply(out_of_scope.clear_widened, widened)


async def _postpone_other_hosts(enqueuer: Enqueuer, widened: set[str]) -> set[str]:
    """Postpones and returns the hosts that this round leaves out, since their own runs may have other flags."""
    return {
        host.name
        async for host in enqueuer.frontier.hosts()
        if host.seeded and host.name not in widened and await enqueuer.frontier.apply(out_of_scope.postpone, host.name)
    }


def _without_filtered(tx: Transaction, candidates: list[Candidate]) -> list[Candidate]:
    """Leaves out the URLs that a filter has refused, since this run may lack the filters that their host needs."""
    entries = tx.get_all(Entry, (entry_key(candidate.url) for candidate in candidates))
    filtered = {entry.url for entry in entries if entry.latest and entry.latest.reason == "filtered"}
    return [candidate for candidate in candidates if candidate.url not in filtered]


def _followed_links(
    tx: Transaction, entries: list[Entry], widened: set[str], postponed: set[str]
) -> list[tuple[Entry, list[str]]]:
    def is_wanted(host: str) -> bool:
        return (host in widened or out_of_scope.EVERY_HOST in widened) and host not in postponed

    pages = {e.url: e for e in entries if not e.lists_pages and e.latest and e.latest.target is None}
    return [
        (pages[referrer.url], [url for url in targets if is_wanted(host_of(url))])
        for referrer, targets in links_of(tx, pages.values())
        if not referrer.is_nofollow
    ]
