"""Finds what links to a URL now. Links are stored by the page that holds them, so a search is a pass over all pages."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from crawlbus_fetcher.frontier.models import Entry, Host, Links, Outcome, entry_key, host_queue, links_key
from crawlbus_fetcher.frontier.transaction import Transaction

_WITH_LINKS = ("indexed", "noindex", "failed")  # a page that cannot be fetched is taken to be as it was
_MAX_REDIRECTS = 20


class Referrer(NamedTuple):
    """Names a page or sitemap that links to a URL, or a URL that redirects to it."""

    url: str
    is_redirect: bool  # and no seed, so it counts only while something links to it
    is_nofollow: bool


class ReferrerSearch:
    """Collects the referrers of some URLs, from the entries of every host's `queues_with_links`."""

    def __init__(self, urls: Collection[str], max_each: int) -> None:
        self._wanted, self._max_each = set(urls), max_each
        self._found = defaultdict[str, dict[str, Referrer]](dict)
        self._redirects = defaultdict[str, set[str]](set)  # by target
        self._searched: set[str] = set()

    def passes(self) -> Iterator[None]:
        """Yields for each pass that is needed. A later one finds what links to the redirects of the one before."""
        while self._wanted:
            yield
            self._searched |= self._wanted
            self._wanted = set[str]().union(*self._redirects.values()) - self._searched

    def add(self, tx: Transaction, entries: Iterable[Entry]) -> None:
        for referrer, targets in links_of(tx, entries):
            for url in self._wanted.intersection(targets):
                if referrer.is_redirect:
                    self._redirects[url].add(referrer.url)
                elif len(self._found[url]) < self._max_each:
                    self._found[url][referrer.url] = referrer

    def holders(self, url: str) -> list[Referrer]:
        """Returns the pages and sitemaps that link to the URL, directly or through redirects."""
        holders, routes = dict[str, Referrer](), [url]
        for route in routes:
            holders |= self._found[route]
            routes += self._redirects[route].difference(routes)
        return list(holders.values())


class Routes:
    """Checks the routes by which URLs were found. It unpacks the links of each page once."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._links: dict[str, list[tuple[Referrer, set[str]]]] = {}

    def exists(self, via: str, url: str) -> bool:
        """Tells whether `via` still leads to the URL. One whose links were never stored is trusted."""
        for _ in range(_MAX_REDIRECTS):
            entries = self._tx.get_all(Entry, (entry_key(via, sitemap=True), entry_key(via)))
            if not entries or self._tx.get(Links, links_key(via)) is None:
                return True
            if via not in self._links:
                self._links[via] = [(referrer, set(targets)) for referrer, targets in links_of(self._tx, entries)]
            referrer = next((referrer for referrer, targets in self._links[via] if url in targets), None)
            if referrer is None or not referrer.is_redirect:
                return referrer is not None
            if (earlier := entries[-1].via) is None:
                return False
            via, url = earlier, via
        return False


def queues_with_links(host: Host) -> list[str]:
    """Returns the host's queues that hold entries which were fetched. A page filter's refusals are among them."""
    kinds = ("fetched", "sitemap", "refused") if "filtered" in host.counts else ("fetched", "sitemap")
    return [host_queue(kind, host.name) for kind in kinds]


def links_of(tx: Transaction, entries: Iterable[Entry]) -> Iterator[tuple[Referrer, list[str]]]:
    """Yields the link targets of those entries whose stored links still hold."""
    tried = {entry.url: (entry, last) for entry in entries if (last := entry.latest) and last.tried_at}
    for links in tx.get_all(Links, map(links_key, tried)):
        entry, last = tried[links.url]
        if are_current(links, last):
            yield Referrer(links.url, last.target is not None and not entry.seed, links.is_nofollow), links.targets


def are_current(links: Links, last: Outcome) -> bool:
    """Tells whether a page's stored links still hold after its last outcome."""
    if last.reason in _WITH_LINKS or last.is_sitemap or last.target is not None:
        return True
    return links.version == last.version
