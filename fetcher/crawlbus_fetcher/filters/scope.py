"""Keeps the crawl inside its scope."""

import re

from crawlbus_fetcher.scope import Scope
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import host_of


class InScope:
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
