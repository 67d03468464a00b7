"""Restores the budgets of the `traps` filter when a crawl is resumed."""

from crawlbus_fetcher.filters.traps.filter import Traps
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import host_queue
from crawlbus_shared.items import Link

_MAY_GROW = {"queued", "waiting", "leased", "decided", "filtered"}  # filtered URLs are checked again on a resume


async def restore_budgets(traps: Traps, frontier: Frontier) -> None:
    """Charges the URLs of an unfinished crawl to the budgets again. A refresh does that as it visits them."""
    if await frontier.apply(lambda tx: tx.crawl.finished):
        return
    async for host in frontier.hosts():
        if _MAY_GROW.isdisjoint(host.counts):
            continue
        for kind in ("fetched", "held", "not-found", "queued"):
            async for entries in frontier.scan(host_queue(kind, host.name)):
                for entry in entries:
                    if not entry.sitemap:
                        traps.admit(Link(entry.url, None if entry.seed else entry.via, entry.depth))
