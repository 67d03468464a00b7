"""Which URLs belong to the crawl."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from crawlbus_fetcher.frontier.enqueue import known_scope
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import host_of, normalize, path_of

_MOST_REMEMBERED = 50_000


class Scope:
    """The seeds' directories live in the frontier, since there may be millions: `prepare` fetches the ones needed."""

    def __init__(self, settings: FetcherSettings, frontier: Frontier, hosts: Hosts) -> None:
        self._frontier, self._hosts = frontier, hosts
        self._includes = [re.compile(pattern) for pattern in settings.include]
        allowed = [_host_pattern(name) for name in settings.allow_host]
        self._allowed_names = {name for name in allowed if "*" not in name}
        self._allowed_patterns = [name for name in allowed if "*" in name]
        self._known: set[str] = set()  # hosts with seeds, and directories in scope

    async def prepare(self, urls: Iterable[str]) -> None:
        """What the other methods say of these URLs is true until the caller's next `await`."""
        relied_on, hosts, prefixes = set(), set(), set()
        for url in urls:
            host, candidates = host_of(url), list(_directories(url))
            if found := self._known.intersection(candidates):
                relied_on |= found | {host}
            else:
                hosts.add(host)
                prefixes.update(candidates)
        if hosts:
            relied_on |= await self._frontier.apply(known_scope, hosts, prefixes)
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        self._known |= relied_on

    def forget(self) -> None:
        """For when a seed may have moved, and taken its scope along."""
        self._known.clear()

    def covers(self, url: str) -> bool:
        host = host_of(url)
        return (
            not self._known.isdisjoint(_directories(url))
            or (self.has_seeds(host) and any(pattern.search(url) for pattern in self._includes))
            or self.allows_all_of(host)
        )

    def has_seeds(self, host: str) -> bool:
        return host in self._known

    @property
    def is_widened(self) -> bool:
        return bool(self._allowed_names or self._allowed_patterns)

    def allows_all_of(self, host: str) -> bool:
        return host in self._allowed_names or any(
            fnmatchcase(host, pattern) or fnmatchcase(hostname_of(host), pattern) for pattern in self._allowed_patterns
        )

    def is_named(self, host: str) -> bool:
        """Whether the user named this very host, and so lets it have a private address."""
        return self.has_seeds(host) or host in self._allowed_names or self._hosts.is_named(host)


def hostname_of(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def same_site(url: str, target: str) -> bool:
    """Whether a redirect only changes the path, adds or drops "www.", or moves to https."""
    source_host, target_host = host_of(url).removeprefix("www."), host_of(target).removeprefix("www.")
    to_https = url.startswith("http:") and target.startswith("https:")
    return source_host == target_host or (to_https and hostname_of(source_host) == hostname_of(target_host))


def _directories(url: str) -> Iterator[str]:
    prefix = host_of(url)
    for segment in path_of(url).split("/")[:-1]:
        prefix += segment + "/"
        yield prefix


def _host_pattern(name: str) -> str:
    """People also write a whole URL, capitals or a Unicode name."""
    name = name.strip()
    url = normalize(name if "://" in name else f"https://{name}")
    return host_of(url) if url else name.lower()


class ScopeFilter:
    """Passes URLs under a seed's directory, or let in by `include` or `allow_host`, unless `exclude` matches."""

    def __init__(self, scope: Scope, fetcher: FetcherSettings, origins: Origins) -> None:
        self._scope = scope
        self._excludes = [re.compile(pattern) for pattern in fetcher.exclude]
        self._origins = origins

    def __call__(self, link: Link) -> Link | Drop:
        for place, pattern in enumerate(self._excludes):
            if pattern.search(link.url):
                origin = self._origins.of(f"fetcher.exclude.{place}")
                return Drop(f"it matches the exclude pattern '{pattern.pattern}' ({origin})")
        if link.via is None or self._scope.covers(link.url):
            return link
        if self._scope.has_seeds(host := host_of(link.url)):
            return Drop("it is outside every seed's directory; --include would bring it in", "scope")
        return Drop(f"no seed is on {host}; --allow-host would bring it in", "scope")


def exclusion_reason(url: str, settings: FetcherSettings, origins: Origins) -> str | None:
    """The sentence that refuses the URL, if a pattern matches."""
    for place, pattern in enumerate(settings.exclude):
        if re.search(pattern, url):
            return f"it matches the exclude pattern '{pattern}' ({origins.of(f'fetcher.exclude.{place}')})"
    return None
