"""Resolves the configuration tables into the settings that apply to one URL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from crawlbus_fetcher.fields import ExtraField, ExtraFields
from crawlbus_fetcher.hosts import Hosts, HostSettings, RobotsRule
from crawlbus_fetcher.settings import FetcherSettings, Limits, Render
from crawlbus_fetcher.site_list import Site, SiteList
from crawlbus_fetcher.site_tables import SiteTable, SiteTables
from crawlbus_shared.items import SiteLabel
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import Origins

_MAX_CACHED_ORIGINS = 2000


@dataclass(frozen=True)
class SiteSettings:
    """The settings for one URL, with every override applied."""

    label: SiteLabel | None = None  # of its [sites] table
    readers: tuple[str, ...] = ()
    max_depth: int | None = None
    is_own_depth: bool = False  # the [sites] table sets `max_depth`, so deeper pages are removed
    reads_sitemaps: bool = True
    excludes: tuple[tuple[re.Pattern[str], str], ...] = ()  # those of the [sites] table, and where each was set
    disregard: tuple[RobotsRule, ...] = ()
    depth_origin: str = ""  # where `max_depth` was set, for messages
    delay: float | None = None  # None adapts to the response time
    per_host: int = 1
    retries: int = 0
    limits: Limits = field(default_factory=Limits)
    fields: Mapping[str, ExtraField] = field(default_factory=dict)
    content: str | None = None  # a CSS selector
    ignore: str | None = None  # a CSS selector
    render: Render = "auto"
    ocr: bool = False
    access: HostSettings = field(default_factory=HostSettings)  # for credentials, headers, cookies and TLS only

    @property
    def name(self) -> str:
        return self.label.name if self.label else ""

    def exclusion(self, url: str) -> Drop | None:
        """Returns the refusal of a URL that one of the site's own patterns matches."""
        for pattern, origin in self.excludes:
            if pattern.search(url):
                return Drop(f"it matches the exclude pattern '{pattern.pattern}' of the site '{self.name}' ({origin})")
        return None

    def is_too_deep(self, depth: int) -> bool:
        return self.max_depth is not None and depth > self.max_depth

    def explain_depth(self, depth: int) -> str:
        """Says why a URL at this depth is not fetched."""
        limit = f"{self.max_depth} ({self.depth_origin})" if self.depth_origin else self.max_depth
        return f"it is {depth} link{'s' * (depth != 1)} from a seed, and the depth limit is {limit}"


@dataclass
class Sites:
    """Looks up the settings for a URL. A `[sites]` table overrides `[hosts]`, which overrides `[fetcher]`."""

    settings: FetcherSettings = field(default_factory=FetcherSettings)
    hosts: Hosts = field(default_factory=Hosts)
    limits: Limits = field(default_factory=Limits)
    fields: ExtraFields = field(default_factory=ExtraFields)
    origins: Origins = field(default_factory=Origins)
    configured: SiteTables = field(default_factory=SiteTables)

    def __post_init__(self) -> None:
        self._for_origin = lru_cache(_MAX_CACHED_ORIGINS)(self._resolve)
        self.source = re.sub(r":\d+$", "", self.origins.of("sites"))  # the file that lists the sites
        listed = [self._site_of(name, table) for name, table in self.configured.tables.items()]
        self.given = SiteList(listed) if listed or self.source != "default" else None  # an empty [sites] is a list too
        self.current = self.given or SiteList()

    def use(self, site_list: SiteList) -> None:
        """Follows the task's list of sites from now on."""
        self.current = site_list
        self._for_origin.cache_clear()

    def for_url(self, url: str) -> SiteSettings:
        """Returns the settings for a normalised URL."""
        scheme, _, host = url.split("/", 3)[:3]  # a file:/// URL has an empty host
        return self._for_origin(f"{scheme}//{host}", self.current.find(url))

    def per_host(self, host: str) -> int:
        """Returns how many requests may be in flight to a host, which all of its URLs share."""
        return self._for_origin(f"https://{host}", None).per_host

    def _site_of(self, name: str, table: SiteTable) -> Site:
        keys = ["depth", *(f"exclude.{index}" for index in range(len(table.exclude)))]
        origins = {key: self.origins.of(f"sites.{name}.{key}") for key in keys}
        return Site(name, replace(table, url=self.hosts.resolve(table.url)), origins)

    def _resolve(self, origin: str, site: Site | None) -> SiteSettings:
        name = origin.partition("://")[2]
        host, depth = self.hosts.get(name), self.settings.depth
        depths = [depth if other.table.depth is None else other.table.depth for other in self.current.on_host(name)]
        general = SiteSettings(
            max_depth=depth,
            depth_origin=self.origins.of("fetcher.depth"),
            # A host's sitemaps serve all of its sites.
            reads_sitemaps=any(limit != 0 for limit in (depths if site else [*depths, depth])),
            delay=self.settings.delay if host.delay is None else host.delay,
            per_host=host.per_host or self.settings.per_host,
            retries=self.settings.retries,
            limits=self.limits,
            fields=self.fields.tables,
            content=host.content,
            ignore=host.ignore,
            render=host.render or self.settings.render,
            ocr=self.settings.ocr,
            disregard=tuple(sorted(host.disregard)),
            access=self.hosts.at_origin(origin),  # the credentials for port 443 must not go over plain http
        )
        return _override(general, site) if site else general


def _override(general: SiteSettings, site: Site) -> SiteSettings:
    table = site.table
    if table.depth is not None:
        general = replace(general, max_depth=table.depth, depth_origin=site.origins["depth"], is_own_depth=True)
    return replace(
        general,
        label=site.label,
        readers=tuple(table.readers or ()),
        excludes=tuple((re.compile(text), site.origins[f"exclude.{n}"]) for n, text in enumerate(table.exclude)),
        content=general.content if table.content is None else table.content or None,
        ignore=general.ignore if table.ignore is None else table.ignore or None,
        render=table.render or general.render,
        disregard=general.disregard if table.disregard is None else tuple(sorted(table.disregard)),
    )
