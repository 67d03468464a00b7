"""Updates the list of broken links: a missing page counts only while some page or sitemap links to it."""

from collections.abc import AsyncIterator, Awaitable, Callable

from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, entry_key, host_queue
from crawlbus_fetcher.frontier.referrers import ReferrerSearch, Routes, queues_with_links
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.items import Gone

_URLS_PER_SEARCH = 100_000  # a search keeps its URLs in memory, and reads the links of all pages
_BATCH_SIZE = 500


async def recheck_broken_links(frontier: Frontier, send: Callable[[list[Gone]], Awaitable[None]]) -> None:
    """Finds the current referrers of missing pages at the end of a round.

    Sends a report for each page whose referrer changed. Its `via` is empty if there is none left.
    """
    async for urls in _urls_to_search(frontier):
        search = await _search_referrers(frontier, urls)
        for start in range(0, len(urls), _BATCH_SIZE):
            batch = urls[start : start + _BATCH_SIZE]
            referrers = {url: next((holder.url for holder in search.holders(url)), None) for url in batch}
            if reports := await frontier.apply(_corrections, referrers):
                await send(reports)  # first, so that the next run repeats what a crash interrupts
                await frontier.apply(_set_referrers, reports)


async def _urls_to_search(frontier: Frontier) -> AsyncIterator[list[str]]:
    crawl = await frontier.apply(lambda tx: tx.crawl)
    if not crawl.counts.get("not-found"):
        return
    urls: list[str] = []
    async for host in frontier.hosts():
        if host.counts.get("not-found") and host.refreshed_in == crawl.round:
            async for entries in frontier.scan(host_queue("not-found", host.name)):
                urls += await frontier.apply(_without_referrer, entries)
                if len(urls) >= _URLS_PER_SEARCH:
                    yield urls
                    urls = []
    yield urls


def _without_referrer(tx: Transaction, missing: list[Entry]) -> list[str]:
    """Returns the URLs whose referrer has dropped them, and the seeds, whose referrers are not recorded."""
    routes, is_first_round = Routes(tx), tx.crawl.round == 1
    return [
        entry.url
        for entry in missing
        if (entry.seed if entry.via is None else not (is_first_round or routes.exists(entry.via, entry.url)))
    ]


async def _search_referrers(frontier: Frontier, urls: list[str]) -> ReferrerSearch:
    search = ReferrerSearch(urls, max_each=1)
    for _ in search.passes():
        async for host in frontier.hosts():
            for queue in queues_with_links(host):
                async for entries in frontier.scan(queue):
                    await frontier.apply(search.add, entries)
    return search


def _corrections(tx: Transaction, referrers: dict[str, str | None]) -> list[Gone]:
    reports = []
    for entry in tx.get_all(Entry, map(entry_key, referrers)):
        via = referrers[entry.url]
        if entry.via != via and entry.outcome and isinstance(report := entry.outcome.as_report(entry), Gone):
            report.via = via or ""
            reports.append(report)
    return reports


def _set_referrers(tx: Transaction, reports: list[Gone]) -> None:
    referrers = {report.url: report.via or None for report in reports}
    for entry in tx.get_all(Entry, map(entry_key, referrers)):
        entry.via = referrers[entry.url]
        tx.save(entry)
