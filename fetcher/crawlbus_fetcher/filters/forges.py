"""Remembers which hosts are code forges, and the default branch of each of their repositories.

Both are learnt from pages, and kept in the frontier, since a refresh checks a link without reading its page again.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from crawlbus_fetcher.filters.forge_urls import repository_and_branch
from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.parsers.base import Forge
from crawlbus_shared.urls import host_of, path_of

_HOSTS_NOTE = "forges"
_MAX_CACHED_REPOSITORIES = 50_000


class Forges:
    """Tells the filters what is known about forges. Call `prepare` first, to load what some URLs need."""

    def __init__(self) -> None:
        self.hosts: dict[str, Forge] = {}
        self._is_loaded = False
        self._branches: dict[str, str] = {}  # by the host and path of a repository

    def clear_cache(self) -> None:
        """Makes `prepare` read what other fetchers have learnt."""
        self._is_loaded = False

    async def prepare(self, frontier: Frontier, urls: Iterable[str]) -> None:
        if not self._is_loaded:
            self.hosts, self._is_loaded = await frontier.apply(_load_hosts), True
            self._branches.clear()
        if not self.hosts:
            return
        needed = {found[0] for url in urls if (found := self._locate(url))}
        if len(self._branches) > _MAX_CACHED_REPOSITORIES:
            self._branches.clear()
        if missing := needed - self._branches.keys():
            self._branches = await frontier.apply(_load_branches, missing) | self._branches

    async def learn(self, frontier: Frontier, url: str, forge: Forge, links: Sequence[str]) -> None:
        """Notes a page of a forge. A repository's front page lists the files of its default branch."""
        if self.hosts.get(host := host_of(url)) != forge:
            self.hosts = await frontier.apply(_save_host, host, forge)
        page = (host + path_of(url)).rstrip("/").lower()
        branches = Counter(found[1] for link in links if (found := self._locate(link)) and found[0] == page)
        if branches and "?" not in url and (branch := branches.most_common(1)[0][0]) != self._branches.get(page):
            await frontier.apply(notes.save, _branch_note(page), branch)
            self._branches[page] = branch

    def is_on_other_branch(self, url: str, via: str) -> bool:
        """Tells whether a link leaves the default branch. A seed on another branch still leads to its files."""
        if (found := self._locate(url)) is None:
            return False
        return self._branches.get(found[0]) not in (None, found[1]) and (via == url or self._locate(via) != found)

    def _locate(self, url: str) -> tuple[str, str] | None:
        forge = self.hosts.get(host := host_of(url))
        found = repository_and_branch(forge, path_of(url)) if forge else None
        return ((host + found[0]).lower(), found[1]) if found else None


def _branch_note(repository: str) -> str:
    return f"default branch {repository}"


def _load_hosts(tx: Transaction) -> dict[str, Forge]:
    return notes.load(tx, _HOSTS_NOTE, dict[str, Forge]) or {}


def _save_host(tx: Transaction, host: str, forge: Forge) -> dict[str, Forge]:
    notes.save(tx, _HOSTS_NOTE, hosts := _load_hosts(tx) | {host: forge})
    return hosts


def _load_branches(tx: Transaction, repositories: Iterable[str]) -> dict[str, str]:
    return {name: branch for name in repositories if (branch := notes.load(tx, _branch_note(name), str))}
