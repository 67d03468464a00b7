"""Gives a search the index's named sites: for `site:NAME`, for boosts, and to show with each hit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from crawlbus_indexer.analysis.fields import site_term
from crawlbus_indexer.catalog import sites
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import site_of
from crawlbus_indexer.engines.protocol import AllOf, Match, Terms
from crawlbus_indexer.search.results import Hit, HitSite
from crawlbus_indexer.search.snippets import plain
from crawlbus_indexer.search.titles import repeated_name, without_name
from crawlbus_shared.items import SiteLabel

_SCORE_PER_DOUBLING = 3.0  # about what a title and a heading with the query's words earn together


class SiteDirectory:
    """Holds what the catalog knows about sites. The configured `boosts` override the stored ones."""

    def __init__(self, catalog: Catalog, boosts: Mapping[str, float]) -> None:
        self._catalog, self._boosts = catalog, boosts
        self._data_version = -1
        self._labels: dict[str, SiteLabel] = {}
        self._repeated: dict[tuple[str, str, str], str] = {}  # by a site's name or else its host, and audience
        self.terms: frozenset[str] = frozenset()  # of the named sites

    def refresh(self) -> None:
        with self._catalog.reading() as db:
            (version,) = db.execute("PRAGMA data_version").fetchone()
            if version != self._data_version:
                self._data_version, self._labels, self._repeated = version, sites.read_labels(db), {}
                self.terms = frozenset(map(site_term, self._labels))

    def boost_factors(self) -> Iterator[tuple[Match, float]]:
        """Yields what each boost adds to a score. A boost below 1 raises all other pages, as no score is negative."""
        for name, label in self._labels.items():
            factor, pages = math.log2(self._boosts.get(name, label.boost)), Terms((site_term(name),))
            if factor:
                yield AllOf((pages,)) if factor > 0 else AllOf((), (pages,)), abs(factor) * _SCORE_PER_DOUBLING

    def describe(self, hit: Hit, key: int) -> Hit:
        """Adds a page's date and site to its hit, and its title without the name that all of the site's repeat."""
        name, modified, audience = sites.page_facts(self._catalog, key)
        group = (name, "" if name else site_of(hit.url), audience)
        if group not in self._repeated:
            titles = sites.sample_titles(self._catalog, name, hit.url, audience)
            self._repeated[group] = repeated_name([plain(title) for title in titles])
        repeated, label = self._repeated[group], self._labels.get(name)
        title = plain(label.title if label else "") or repeated or plain(name)
        site = HitSite(plain(name) or group[1], title) if title else None
        return replace(hit, modified=modified, site=site, short_title=without_name(hit.title, repeated))
