"""Refreshes each site on its own schedule.

A refresh that falls due joins the open round, so that a large site does not keep the others waiting. It waits only
for its own hosts. A site may have several refreshes in one round, but not once every site that is still being crawled
has had one before, or the round would never end.
"""

import logging
import time
from collections.abc import Awaitable, Callable

from msgspec import Struct

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.frontier import notes, rounds
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import interval_seconds
from crawlbus_fetcher.site_list import Site

log = logging.getLogger(__name__)

_NOTE = "site refreshes"
_OTHER_PAGES = ""  # in place of a site's name: the pages of seeds that were given in other ways
_CHECK_INTERVAL = 0.25


class _Refresh(Struct):
    """Records a site's last refresh."""

    began_at: float
    round: int
    is_repeat: bool = False  # it was not the site's first in that round


class SiteSchedule:
    """Starts the refreshes of a service in which a site has an `every` of its own."""

    def __init__(self, enqueuer: Enqueuer, before_round: Callable[[], Awaitable[None]]) -> None:
        self._before_round = before_round
        self._enqueuer, self._frontier, self._config = enqueuer, enqueuer.frontier, enqueuer.config
        self._sites = enqueuer.config.sites
        self._next_check = {False: 0.0, True: 0.0}  # within a round, and between rounds

    @property
    def shortest_interval(self) -> str | None:
        """Returns the shortest `every` of any site, or None if no site has one."""
        intervals = [site.table.every for site in self._sites.current.sites if site.table.every]
        return min(intervals, key=lambda every: interval_seconds(every) or 0, default=None)

    async def restart(self) -> None:
        """Counts the intervals from now, since this run's seeds have just refreshed every site."""
        await self._frontier.apply(self._mark_refreshed, [_OTHER_PAGES, *self._sites.current.tables], False)

    async def refresh_due(self, may_begin_round: bool) -> bool:
        """Queues the sites that are due. Returns whether there were any."""
        if time.monotonic() < self._next_check[may_begin_round] or not self.shortest_interval:
            return False
        self._next_check[may_begin_round] = time.monotonic() + _CHECK_INTERVAL
        if not (due := await self._frontier.apply(self._claim_due, may_begin_round)):
            return False
        if may_begin_round:
            await self._before_round()
        for site in due:
            await (self._refresh(site) if site else self._refresh_other_pages())
        await self._frontier.apply(self._mark_refreshed, [site.name if site else _OTHER_PAGES for site in due], True)
        return True

    def _claim_due(self, tx: Transaction, may_begin_round: bool) -> list[Site | None]:
        """Returns the sites that are due, with None for the other pages, and keeps other fetchers from taking them."""
        crawl, sites = tx.crawl, self._sites.current.sites
        if not (may_begin_round if crawl.finished else crawl.unfinished):
            return []
        if rounds.alive(tx, crawl.seeding).keys() - {self._config.fetcher}:
            return []
        last = _load(tx)
        in_round = {name: it for name, it in last.items() if it.round == crawl.round and not crawl.finished}
        repeating = {h for site in sites if site.name in in_round and in_round[site.name].is_repeat for h in site.hosts}
        may_repeat = crawl.unfinished > sum(host.unfinished for host in rounds.get_hosts(tx, repeating))

        def is_due(name: str, every: str | None) -> bool:
            seconds = interval_seconds(every or self._sites.settings.every)
            return seconds is not None and tx.now >= (last[name].began_at if name in last else 0) + seconds

        due: list[Site | None] = [
            site
            for site in sites
            if is_due(site.name, site.table.every) and (may_repeat or site.name not in in_round) and _is_idle(tx, site)
        ]
        if is_due(_OTHER_PAGES, None) and _OTHER_PAGES not in in_round:
            due.append(None)
        if due:
            rounds.begin(tx, self._config, fed=True)
        return due

    async def _refresh(self, site: Site) -> None:
        log.info("Refreshing the site '%s'.", site.name)

        def belongs(_: Transaction, entry: Entry) -> bool:
            return entry.sitemap or self._sites.for_url(entry.url).name == site.name

        for host in site.hosts:
            await self._frontier.apply(rounds.count_copies_as_old, host)
            await self._enqueuer.refresh_part(host, belongs)

    async def _refresh_other_pages(self) -> None:
        current = self._sites.current

        def belongs(tx: Transaction, entry: Entry) -> bool:
            is_of_site = any(current.on_host(entry.host)) if entry.sitemap else current.find(entry.url)
            return entry.round < tx.crawl.round and not is_of_site

        async for host in self._frontier.hosts():
            if self._enqueuer.is_due(host, full_refresh=True):
                await self._enqueuer.refresh_part(host.name, belongs)

    def _mark_refreshed(self, tx: Transaction, names: list[str], may_be_repeat: bool) -> None:
        known, number = {_OTHER_PAGES, *self._sites.current.tables}, tx.crawl.round
        last = {name: refresh for name, refresh in _load(tx).items() if name in known}
        for name in names:
            last[name] = _Refresh(tx.now, number, may_be_repeat and name in last and last[name].round == number)
        notes.save(tx, _NOTE, last)


def _load(tx: Transaction) -> dict[str, _Refresh]:
    return notes.load(tx, _NOTE, dict[str, _Refresh]) or {}


def _is_idle(tx: Transaction, site: Site) -> bool:
    hosts = rounds.get_hosts(tx, site.hosts)
    return tx.crawl.finished or not any(host.unfinished or host.needs_review for host in hosts)
