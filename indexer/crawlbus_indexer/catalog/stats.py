"""Reports on the catalog: totals for the status and the front end, and what happened to one URL."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.catalog.left_out import left_out_keys
from crawlbus_indexer.catalog.models import catalog_url, key_of, site_of
from crawlbus_indexer.catalog.readers import Groups, may_read
from crawlbus_indexer.catalog.removals import Prefixes, explain_removal
from crawlbus_indexer.catalog.sites import read_labels
from crawlbus_shared.advice import advise
from crawlbus_shared.passwords import mask_page_text
from crawlbus_shared.workspace import Workspace

_MAX_BROKEN_LINKS = 1000
_SEARCHABLE = "pages NOT INDEXED WHERE indexed AND shown"  # nearly all rows, so an index only slows the scan


class Facets(NamedTuple):
    """Counts the searchable pages, in all and for each value that a search can be narrowed to."""

    documents: int
    sites: Counter[str]
    languages: Counter[str]
    types: Counter[str]
    site_titles: dict[str, str]  # of the named sites. The other keys of `sites` are hosts


class Failures(NamedTuple):
    """Counts the URLs whose last attempt failed for one cause."""

    cause: str
    urls: int
    latest: str


@dataclass(frozen=True)
class Explanation:
    """Says whether a URL is in the index, and why."""

    indexed: bool
    reason: str
    detail: str
    via: str | None = None
    tried_at: float | None = None  # Unix time
    version: int = 0  # of the newest report


class PageCounts(NamedTuple):
    """Counts the searchable pages of every audience, so that one reading serves all askers."""

    pages: Counter[tuple[str, str, str, str]]  # by audience, site, language and type
    site_titles: dict[str, str]

    def facets_for(self, groups: Groups) -> Facets:
        sites, languages, types = Counter[str](), Counter[str](), Counter[str]()
        for (audience, site, language, kind), count in self.pages.items():
            if may_read(groups, audience):
                sites[site] += count
                languages[language] += count
                types[kind] += count
        titles = {name: title for name, title in self.site_titles.items() if name in sites}
        return Facets(sites.total(), sites, languages, types, titles)


def count_pages(workspace: Workspace) -> PageCounts:
    pages, titles = Counter[tuple[str, str, str, str]](), {}
    if has_catalog(workspace):
        with Catalog(workspace) as catalog, catalog.reading() as db:
            titles = {name: mask_page_text(label.title) or name for name, label in read_labels(db).items()}
            for url, audience, site, language, kind in db.execute(
                f"SELECT url, audience, site, language, content_type FROM {_SEARCHABLE}"
            ):
                pages[audience, site or site_of(url), language.partition("-")[0], kind] += 1
    return PageCounts(pages, titles)


def recent_fetches(workspace: Workspace, now: float, seconds: float) -> list[tuple[float, int]] | None:
    """Counts the URLs last tried in each of the `seconds` before the latest try. Returns None with no catalog."""
    if not has_catalog(workspace):
        return None
    query = """
        SELECT CAST(tried_at AS INTEGER) AS second, count(*) FROM urls
        WHERE tried_at BETWEEN (SELECT max(tried_at) FROM urls WHERE tried_at <= ?1) - ?2 AND ?1 GROUP BY second
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return db.execute(query, (now, seconds)).fetchall()


def top_failures(workspace: Workspace, limit: int) -> list[Failures]:
    """Returns the commonest causes of failure."""
    if not has_catalog(workspace):
        return []
    query = """
        SELECT failure, count(*) AS urls, url, max(checked) FROM urls WHERE failure NOT NULL
        GROUP BY failure ORDER BY urls DESC, failure LIMIT ?
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return [Failures(mask_page_text(cause), urls, url) for cause, urls, url, _ in db.execute(query, (limit,))]


def catalog_status(workspace: Workspace) -> dict[str, Any] | None:
    """Counts pages by host and by the reason that they are left out. Returns None with no catalog."""
    if not has_catalog(workspace):
        return None
    with Catalog(workspace) as catalog:
        documents, backlog, duplicates = catalog.documents(), catalog.backlog(), catalog.duplicates()
        with catalog.reading() as db:
            reasons = _count_reasons(db) + Counter({"duplicate": duplicates, "too-large": len(left_out_keys(db))})
            hosts = Counter(site_of(url) for (url,) in db.execute(f"SELECT url FROM {_SEARCHABLE}"))
            broken = db.execute(
                "SELECT url, via, detail FROM urls WHERE reason = 'not-found' ORDER BY url LIMIT ?",
                (_MAX_BROKEN_LINKS,),
            ).fetchall()
    return {
        "documents": documents,
        "unindexed": backlog.pages,
        "reasons": dict(reasons.most_common()),
        "hosts": dict(hosts.most_common()),
        "broken_links": [
            {"url": url, "via": via and mask_page_text(via), "detail": mask_page_text(detail)}
            for url, via, detail in broken
        ],
    }


def _count_reasons(db: sqlite3.Connection) -> Counter[str]:
    """Counts why URLs are not in the index, except for duplicates."""
    query = """
        SELECT CASE WHEN key IN removed THEN 'removed' WHEN version < 0 AND failure NOT NULL THEN 'failed' ELSE reason
            END AS verdict, count(*)
        FROM urls WHERE verdict NOT NULL GROUP BY verdict
    """
    return Counter(dict(db.execute(query).fetchall()))


def explain_url(workspace: Workspace, url: str) -> Explanation | None:
    """Explains why a URL is or is not in the index. Returns None for a URL that was never reported."""
    if not has_catalog(workspace):
        return None
    key = key_of(catalog_url(url))
    with Catalog(workspace) as catalog, catalog.reading() as db:
        query = "SELECT reason, detail, target, failure, via, tried_at, checked FROM urls WHERE key = ?"
        row = db.execute(query, (key,)).fetchone()
        reason, detail, target, failure, via, tried_at, version = row or (None, "", None, None, None, None, 0)
        if removal := explain_removal(db, workspace, catalog_url(url), Prefixes.removed(db)):
            reason, detail = "removed", removal
        elif result := _explain_page(db, key, workspace):
            unread = detail  # all that a stored page's row holds there
            reason, detail = result
            if failure is not None and reason == "indexed":
                detail = f"the last try failed ({failure or 'no answer'}), so the earlier copy is kept"
            detail = "; ".join(filter(None, (detail, unread)))
        elif failure is not None:
            reason, detail = "failed", failure
        elif reason is None:
            return None
        elif target and not detail:
            detail = f"leads to {target}"
    return Explanation(reason == "indexed", reason, detail, via and mask_page_text(via), tried_at, version)


def copies_of(workspace: Workspace, url: str) -> list[str]:
    """Returns the URLs that are left out of the index as duplicates of this page."""
    query = """
        SELECT url FROM pages WHERE NOT shown AND key NOT IN removed AND (
            defers_to = ?1 OR contends AND digest = (SELECT digest FROM pages WHERE key = ?1 AND shown)
        ) ORDER BY url
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return [copy for (copy,) in db.execute(query, (key_of(catalog_url(url)),))]


def _explain_page(db: sqlite3.Connection, key: int, workspace: Workspace) -> tuple[str, str] | None:
    page = db.execute("SELECT shown, indexed, defers_to FROM pages WHERE key = ?", (key,)).fetchone()
    if page is None:
        return None
    shown, indexed, defers_to = page
    if shown:
        if indexed:
            return "indexed", ""
        if db.execute("SELECT 1 FROM dirty WHERE key = ?", (key,)).fetchone():
            return "queued", "stored, and waiting for the indexer to make it searchable"
        cause = "the index worker ran out of memory or was killed on it each time"
        return "too-large", f"{cause}; with more memory, {advise('reindex', workspace)} brings it in"
    query = "SELECT url FROM pages WHERE shown AND digest = (SELECT digest FROM pages WHERE key = ?)"
    (original,) = db.execute(query, (key if defers_to is None else defers_to,)).fetchone()
    relation = "has the same content as" if defers_to is None else "its canonical link leads to"
    return "duplicate", f"{relation} {original}"
