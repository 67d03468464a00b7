"""Keeps the task's list of sites in the frontier, where later runs and other fetchers find it."""

from msgspec import structs

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.enqueue import set_defines_scope
from crawlbus_fetcher.frontier.models import Entry, Outcome, entry_key
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.site_list import SiteList
from crawlbus_shared.items import next_version

NOTE = "sites"


def load(tx: Transaction) -> SiteList:
    return notes.load(tx, NOTE, SiteList) or SiteList()


def save(tx: Transaction, site_list: SiteList) -> SiteList:
    """Makes this the task's list, and returns it with its new version."""
    tx.crawl.sites_version = next_version(tx.crawl.sites_version, tx.now)
    site_list = structs.replace(site_list, version=tx.crawl.sites_version)
    notes.save(tx, NOTE, site_list)
    return site_list


def restore(tx: Transaction, site_list: SiteList) -> None:
    if tx.crawl.sites_version < site_list.version:
        save(tx, site_list)


def replace(tx: Transaction, given: SiteList, source: str) -> tuple[SiteList, SiteList]:
    """Stores the list that a run was given, and withdraws the seeds of the sites that it lacks.

    Returns the old list and the new one.
    """
    old = load(tx)
    new = save(tx, old.replaced_by(given, source))
    for entry in withdrawn_seeds(tx, old, new):
        withdraw_seed(tx, entry)
    return old, new


def withdrawn_seeds(tx: Transaction, old: SiteList, new: SiteList) -> list[Entry]:
    """Returns the seeds that only the old list has, with those that they redirect to, such as a sign-in page."""
    seen = {url for site in new.sites for url in site.seeds}
    waiting, found = [url for site in old.sites for url in site.seeds], []
    while waiting:
        if (url := waiting.pop()) not in seen and (entry := tx.get(Entry, entry_key(url))):
            seen.add(url)
            found.append(entry)
            target = tx.get(Entry, entry_key(entry.latest.target)) if entry.latest and entry.latest.target else None
            if target and target.via == url:
                waiting.append(target.url)
    return found


def withdraw_seed(tx: Transaction, entry: Entry) -> None:
    entry.seed = False
    set_defines_scope(tx, entry, False)
    tx.save(entry)


def is_from_retired_sitemap(entry: Entry, site_list: SiteList) -> bool:
    """Tells whether an entry widens the scope only because a retired site's seed, a sitemap, listed it."""
    is_listed = entry.seed if entry.sitemap else entry.defines_scope and not entry.seed
    return is_listed and (site := site_list.find_retired(entry.url)) is not None and site.is_sitemap


def record_seed(tx: Transaction, site_list: SiteList, url: str, outcome: Outcome, has_moved: bool) -> None:
    """Notes where a site's seed leads, since the site goes along with a seed that moves."""
    if not (has_moved or outcome.is_sitemap) or not any(url in site.seeds for site in site_list.sites):
        return
    stored, has_changed = load(tx), False
    for site in (site for site in stored.sites if url in site.seeds):
        if has_moved and outcome.target and outcome.target not in site.seeds:
            site.redirects, has_changed = [*site.redirects, outcome.target], True
        elif outcome.is_sitemap and not site.is_sitemap:
            site.is_sitemap = has_changed = True
    if has_changed:
        save(tx, stored)
