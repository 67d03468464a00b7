"""Restores the budgets of the `traps` filter when a crawl is resumed or refreshed."""

from crawlbus_fetcher.filters.traps.filter import Traps
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import REFUSALS, host_queue
from crawlbus_shared.items import Link

_MAY_GROW = {"queued", "waiting", "leased", "decided", "filtered"}  # filtered URLs are checked again on a resume


async def restore_budgets(traps: Traps, frontier: Frontier) -> None:
    """Charges the URLs of an unfinished crawl to the budgets again."""
    if await frontier.apply(lambda tx: tx.crawl.finished):
        return
    async for host in frontier.hosts():
        if not _MAY_GROW.isdisjoint(host.counts):
            await charge_known_urls(traps, frontier, host.name)


async def charge_known_urls(traps: Traps, frontier: Frontier, host: str) -> None:
    """Charges the URLs that a host was allowed before, so that no others can take their share of a budget."""
    for kind in ("fetched", "held", "not-found", "queued"):
        async for entries in frontier.scan(host_queue(kind, host)):
            for entry in entries:
                if not entry.sitemap and not (entry.outcome and entry.outcome.reason in REFUSALS):
                    traps.admit(Link(entry.url, None if entry.seed else entry.via, entry.depth))
