"""Decides which URLs belong to the crawl, and implements the `scope` filter."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import accumulate

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.enqueue import directory_of, known_scope
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.out_of_scope import SCOPE_NOTE
from crawlbus_fetcher.hosts import hostname_of
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import host_of, normalize, path_of

SCOPE_KEYS = ("include", "exclude", "allow_host")
_MAX_REMEMBERED = 50_000


class Scope:
    """Tells whether a URL lies under a seed's directory, or is let in by `include` or `allow_host`.

    The seeds' directories are kept in the frontier, since there may be millions. Call `prepare` to load the ones that
    are needed.
    """

    def __init__(self, settings: FetcherSettings, frontier: Frontier, sites: Sites) -> None:
        self.frontier, self._hosts, self.sites = frontier, sites.hosts, sites
        self._flags = {key: getattr(settings, key) for key in (*SCOPE_KEYS, "ocr")}
        self._includes = [re.compile(pattern) for pattern in settings.include]
        allowed = [_host_pattern(name) for name in settings.allow_host]
        self._allowed_names = {name for name in allowed if "*" not in name}
        self._allowed_patterns = [name for name in allowed if "*" in name]
        keys = SCOPE_KEYS if settings.include or settings.allow_host else ()
        self.rules = sorted(f"{key} {value}" for key in keys for value in self._flags[key])
        self._known: set[str] = set()  # hosts with seeds, and directories in scope

    async def remember_flags(self) -> None:
        """Stores the flags without which a later run that says nothing of its scope would lose pages."""
        await self.frontier.apply(notes.save, SCOPE_NOTE, self._flags)

    async def prepare(self, urls: Iterable[str]) -> None:
        """Loads what the other methods need for these URLs. It is valid until the caller's next `await`."""
        relied_on, hosts, prefixes = set[str](), set[str](), set[str]()
        for url in urls:
            host, directories = host_of(url), directories_above(url)
            if found := self._known.intersection(directories):
                relied_on |= found | {host}
            else:
                hosts.add(host)
                prefixes.update(directories)
        if hosts:
            relied_on |= await self.frontier.apply(known_scope, hosts, prefixes)
        if len(self._known) > _MAX_REMEMBERED:
            self._known.clear()
        self._known |= relied_on

    def assume(self, known: Iterable[str]) -> None:
        """Counts these hosts as seeded and these directories as in scope, without storing that."""
        self._known.update(known)

    def add_seed(self, url: str) -> None:
        """Counts a seed's directory as in scope, ahead of the transaction that stores it."""
        self._known |= {host_of(url), directory_of(url)}

    def clear_cache(self) -> None:
        """Drops the cached directories, since a seed that redirects takes its scope along."""
        self._known.clear()

    def covers(self, url: str) -> bool:
        host = host_of(url)
        return (
            not self._known.isdisjoint(directories_above(url))
            or (self.has_seeds(host) and any(pattern.search(url) for pattern in self._includes))
            or self.allows_host(host)
        )

    async def sitemap_retirement(self, url: str) -> str | None:
        """Says why a sitemap is no longer read, if it served only a site that is retired."""
        if not self.sites.current.retired:
            return None
        await self.prepare([url])
        has_seeds = self.has_seeds(host_of(url))
        retired = self.sites.current.find_retired(url, anywhere_on_host=not has_seeds)
        if retired is None or self.covers(url):
            return None
        is_of_whole_host = path_of(retired.seeds[-1]).count("/") == 1 or retired.is_sitemap
        return None if has_seeds and is_of_whole_host else retired.retirement

    def has_seeds(self, host: str) -> bool:
        return host in self._known

    @property
    def has_allowed_hosts(self) -> bool:
        return bool(self._allowed_names or self._allowed_patterns)

    def allows_host(self, host: str) -> bool:
        return host in self._allowed_names or any(
            fnmatchcase(host, pattern) or fnmatchcase(hostname_of(host), pattern) for pattern in self._allowed_patterns
        )

    def is_named(self, host: str) -> bool:
        """Tells whether the user named this very host, which allows it a private address."""
        return self.has_seeds(host) or host in self._allowed_names or self._hosts.is_named(host)


class ScopeFilter:
    """Passes URLs under a seed's directory, or let in by `include` or `allow_host`, unless `exclude` matches."""

    def __init__(self, scope: Scope, fetcher: FetcherSettings, origins: Origins) -> None:
        self._scope = scope
        self._excludes = [re.compile(pattern) for pattern in fetcher.exclude]
        self._origins = origins

    def __call__(self, link: Link) -> Link | Drop:
        for index, pattern in enumerate(self._excludes):
            if pattern.search(link.url):
                return Drop(_explain_exclusion(pattern.pattern, index, self._origins))
        sites = self._scope.sites
        if sites.current.sites and (excluded := sites.for_url(link.url).exclusion(link.url)):
            return excluded
        if link.via is None or self._scope.covers(link.url):
            return link
        has_seeds = self._scope.has_seeds(host := host_of(link.url))
        if retired := sites.current.find_retired(link.url, anywhere_on_host=not has_seeds):
            return Drop(retired.retirement, "scope")
        if has_seeds:
            return Drop("it is outside every seed's directory; --include would bring it in", "scope")
        return Drop(f"no seed is on {host}; --allow-host would bring it in", "scope")


def exclusion_reason(url: str, settings: FetcherSettings, origins: Origins) -> str | None:
    """Explains which `exclude` pattern matches the URL, if any does."""
    for index, pattern in enumerate(settings.exclude):
        if re.search(pattern, url):
            return _explain_exclusion(pattern, index, origins)
    return None


def _explain_exclusion(pattern: str, index: int, origins: Origins) -> str:
    return f"it matches the exclude pattern '{pattern}' ({origins.of(f'fetcher.exclude.{index}')})"


def same_site(url: str, target: str) -> bool:
    """Tells whether a redirect only changes the path, adds or drops "www.", or moves to https."""
    source_host, target_host = host_of(url).removeprefix("www."), host_of(target).removeprefix("www.")
    to_https = url.startswith("http:") and target.startswith("https:")
    return source_host == target_host or (to_https and hostname_of(source_host) == hostname_of(target_host))


@lru_cache(1024)  # each link is asked about several times in a row
def directories_above(url: str) -> tuple[str, ...]:
    return tuple(accumulate(f"{segment}/" for segment in (host_of(url) + path_of(url)).split("/")[:-1]))


def _host_pattern(name: str) -> str:
    """Normalises an `allow_host` value, which may be a whole URL, in capitals or in Unicode."""
    name = name.strip()
    url = normalize(name if "://" in name else f"https://{name}")
    return host_of(url) if url else name.lower()
