"""Stores the titles and boosts of named sites, and reads which site a page belongs to."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.catalog.models import replace_surrogates, site_of
from crawlbus_shared.items import MAX_BOOST, MIN_BOOST, SiteLabel
from crawlbus_shared.workspace import Workspace

_MAX_TITLE = 200
_SAMPLE_SIZE = 40
_HAS_TITLE = "title != '' AND content_type = 'text/html' AND shown AND audience = ?"


class PageFacts(NamedTuple):
    site: str  # the name of its [sites] table, or ""
    modified: int | None
    audience: str


def record_label(db: sqlite3.Connection, label: SiteLabel, version: int | None) -> None:
    """Stores a site's title and boost. Those of a page, which has a `version`, give way to a newer page's."""
    title = " ".join(replace_surrogates(label.title[:_MAX_TITLE]).split())
    boost = label.boost if MIN_BOOST <= label.boost <= MAX_BOOST else 1
    db.execute(
        "INSERT INTO sites VALUES (?1, ?2, ?3, coalesce(?4, 0)) ON CONFLICT (name) "
        "DO UPDATE SET title = ?2, boost = ?3, version = coalesce(?4, version) WHERE ?4 IS NULL OR version < ?4",
        (replace_surrogates(label.name), title, boost, version),
    )


def record_labels(catalog: Catalog, labels: Iterable[SiteLabel]) -> None:
    """Stores the titles and boosts that came with an end marker."""
    with catalog.writing() as db:
        for label in labels:
            record_label(db, label, None)


def count_site_pages(workspace: Workspace) -> dict[SiteLabel, int]:
    """Counts the searchable pages of each named site that has any."""
    if not has_catalog(workspace):
        return {}
    query = """
        SELECT name, sites.title, boost, count(*) FROM sites CROSS JOIN pages ON site = name
        WHERE site != '' AND indexed AND shown GROUP BY name
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return {SiteLabel(name, title, boost): pages for name, title, boost, pages in db.execute(query)}


def read_labels(db: sqlite3.Connection) -> dict[str, SiteLabel]:
    """Returns the named sites that have pages."""
    query = "SELECT name, title, boost FROM sites WHERE EXISTS (SELECT 1 FROM pages WHERE site = name AND site != '')"
    return {row[0]: SiteLabel(*row) for row in db.execute(query)}


def page_facts(catalog: Catalog, key: int) -> PageFacts:
    with catalog.reading() as db:
        row = db.execute("SELECT site, modified, audience FROM pages WHERE key = ?", (key,)).fetchone()
    return PageFacts(*row or ("", None, ""))


def sample_titles(catalog: Catalog, site: str, url: str, audience: str) -> list[str]:
    """Returns some titles of a named site or, with no name, of the URL's host, among the pages of one audience."""
    with catalog.reading() as db:
        if site:  # keys are hashes, so the first rows are a fair sample
            query = f"SELECT title FROM pages WHERE site = ? AND site != '' AND {_HAS_TITLE} LIMIT ?"
            return [title for (title,) in db.execute(query, (site, audience, _SAMPLE_SIZE))]
        origin = f"{url.partition('://')[0]}://{site_of(url)}"
        query = f"SELECT key, title FROM pages WHERE url >= ? AND url < ? AND site = '' AND {_HAS_TITLE} ORDER BY url"
        bounds = (f"{origin}/", f"{origin}0", audience, _SAMPLE_SIZE // 2)
        ends = [row for order in ("ASC", "DESC") for row in db.execute(f"{query} {order} LIMIT ?", bounds)]
        return list(dict(ends).values())
