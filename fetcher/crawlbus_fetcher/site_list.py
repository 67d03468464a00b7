"""Holds a task's list of sites, and finds the site that a URL belongs to."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct, structs

from crawlbus_fetcher.site_tables import SiteTable
from crawlbus_shared.items import SiteLabel
from crawlbus_shared.urls import host_of, path_of


class Site(Struct, eq=False):
    """Describes one site, as the frontier remembers it."""

    name: str
    table: SiteTable
    origins: dict[str, str] = {}  # where `depth` and each `exclude.N` were set, for messages
    redirects: list[str] = []  # the URLs that its seed has ever moved to, the latest last
    is_sitemap: bool = False  # its seed lists pages, which may lie anywhere on the host
    retirement: str = ""  # why its pages are removed, once it has left the list

    @property
    def seeds(self) -> list[str]:
        return [self.table.url, *self.redirects]

    @property
    def hosts(self) -> set[str]:
        return set(map(host_of, self.seeds))

    @property
    def label(self) -> SiteLabel:
        return SiteLabel(self.name, self.table.title or "", self.table.boost)


class SiteList(Struct, dict=True):
    """Lists the sites of a task, and those that were taken out. It is replaced, never changed."""

    sites: list[Site] = []
    retired: list[Site] = []
    version: int = 0  # equals `CrawlState.sites_version` while this is the frontier's list

    @property
    def tables(self) -> dict[str, SiteTable]:
        return {site.name: site.table for site in self.sites}

    @property
    def labels(self) -> list[SiteLabel]:
        return [site.label for site in self.sites]

    def retired_since(self, old: "SiteList") -> list[Site]:
        urls = {site.table.url for site in old.sites}
        return [site for site in self.retired if site.table.url in urls]

    def find(self, url: str) -> Site | None:
        """Returns the site with the longest url that matches."""
        return self._current.find(url) if self.sites else None

    def find_retired(self, url: str, anywhere_on_host: bool = False) -> Site | None:
        """Returns the retired site that a URL belonged to, unless it belongs to a current one."""
        if not self.retired or self.find(url):
            return None
        found = self._retired.find(url)
        return found or next(self._retired.on_host(host_of(url)), None) if anywhere_on_host else found

    def on_host(self, host: str) -> Iterator[Site]:
        return self._current.on_host(host)

    def replaced_by(self, given: "SiteList", source: str) -> "SiteList":
        """Returns the list in which the sites that are not `given` are retired. `source` names the configuration."""
        known = {site.table.url: site for site in (*self.retired, *self.sites)}
        sites = [_keep_moves(site, known.get(site.table.url)) for site in given.sites]
        urls, names = {site.table.url for site in sites}, given.tables
        retired = [site for site in self.retired if site.table.url not in urls]
        for site in self.sites:
            if site.table.url not in urls:
                change = "has another url in" if site.name in names else "is no longer in"
                retired.append(structs.replace(site, retirement=f"its site '{site.name}' {change} {source}"))
        return SiteList(sites, retired)

    @cached_property
    def _current(self) -> "_Prefixes":
        return _Prefixes(self.sites)

    @cached_property
    def _retired(self) -> "_Prefixes":
        return _Prefixes(self.retired[::-1])


def _keep_moves(site: Site, known: Site | None) -> Site:
    return structs.replace(site, redirects=known.redirects, is_sitemap=known.is_sitemap) if known else site


class _Prefixes:
    """Matches URLs against sites. Like the scope, it does not tell http from https.

    Many servers give one page for /hr, /hr/ and /HR/, so these match too, or a page would escape its site's `readers`.
    """

    def __init__(self, sites: list[Site]) -> None:
        self._exact: dict[str, Site] = {}
        self._by_host: dict[str, list[tuple[str, Site]]] = defaultdict(list)
        # Of equal prefixes the first wins: a configured url, then where one moved to, then the directory around it.
        seeds = [(site.table.url, site) for site in sites] + [(url, site) for site in sites for url in site.redirects]
        for url, site in seeds:
            self._exact.setdefault(url.partition("://")[2], site)
            if "?" not in url:
                self._add(url, path_of(url).removesuffix("/"), site)
        for site in sites:
            url = site.seeds[-1]
            self._add(url, "" if site.is_sitemap else path_of(url).rpartition("/")[0], site)

    def _add(self, url: str, directory: str, site: Site) -> None:
        self._by_host[host_of(url)].append((f"{host_of(url)}{directory}/", site))

    def find(self, url: str) -> Site | None:
        address = url.partition("://")[2]
        if site := self._exact.get(address):
            return site
        path = address.partition("?")[0] + "/"
        folded = path.lower()
        candidates = self._by_host.get(address.partition("/")[0], ())
        matches = [(prefix, site) for prefix, site in candidates if folded.startswith(prefix.lower())]
        return max(matches, key=lambda match: (len(match[0]), path.startswith(match[0])))[1] if matches else None

    def on_host(self, host: str) -> Iterator[Site]:
        return (site for _, site in self._by_host.get(host, ()))
