"""Writes reports and removals to the catalog."""

import sqlite3
from collections.abc import Iterable

from msgspec.structs import replace

from crawlbus_indexer.catalog import duplicates, removals, sites, versions
from crawlbus_indexer.catalog.catalog import JSON_LIST, Catalog, json_list, mark_dirty
from crawlbus_indexer.catalog.dates import MAX_TIME
from crawlbus_indexer.catalog.models import (
    catalog_url,
    clamp_int64,
    content_of,
    fingerprint,
    key_of,
    pack,
    replace_surrogates,
    stamp_of,
    unpack_content,
)
from crawlbus_indexer.catalog.readers import audience_of
from crawlbus_indexer.catalog.version_names import possible_roots
from crawlbus_shared.items import Failed, Gone, Page, Unchanged, content_digest, explain_unread

Outcome = Page | Gone | Failed | Unchanged
_MAX_TITLE = 300
_UPSERT_PAGE = """
    INSERT INTO pages (
        key, url, body, stamp, digest, canonical, title, language, content_type, characters, images, links,
        site, modified, audience
    )
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
    ON CONFLICT (key) DO UPDATE
    SET (stamp, digest, canonical, title, language, content_type, characters, images, links, site, modified, audience)
        = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
"""


def record(catalog: Catalog, reports: Iterable[Outcome]) -> None:
    """Stores the reports that are newer than what the catalog has, in one durable transaction."""
    with catalog.writing() as db:
        report_writer = _ReportWriter(db)
        for report in reports:
            report_writer.add(report)
        duplicates.deduplicate(db, report_writer.changed, report_writer.old_digests)


def queue_version_review(catalog: Catalog, keys: Iterable[int] | None = None) -> None:
    """Notes a change to these pages, or to all, for `review_versions`."""
    with catalog.writing() as db:
        if keys is None:
            rows = db.execute("SELECT url FROM pages")
        else:
            rows = db.execute(f"SELECT url FROM urls WHERE key IN {JSON_LIST}", json_list(keys))
        versions.note_changes(db, (url for (url,) in rows))


def review_versions(catalog: Catalog) -> int:
    """Decides again which of the queued folders are versions. Returns about how many pages that looked at."""
    total = 0
    while True:
        with catalog.writing() as db:
            changed, work = versions.review(db)
            if changed:
                duplicates.deduplicate(db, changed, set())
        if not work:
            return total
        total += work


def record_languages(catalog: Catalog, detected: Iterable[tuple[str, int, int]]) -> None:
    """Stores detected languages, each given with the key and the stamp of the copy that was read."""
    with catalog.writing() as db:
        db.executemany("UPDATE pages SET language = ?1 WHERE key = ?2 AND stamp = ?3 AND language != ?1", detected)


class _ReportWriter:
    """Applies reports within one transaction, and notes the pages and digests to deduplicate at its end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._removed_prefixes = removals.Prefixes.removed(db)
        self.changed: set[int] = set()
        self.old_digests: set[int] = set()

    def add(self, report: Outcome) -> None:
        url = catalog_url(report.url)
        key = key_of(url)
        row = self._db.execute("SELECT version, checked, reason, target FROM urls WHERE key = ?", (key,)).fetchone()
        version, checked, reason, target = row or (-1, -1, None, None)
        if row is None:
            self._db.execute("INSERT INTO urls (key, url) VALUES (?, ?)", (key, url))
            if self._removed_prefixes.covering(url):
                removals.keep_out(self._db, key)
        if report.version > checked or (report.version == checked and not isinstance(report, Failed)):
            self._record_attempt(key, report)
        # Equal versions are settled by kind and content, so that the order of arrival never matters.
        if isinstance(report, Gone) and report.version >= version:
            self._record_outcome(key, report.version, report.reason, report.detail, report.target)
            if version >= 0 and reason is None:
                self._drop_page(key)
            elif report.target or target:
                self.changed.add(key)  # a canonical link may lead through it
        elif isinstance(report, Page) and (report.version > version or (report.version == version and reason is None)):
            self._record_outcome(key, report.version, None, explain_unread(report), None)
            self._store_page(key, url, report, is_tie=report.version == version)
        elif isinstance(report, Failed) and report.readers and report.version > checked:
            self._restrict(key, sorted(set(map(replace_surrogates, report.readers))))

    def _record_attempt(self, key: int, report: Outcome) -> None:
        failure = replace_surrogates(report.detail) if isinstance(report, Failed) else None
        depth = report.depth and clamp_int64(report.depth)
        via = report.via and replace_surrogates(report.via)
        if depth == 0 and not (isinstance(report, Gone) and report.reason == "not-found"):
            via = None  # a seed needs a referrer only as a broken link
        self._db.execute(
            "UPDATE urls SET checked = ?2, failure = ?3, tried_at = coalesce(?4, tried_at), "
            "via = iif(?5 = 0, ?6, coalesce(?6, via)), depth = coalesce(?5, depth) WHERE key = ?1",
            (key, report.version, failure, report.fetched_at, depth, via),
        )

    def _record_outcome(self, key: int, version: int, reason: str | None, detail: str, target: str | None) -> None:
        reason, target = reason and replace_surrogates(reason), target and catalog_url(target)
        statement = "UPDATE urls SET version = ?, reason = ?, detail = ?, target = ? WHERE key = ?"
        self._db.execute(statement, (version, reason, replace_surrogates(detail), target, key))

    def _drop_page(self, key: int) -> None:
        mark_dirty(self._db, [key], withdrawn=True)
        for body, digest in self._db.execute(
            "DELETE FROM pages WHERE key = ? RETURNING body, digest", (key,)
        ).fetchall():
            self._db.execute("DELETE FROM bodies WHERE id = ?", (body,))
            self.old_digests.add(digest)
            self.changed.add(key)

    def _restrict(self, key: int, readers: list[str]) -> None:
        """Gives a stored page new readers."""
        query = "SELECT body, content, bodies.links, canonical, shown FROM pages JOIN bodies ON id = body"
        audience = audience_of(readers)
        if row := self._db.execute(f"{query} WHERE key = ? AND audience != ?", (key, audience)).fetchone():
            body, old, links, canonical, is_shown = row
            packed = pack(replace(unpack_content(old), readers=readers))
            self._db.execute("UPDATE bodies SET content = ? WHERE id = ?", (packed, body))
            stamp = stamp_of(packed, links, canonical)
            self._db.execute("UPDATE pages SET stamp = ?, audience = ? WHERE key = ?", (stamp, audience, key))
            mark_dirty(self._db, [key] if is_shown else [])
            self.changed.add(key)

    def _store_page(self, key: int, url: str, page: Page, is_tie: bool) -> None:
        content = content_of(page)
        packed, links = pack(content), pack([(link.url, link.text) for link in page.links])
        canonical = key_of(catalog_url(page.canonical)) if page.canonical else None
        stamp = stamp_of(packed, links, canonical)
        images = clamp_int64(page.images)
        modified = page.modified if 0 < (page.modified or 0) <= MAX_TIME else None
        if page.site:
            sites.record_label(self._db, page.site, page.version)
        query = "SELECT stamp, body, digest, shown, audience != '' FROM pages WHERE key = ?"
        old = self._db.execute(query, (key,)).fetchone()
        old_stamp, old_body, old_digest, was_shown, was_restricted = old or (-1, None, 0, False, False)
        if stamp == old_stamp:
            self._db.execute(
                "UPDATE pages SET images = ?1, modified = ?2 WHERE key = ?3 AND (images != ?1 OR modified IS NOT ?2)",
                (images, modified, key),
            )
            return
        # An archive that is read again, or a message that comes twice, may restrict a page but never open it.
        if is_tie and (bool(content.readers), stamp) < (was_restricted, old_stamp):
            return
        body = self._db.execute("REPLACE INTO bodies VALUES (?, ?, ?)", (old_body, packed, links)).lastrowid
        characters = len(page.text.strip())
        # Pages without text, such as framesets and scans, are alike without being copies.
        digest = fingerprint(content_digest(page).encode()) if characters else key
        described = (replace_surrogates(page.title[:_MAX_TITLE]), content.language, content.content_type)
        counts = (characters, images, len(page.links))
        facts = (content.site, modified, audience_of(content.readers))
        self._db.execute(_UPSERT_PAGE, (key, url, body, stamp, digest, canonical, *described, *counts, *facts))
        if was_shown:
            mark_dirty(self._db, [key])
        elif any(possible_roots(url)):  # even a duplicate must reach the indexer, which may find it to be a version
            is_removed = self._db.execute("SELECT 1 FROM removed WHERE key = ?", (key,)).fetchone()
            mark_dirty(self._db, [key], withdrawn=bool(is_removed))
        if old:
            self.old_digests.add(old_digest)
        self.changed.add(key)
