"""What the front end shows of the catalog as a whole."""

from collections import Counter
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.catalog.content import site_of
from crawlbus_shared.workspace import Workspace


class Facets(NamedTuple):
    """How many searchable pages there are, in all and for each value that a search can be narrowed to."""

    documents: int
    sites: Counter[str]
    languages: Counter[str]
    types: Counter[str]


class Failures(NamedTuple):
    """The URLs whose last attempt failed for one cause."""

    cause: str
    urls: int
    latest: str


def read_facets(workspace: Workspace) -> Facets:
    sites, languages, types = Counter[str](), Counter[str](), Counter[str]()
    if has_catalog(workspace):
        with Catalog(workspace) as catalog, catalog.reading() as db:
            for url, language, kind in db.execute(
                "SELECT url, language, content_type FROM pages WHERE indexed AND shown"
            ):
                sites[site_of(url)] += 1
                languages[language.partition("-")[0]] += 1
                types[kind] += 1
    return Facets(sites.total(), sites, languages, types)


def recent_fetches(workspace: Workspace, now: float, seconds: float) -> list[tuple[float, int]] | None:
    """How many URLs were last tried in each second, for so long before the latest of them. None with no catalog."""
    if not has_catalog(workspace):
        return None
    query = """
        SELECT CAST(tried_at AS INTEGER) AS second, count(*) FROM urls
        WHERE tried_at BETWEEN (SELECT max(tried_at) FROM urls WHERE tried_at <= ?1) - ?2 AND ?1 GROUP BY second
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return db.execute(query, (now, seconds)).fetchall()


def commonest_failures(workspace: Workspace, limit: int) -> list[Failures]:
    if not has_catalog(workspace):
        return []
    query = """
        SELECT failure, count(*) AS urls, url, max(checked) FROM urls WHERE failure NOT NULL
        GROUP BY failure ORDER BY urls DESC, failure LIMIT ?
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return [Failures(cause, urls, url) for cause, urls, url, _ in db.execute(query, (limit,))]
