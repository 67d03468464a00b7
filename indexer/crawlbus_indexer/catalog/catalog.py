"""Opens the catalog, and reads from it what indexing and searching need."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from crawlbus_indexer.analysis.listings import is_directory_listing
from crawlbus_indexer.catalog.models import Content, catalog_url, damaged_catalog, key_of, stamp_of, unpack_content
from crawlbus_indexer.catalog.schema import MIGRATIONS
from crawlbus_shared import database
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.files import sync_path
from crawlbus_shared.workspace import Workspace

_FILE = "catalog.sqlite"
# One engine commit. Larger ones are quicker, but take more memory and keep pages waiting.
BATCH_PAGES = 1000
BATCH_CHARACTERS = 6_000_000
_MIN_LIST_LINKS, _MAX_LIST_CHARACTERS_PER_LINK = 500, 300
JSON_LIST = "(SELECT value FROM json_each(?1))"


class StoredPage(NamedTuple):
    key: int
    url: str
    stamp: int
    content: bytes
    links: bytes


class Changes(NamedTuple):
    """Holds one batch of pages to add to the index, and of keys to drop from it."""

    pages: list[StoredPage]
    dropped: list[int]
    last_turn: int = 0


class Backlog(NamedTuple):
    """Measures the changes that the index has yet to apply."""

    pages: int
    characters: int

    @property
    def batches(self) -> float:
        return max(self.pages / BATCH_PAGES, self.characters / BATCH_CHARACTERS)


def has_catalog(workspace: Workspace) -> bool:
    workspace.check_format()
    return (workspace.folder / _FILE).exists()


def no_index(workspace: Workspace) -> CrawlbusError:
    return CrawlbusError(
        f"Task '{workspace.task}' has no index in {workspace.data}. "
        f"Run {advise('crawl URL', workspace)} first, or choose another with --data or --task."
    )


class Catalog:
    """Wraps one connection to the catalog, for one thread at a time."""

    def __init__(self, workspace: Workspace, *, create: bool = False) -> None:
        is_new = not has_catalog(workspace)
        if is_new and not create:
            raise no_index(workspace)
        self._path = workspace.folder / _FILE
        self._connection = database.connect(self._path, MIGRATIONS)
        self._connection.execute("PRAGMA synchronous = FULL")
        self._connection.execute("PRAGMA journal_size_limit = 67108864")
        # Keys are hashes, so a batch touches pages all over a large catalog.
        self._connection.execute("PRAGMA cache_size = -16000")
        self._connection.execute("PRAGMA wal_autocheckpoint = 8000")
        if is_new:
            sync_path(workspace.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with database.transaction(self._connection, self._path):
            yield self._connection

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with database.transaction(self._connection, self._path, write=False):
            yield self._connection

    def _rows(self, query: str, parameters: Sequence[int | str] = ()) -> list[Any]:
        with self.reading() as db:
            return db.execute(query, parameters).fetchall()

    def identity(self) -> str:
        """Returns the random name that this catalog was given when it was made."""
        return str(self._rows("SELECT identity FROM about")[0][0])

    def has_reports(self, reports: Iterable[tuple[str, int]]) -> bool:
        """Tells whether it has a page or gone report of at least these versions for these URLs."""
        query = "SELECT 1 FROM urls WHERE key = ? AND version >= ?"
        with self.reading() as db:
            return all(db.execute(query, (key_of(catalog_url(url)), version)).fetchone() for url, version in reports)

    def documents(self) -> int:
        """Counts the pages that a search can find now."""
        with self.reading() as db:
            (indexed,) = db.execute("SELECT count(*) FROM pages WHERE indexed").fetchone()
            (removed,) = db.execute(
                "SELECT count(*) FROM removed CROSS JOIN pages USING (key) WHERE indexed"
            ).fetchone()
        return int(indexed - removed)

    def duplicates(self) -> int:
        """Counts the pages that are left out as duplicates."""
        return int(self._rows("SELECT count(*) FROM pages WHERE NOT shown AND key NOT IN removed")[0][0])

    def backlog(self) -> Backlog:
        return Backlog(*self._rows("SELECT count(*), coalesce(sum(characters), 0) FROM dirty")[0])

    def withdrawn(self) -> frozenset[int]:
        """Returns the pages that are gone or removed, and that the index may still hold."""
        return frozenset(key for (key,) in self._rows("SELECT key FROM dirty WHERE withdrawn"))

    def urls(self, keys: Iterable[int]) -> dict[int, str]:
        return dict(self._rows(f"SELECT key, url FROM urls WHERE key IN {JSON_LIST}", json_list(keys)))

    def is_shown(self, key: int) -> bool:
        """Tells whether a page belongs in the index: it is neither gone, removed nor a duplicate."""
        return bool(self._rows("SELECT 1 FROM pages WHERE key = ? AND shown", (key,)))

    def page(self, key: int) -> tuple[str, Content] | None:
        query = "SELECT url, content, language FROM pages JOIN bodies ON id = body WHERE key = ?"
        for url, packed, language in self._rows(query, (key,)):
            content = unpack_content(packed)
            content.detected_language = "" if content.language else language
            return url, content
        return None

    def link_lists(self, keys: Sequence[int]) -> set[int]:
        """Returns those of the pages that are little more than a long list of links, or that list a directory."""
        marks = ",".join("?" * len(keys))
        query = f"SELECT key, title, links > max(?, characters / ?) FROM pages WHERE key IN ({marks})"
        rows = self._rows(query, (_MIN_LIST_LINKS, _MAX_LIST_CHARACTERS_PER_LINK, *keys))
        return {key for key, title, is_long in rows if is_long or is_directory_listing(title)}

    def next_changes(self) -> Changes:
        """Returns the oldest batch of changes that the index has yet to apply."""
        with self.reading() as db:
            query = "SELECT characters, key, turn FROM dirty ORDER BY turn LIMIT ?"
            turns = _one_batch(db.execute(query, (BATCH_PAGES,)).fetchall())
            pages = {key: _shown_page(db, key) for _, key, _ in turns}
        dropped = [key for key, page in pages.items() if page is None]
        return Changes(list(filter(None, pages.values())), dropped, turns[-1][2] if turns else 0)

    def mark_applied(self, changes: Changes) -> None:
        """Records that the index has applied these changes."""
        with self.writing() as db:
            flags = [*((1, page.key) for page in changes.pages), *((0, key) for key in changes.dropped)]
            db.executemany("UPDATE pages SET indexed = ? WHERE key = ?", flags)
            db.execute("DELETE FROM dirty WHERE turn <= ?", (changes.last_turn,))

    def reset_indexed_flags(self) -> None:
        """Corrects the record of which pages are indexed, before a rebuild makes it true."""
        with self.writing() as db:
            db.execute(
                "UPDATE pages SET indexed = 0 WHERE indexed AND NOT shown AND key NOT IN (SELECT key FROM dirty)"
            )

    def dirty_keys(self) -> set[int]:
        """Returns the pages whose latest change the index has yet to apply."""
        return {key for (key,) in self._rows("SELECT key FROM dirty")}

    def shown_stamps(self) -> dict[int, int]:
        """Returns the stamp of each page that belongs in the index, by key."""
        return dict(self._rows("SELECT key, stamp FROM pages NOT INDEXED WHERE shown"))

    def last_turn(self) -> int:
        """Returns the position of the newest change that waits for the index, or 0."""
        return int(self._rows("SELECT coalesce(max(turn), 0) FROM dirty")[0][0])

    def has_pending_additions(self, last_turn: int) -> bool:
        """Tells whether a change up to this position, other than a removal, still waits for the index."""
        return bool(self._rows("SELECT 1 FROM dirty WHERE turn <= ? AND NOT withdrawn LIMIT 1", (last_turn,)))

    def verify(self) -> None:
        """Checks the file and the checksum of every page, and raises an error if one is wrong."""
        with self.reading() as db:
            if (result := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise damaged_catalog(" ".join(result.split()))
            query = "SELECT url, stamp, content, bodies.links, canonical FROM pages JOIN bodies ON id = body"
            for url, stamp, *stored in db.execute(query):
                if stamp != stamp_of(*stored):
                    raise damaged_catalog(f"the copy of {url} has the wrong checksum")

    def all_shown(self) -> Iterator[Changes]:
        """Yields every page that belongs in the index, in batches, except those that the worker gave up on.

        A page that changes meanwhile is marked dirty, and is applied later.
        """
        query = """
            SELECT characters, key FROM pages
            WHERE key > ? AND shown AND (indexed OR key IN (SELECT key FROM dirty)) ORDER BY key LIMIT ?
        """
        after = -1
        while True:
            with self.reading() as db:
                rows = _one_batch(db.execute(query, (after, BATCH_PAGES)).fetchall())
                pages = [page for _, key in rows if (page := _shown_page(db, key))]
            if not pages:
                return
            after = pages[-1].key
            yield Changes(pages, [])


def json_list(numbers: Iterable[int]) -> tuple[str]:
    """Makes the parameter of JSON_LIST, with which one statement serves a whole batch."""
    return (str(list(numbers)),)


def mark_dirty(db: sqlite3.Connection, keys: Iterable[int], *, withdrawn: bool = False) -> None:
    """Queues these pages for the index."""
    rows = f"SELECT key, characters * shown, ?2 FROM pages WHERE key IN {JSON_LIST}"
    db.execute(f"REPLACE INTO dirty (key, characters, withdrawn) {rows}", (*json_list(keys), withdrawn))


def _one_batch(rows: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Cuts rows, whose first column counts characters, to the size of a batch."""
    characters = 0
    for count, row in enumerate(rows, 1):
        characters += row[0]
        if characters >= BATCH_CHARACTERS:
            return rows[:count]
    return rows


def _shown_page(db: sqlite3.Connection, key: int) -> StoredPage | None:
    query = "SELECT key, url, stamp, content, bodies.links FROM pages JOIN bodies ON id = body WHERE key = ? AND shown"
    row = db.execute(query, (key,)).fetchone()
    return StoredPage(*row) if row else None
