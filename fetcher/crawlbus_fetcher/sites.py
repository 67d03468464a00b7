"""Resolves the configuration tables into the settings that apply to one URL."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from crawlbus_fetcher.fields import ExtraField, ExtraFields
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_shared.settings import Origins

_MAX_CACHED_ORIGINS = 2000


@dataclass(frozen=True)
class SiteSettings:
    """The settings for one URL, with every override applied."""

    max_depth: int | None = None
    depth_origin: str = ""  # where `max_depth` was set, for messages
    delay: float | None = None  # None adapts to the response time
    per_host: int = 1
    retries: int = 0
    limits: Limits = field(default_factory=Limits)
    fields: Mapping[str, ExtraField] = field(default_factory=dict)
    content: str | None = None  # a CSS selector
    ignore: str | None = None  # a CSS selector
    access: HostSettings = field(default_factory=HostSettings)  # for credentials, headers, cookies and TLS only

    @property
    def reads_sitemaps(self) -> bool:
        return self.max_depth != 0

    def is_too_deep(self, depth: int) -> bool:
        return self.max_depth is not None and depth > self.max_depth

    def explain_depth(self, depth: int) -> str:
        """Says why a URL at this depth is not fetched."""
        limit = f"{self.max_depth} ({self.depth_origin})" if self.depth_origin else self.max_depth
        return f"it is {depth} link{'s' * (depth != 1)} from a seed, and the depth limit is {limit}"


@dataclass
class Sites:
    """Looks up the settings for a URL. A `[hosts]` table overrides `[fetcher]`."""

    settings: FetcherSettings = field(default_factory=FetcherSettings)
    hosts: Hosts = field(default_factory=Hosts)
    limits: Limits = field(default_factory=Limits)
    fields: ExtraFields = field(default_factory=ExtraFields)
    origins: Origins = field(default_factory=Origins)

    def __post_init__(self) -> None:
        self._for_origin = lru_cache(_MAX_CACHED_ORIGINS)(self._resolve)

    def for_url(self, url: str) -> SiteSettings:
        """Returns the settings for a normalised URL."""
        scheme, _, host = url.split("/", 3)[:3]  # a file:/// URL has an empty host
        return self._for_origin(f"{scheme}//{host}")

    def per_host(self, host: str) -> int:
        """Returns how many requests may be in flight to a host, which all of its URLs share."""
        return self._for_origin(f"https://{host}").per_host

    def _resolve(self, origin: str) -> SiteSettings:
        host = self.hosts.get(origin.partition("://")[2])
        return SiteSettings(
            max_depth=self.settings.depth,
            depth_origin=self.origins.of("fetcher.depth"),
            delay=self.settings.delay if host.delay is None else host.delay,
            per_host=host.per_host or self.settings.per_host,
            retries=self.settings.retries,
            limits=self.limits,
            fields=self.fields.tables,
            content=host.content,
            ignore=host.ignore,
            access=self.hosts.at_origin(origin),  # the credentials for port 443 must not go over plain http
        )
