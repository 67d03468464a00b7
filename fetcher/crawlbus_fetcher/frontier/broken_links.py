"""Updates the list of broken links: a missing page counts only while some page or sitemap links to it."""

from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, entry_key, host_queue
from crawlbus_fetcher.frontier.referrers import ReferrerSearch, Routes, queues_with_links
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.items import Gone


async def recheck_broken_links(frontier: Frontier) -> list[Gone]:
    """Finds the current referrers of missing pages at the end of a round.

    Returns a report for each page whose referrer changed. Its `via` is empty if there is none left.
    """
    crawl = await frontier.apply(lambda tx: tx.crawl)
    if not crawl.counts.get("not-found"):
        return []
    urls: list[str] = []
    async for host in frontier.hosts():
        if host.counts.get("not-found") and host.refreshed_in == crawl.round:
            async for entries in frontier.scan(host_queue("not-found", host.name)):
                urls += await frontier.apply(_without_referrer, entries)
    search = ReferrerSearch(urls, max_each=1)
    for _ in search.passes():
        async for host in frontier.hosts():
            for queue in queues_with_links(host):
                async for entries in frontier.scan(queue):
                    await frontier.apply(search.add, entries)
    referrers = {url: next((holder.url for holder in search.holders(url)), None) for url in urls}
    return await frontier.apply(_set_referrers, referrers)


def _without_referrer(tx: Transaction, missing: list[Entry]) -> list[str]:
    """Returns the URLs whose referrer has dropped them, and the seeds, whose referrers are not recorded."""
    routes, is_first_round = Routes(tx), tx.crawl.round == 1
    return [
        entry.url
        for entry in missing
        if (entry.seed if entry.via is None else not (is_first_round or routes.exists(entry.via, entry.url)))
    ]


def _set_referrers(tx: Transaction, referrers: dict[str, str | None]) -> list[Gone]:
    reports = []
    for entry in tx.get_all(Entry, map(entry_key, referrers)):
        if entry.via != referrers[entry.url]:
            entry.via = referrers[entry.url]
            tx.save(entry)
            if entry.outcome and isinstance(report := entry.outcome.as_report(entry), Gone):
                report.via = entry.via or ""
                reports.append(report)
    return reports
