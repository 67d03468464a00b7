"""Updates the list of broken links: a missing page counts only while some page still links to it."""

from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, Links, entry_key, host_queue, links_key
from crawlbus_fetcher.frontier.transaction import Transaction

_WITHOUT_LINKS = ("not-found", "filtered", "robots", "unsupported", "too-large")


async def recheck_broken_links(frontier: Frontier) -> int:
    """Finds the current referrers of missing pages after a refresh. Returns how many have none left."""
    crawl = await frontier.apply(lambda tx: tx.crawl)
    if crawl.round < 2 or not crawl.counts.get("not-found"):
        return 0
    referrers: dict[str, str | None] = {}
    async for host in frontier.hosts():
        if host.counts.get("not-found") and host.refreshed_in == crawl.round:
            async for entries in frontier.scan(host_queue("not-found", host.name)):
                referrers.update(dict.fromkeys(await frontier.apply(_no_longer_linked, entries)))
    if not referrers:
        return 0
    # Links are stored by the page that holds them, so finding another referrer takes a pass over all pages.
    async for host in frontier.hosts():
        async for entries in frontier.scan(host_queue("fetched", host.name)):
            await frontier.apply(_find_referrers, entries, referrers)
    await frontier.apply(_set_referrers, referrers)
    return sum(via is None for via in referrers.values())


def _no_longer_linked(tx: Transaction, missing: list[Entry]) -> list[str]:
    vias = {entry.via for entry in missing if entry.via}
    targets = _targets_by_page(tx, tx.get_all(Entry, map(entry_key, vias)))
    return [entry.url for entry in missing if entry.via in targets and entry.url not in targets[entry.via]]


def _find_referrers(tx: Transaction, pages: list[Entry], referrers: dict[str, str | None]) -> None:
    for page, targets in _targets_by_page(tx, pages).items():
        for url in referrers.keys() & targets:
            referrers[url] = referrers[url] or page


def _set_referrers(tx: Transaction, referrers: dict[str, str | None]) -> None:
    for entry in tx.get_all(Entry, map(entry_key, referrers)):
        entry.via = referrers[entry.url]
        tx.save(entry)


def _targets_by_page(tx: Transaction, pages: list[Entry]) -> dict[str, set[str]]:
    """Returns each page's link targets. Sitemaps are left out, since their links are not stored."""
    gone = {page.url for page in pages if page.outcome and page.outcome.reason in _WITHOUT_LINKS}
    stored = tx.get_all(Links, (links_key(page.url) for page in pages))
    return {links.url: set() if links.url in gone else set(links.targets) for links in stored}
