"""Folds the versions of a page into one hit, for one query."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from crawlbus_indexer.catalog import versions
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.version_names import recency
from crawlbus_indexer.catalog.versions import Version
from crawlbus_indexer.engines.protocol import AllOf, Keys, Match, Reader
from crawlbus_indexer.search.results import HitVersion

# Where not all words must match, an older version wins only if the newer lack a word that carries the query.
_MIN_RELATIVE_COVERAGE = 0.75
MAX_LISTED = 20_000  # the most matches that a search goes through one by one
_MAX_KEYS = 50_000  # in one query; OpenSearch takes 65,536


def keep_matching(reader: Reader, keys: Iterable[int], match: Match) -> set[int]:
    """Returns those of the pages that match. It lets what is stored outside the engine obey the engine's filters."""
    wanted, found = list(set(keys)), set[int]()
    for first in range(0, len(wanted), _MAX_KEYS):
        some = frozenset(wanted[first : first + _MAX_KEYS])
        found.update(key for _, key in reader.rank(AllOf((match, Keys(some))), [], len(some)).best)
    return found


class Collapser:
    """Chooses one version to stand for each page. The first choice holds, so that all retrievers agree."""

    def __init__(self, catalog: Catalog, *, all_versions: bool) -> None:
        self._catalog = catalog
        with catalog.reading() as db:
            self.is_active = not all_versions and versions.exist(db)
        self._chosen: dict[tuple[str, str], int] = {}  # by root and path

    def choose(self, keys: Iterable[int], coverage: Mapping[int, int] | None = None) -> dict[int, int]:
        """Maps each matching page to the version that stands for it. `coverage` says how much of the query each has."""
        chosen = {key: key for key in keys}
        pages: dict[tuple[str, str], list[Version]] = defaultdict(list)
        for version in self._versions_of(chosen):
            pages[version.root, version.path].append(version)
        for page, found in pages.items():
            if page not in self._chosen:
                self._chosen[page] = _newest(found, coverage or {})
            chosen.update((version.key, self._chosen[page]) for version in found)
        return chosen

    def count_pages(self, keys: set[int]) -> int:
        """Counts pages so that the versions of one count once."""
        found = self._versions_of(keys)
        return len(keys) - len(found) + len({(version.root, version.path) for version in found})

    def other_versions(self, keys: Iterable[int], reader: Reader, visible: Match) -> dict[int, list[HitVersion]]:
        """Lists, for each hit, its other versions that the asker may see, newest first."""
        hits = self._versions_of(keys)
        with self._catalog.reading() as db:
            others = {hit.key: versions.others(db, hit) for hit in hits}
        allowed = keep_matching(reader, (key for rows in others.values() for key, _, _ in rows), visible)
        listed = {}
        for hit, rows in others.items():
            urls = {name: url for key, name, url in rows if key in allowed}
            listed[hit] = [HitVersion(name, urls[name]) for name in sorted(urls, key=recency, reverse=True)]
        return listed

    def _versions_of(self, keys: Iterable[int]) -> list[Version]:
        if not self.is_active:
            return []
        with self._catalog.reading() as db:
            return list(versions.versions_of(db, keys).values())


def _newest(found: list[Version], coverage: Mapping[int, int]) -> int:
    needed = _MIN_RELATIVE_COVERAGE * max(coverage.get(version.key, 0) for version in found)
    enough = [version for version in found if coverage.get(version.key, 0) >= needed]
    return max(enough, key=lambda version: (recency(version.name), version.key)).key
