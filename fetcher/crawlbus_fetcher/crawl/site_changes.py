"""Applies a run's list of sites to the frontier: seeds the sites, and retires those that were taken out."""

import logging
from collections.abc import AsyncIterator

from crawlbus_fetcher.crawl.seeds import Enqueuer
from crawlbus_fetcher.filters.scope import directories_above
from crawlbus_fetcher.frontier import rounds, site_notes
from crawlbus_fetcher.frontier.enqueue import enqueue, known_scope
from crawlbus_fetcher.frontier.models import Entry, entry_key, host_queue, queues_of
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.site_list import SiteList

log = logging.getLogger(__name__)


class SiteChanges:
    """Carries out, for one run, what its list of sites asks for."""

    def __init__(self, enqueuer: Enqueuer) -> None:
        self._enqueuer, self._frontier, self._config = enqueuer, enqueuer.frontier, enqueuer.config
        self._sites = enqueuer.config.sites
        self._old = self._new = SiteList()
        self.seeds = [site.table.url for site in self._sites.given.sites] if self._sites.given else []

    async def adopt(self) -> None:
        """Stores the configured list of sites or, with none, loads the task's."""
        if self._sites.given is None:
            self._sites.use(await self._frontier.apply(site_notes.load))
            return
        self._old, self._new = await self._frontier.apply_durably(
            site_notes.replace, self._sites.given, self._sites.source
        )
        self._sites.use(self._new)
        retired_hosts = {host for site in self._new.retired for host in site.hosts}
        for host in await self._frontier.apply(rounds.get_hosts, sorted(retired_hosts)):
            if host.seeded:
                await self._narrow_scope(host.name)

    async def seed(self, is_service: bool) -> bool:
        """Queues the sites, and what their changes affect. Returns False if it leaves that to a running service."""
        for site in self._new.retired_since(self._old):
            log.warning("Retiring %s, since %s.", site.table.url, site.retirement)
        for site in self._old.sites:
            if self.loses_readers(site.table.url):
                log.warning("The site '%s' had readers. Any of its pages that stay will be open to all.", site.name)
        may_join = is_service and self._frontier.shared and self._old.tables == self._new.tables
        if may_join and await self._frontier.apply(self._others_have_seeds):
            self._enqueuer.keep_seeds(self.seeds, fed=False)
            return False
        await self._enqueuer.add_seeds(self.seeds, fed=False)
        old, new = self._old.tables, self._new.tables
        changed = [site for site in self._new.sites if old.get(site.name) != site.table]
        changed += [site for site in self._old.sites if site.name not in new]
        names = {host for site in (*changed, *self._new.retired) for host in site.hosts}
        for host in await self._frontier.apply(rounds.get_hosts, sorted(names)):
            for kind in ("fetched", "refused") if host.copies else ():
                await self._frontier.update_each(host_queue(kind, host.name), self._requeue_if_affected)
        return True

    def loses_readers(self, url: str) -> str:
        """Returns the name of the site whose `readers` applied to a URL, if the new list opens it to everyone."""
        before, after = self._old.find(url), self._new.find(url)
        return before.name if before and before.table.readers and not (after and after.table.readers) else ""

    async def restore(self) -> None:
        """Stores the list again, after the frontier has lost data."""
        if self._sites.current.version:
            await self._frontier.apply(site_notes.restore, self._sites.current)

    def _others_have_seeds(self, tx: Transaction) -> bool:
        others = rounds.alive(tx, tx.crawl.fetchers).keys() - {self._config.fetcher}
        return bool(others) and len(tx.get_all(Entry, map(entry_key, self.seeds))) == len(self.seeds)

    def _requeue_if_affected(self, tx: Transaction, entry: Entry) -> None:
        """Queues a page whose site has changed or is retired, even in a round that has seen it."""
        if entry.copy is None or entry.version > self._new.version:  # both are times
            return
        if self._new.find_retired(entry.url, anywhere_on_host=not tx.host(entry.host).seeded):
            is_affected = bool(self._old.find(entry.url)) or not known_scope(tx, (), directories_above(entry.url))
        else:
            before, after = self._old.find(entry.url), self._new.find(entry.url)
            is_affected = (before and (before.name, before.table)) != (after and (after.name, after.table))
        if is_affected:
            enqueue(tx, self._config, entry)

    async def _narrow_scope(self, host: str) -> None:
        """Takes what a retired sitemap listed out of the scope, and marks a host that has no seed left."""

        def withdraw(tx: Transaction, keys: list[str]) -> None:
            for entry in tx.get_all(Entry, keys):
                site_notes.withdraw_seed(tx, entry)

        def mark_unseeded(tx: Transaction) -> None:
            record = tx.host(host)
            record.seeded = False
            tx.save(record)

        has_seeds = any(self._new.on_host(host))
        async for entries in self._entries_of(host):
            if keys := [entry.key for entry in entries if site_notes.is_from_retired_sitemap(entry, self._new)]:
                await self._frontier.apply(withdraw, keys)
            has_seeds = has_seeds or any(entry.seed and not entry.sitemap for entry in entries)
        if not has_seeds:
            await self._frontier.apply(mark_unseeded)

    async def _entries_of(self, host: str) -> AsyncIterator[list[Entry]]:
        for queue in queues_of(host):
            async for entries in self._frontier.scan(queue):
                yield [entry for entry in entries if entry.host == host]
