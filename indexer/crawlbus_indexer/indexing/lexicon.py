"""Keeps the link texts and the vocabulary that ranking and spelling need, in SQLite beside the engine.

Like the engine's files it is derived from the catalog, and writing the same pages again changes nothing. Every row
belongs to an audience, so that an asker gets only what comes from pages that they may read.
"""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from crawlbus_indexer.analysis.analyzer import stemming_language
from crawlbus_indexer.catalog.models import key_of, unpack_links
from crawlbus_indexer.catalog.readers import Groups, may_read
from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_indexer.indexing.documents import Prepared
from crawlbus_shared import database
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.serialization import compress, decompress

FILE = "sidecar.sqlite"
_MIGRATIONS = [
    """
    CREATE TABLE pages (
        id INTEGER PRIMARY KEY,
        key INTEGER NOT NULL UNIQUE,
        url TEXT NOT NULL,
        audience TEXT NOT NULL,
        links BLOB NOT NULL,  -- what this page added to link_texts
        words BLOB NOT NULL   -- and to words
    );
    CREATE TABLE link_texts (
        target INTEGER, text TEXT, audience TEXT, pages INTEGER NOT NULL, PRIMARY KEY (target, text, audience)
    ) WITHOUT ROWID;
    CREATE TABLE words (word TEXT, audience TEXT, pages INTEGER NOT NULL, PRIMARY KEY (word, audience)) WITHOUT ROWID;
    CREATE TABLE names (kind TEXT, name TEXT, audience TEXT, PRIMARY KEY (kind, name, audience)) WITHOUT ROWID
    """
]
# An index of format 1 lacks these columns. It is only read, until a writer rebuilds it.
_ADDED_IN_FORMAT_2 = {("pages", "words"), ("words", "pages")}
_ADDED_IN_FORMAT_2 |= {(table, "audience") for table in ("pages", "link_texts", "words", "names")}
_MAX_LINK_TEXT = 100
_MAX_LINK_TEXTS = 20
_OPTIONAL_ENDING = re.compile(r"/(?:index\.\w+)?$")
_JSON_LIST = "(SELECT value FROM json_each(?))"
_SHORTEST_FIRST = "ORDER BY length(word), word LIMIT"
_LAST_CHARACTER = "\U0010ffff"


class Lexicon:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self._path = folder / FILE
        if not create and not self._path.stat().st_size:
            raise CorruptIndexError(f"{FILE} is empty")
        try:
            self._db = database.connect(self._path, _MIGRATIONS)
        except CrawlbusError as error:
            raise (error.__cause__ or error) from None
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA cache_size = -16000")
        self._db.execute("PRAGMA journal_size_limit = 67108864")
        self._readable: tuple[str, ...] | None = None  # audiences; None is all

    def restrict(self, groups: Groups) -> bool:
        """Answers for an asker until the next call. Tells whether there is anything that they may not read."""
        audiences = {"", *(name for (name,) in self._db.execute("SELECT name FROM names WHERE kind = 'audience'"))}
        readable = tuple(audience for audience in audiences if may_read(groups, audience))
        self._readable = readable if len(readable) < len(audiences) else None
        return self._readable is not None

    def _select(self, query: str, rest: str, *parameters: object) -> list[Any]:
        """Runs a query that ends with its conditions on the asker's rows. `rest` groups, orders and limits them."""
        if self._readable is not None:
            query, parameters = f"{query} AND audience IN {_JSON_LIST}", (*parameters, _json(self._readable))
        return self._db.execute(f"{query} {rest}", parameters).fetchall()

    def close(self) -> None:
        self._db.close()

    def update(self, pages: Sequence[Prepared], dropped: Collection[int]) -> None:
        documents = [page.document for page in pages]
        names = {("language", stemmer, page.audience) for page in pages for stemmer in page.stemmers}
        names.update(("written in", page.language.partition("-")[0], page.audience) for page in pages if page.language)
        names.update(("field", name, page.audience) for page in pages for name in page.field_names)
        names.update(("audience", page.audience, "") for page in pages if page.audience)
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            links = defaultdict[str, Counter[tuple[str, str]]](Counter)
            added, removed = (defaultdict[str, Counter[bytes]](Counter) for _ in range(2))
            for key in [*dropped, *(document.key for document in documents)]:
                deleted = db.execute("DELETE FROM pages WHERE key = ? RETURNING url, audience, links, words", (key,))
                for url, audience, old_links, old_words in deleted.fetchall():
                    links[audience].subtract(_stored_link_texts(url, old_links))
                    removed[audience].update(_stored_words(url, old_words))
            for page in pages:
                key, url = page.document.key, page.document.url
                words = set(page.vocabulary.encode().split())
                row = key, url, page.audience, page.links, compress(b" ".join(words))
                db.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?)", row)
                added[page.audience].update(words)
                links[page.audience].update(_link_texts(url, page.links))
            for audience in links:
                _count_links(db, audience, links[audience])
                _count_words(db, audience, added[audience], removed[audience])
            db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", names)

    def names(self, kind: str) -> list[str]:
        """Lists the stemmers ("language"), languages ("written in") or extra fields ("field") that pages have had."""
        return [name for (name,) in self._select("SELECT DISTINCT name FROM names WHERE kind = ?", "", kind)]

    def link_texts(self, url: str) -> list[tuple[str, int]]:
        """Returns the commonest texts of links to a page, each with the number of pages that use it."""
        query = "SELECT text, sum(pages) AS count FROM link_texts WHERE target = ?"
        return self._select(query, f"GROUP BY text ORDER BY count DESC, text LIMIT {_MAX_LINK_TEXTS}", _target_key(url))

    def words_with_prefix(self, prefix: str, min_length: int, max_length: int, limit: int) -> list[str]:
        """Returns the shortest words with this prefix."""
        query = "SELECT DISTINCT word FROM words WHERE word >= ? AND word < ? AND length(word) BETWEEN ? AND ?"
        bounds = (prefix, prefix + _LAST_CHARACTER, min_length, max_length)
        return [word for (word,) in self._select(query, f"{_SHORTEST_FIRST} {limit:d}", *bounds)]

    def completions(self, prefix: str, limit: int) -> list[tuple[str, int]]:
        """Returns the commonest words with this prefix, each with its number of pages. Format 1 has no such numbers."""
        query = "SELECT word, sum(pages) AS count FROM words WHERE word >= ? AND word < ?"
        order = f"GROUP BY word ORDER BY count DESC, length(word), word LIMIT {limit:d}"
        return self._select(query, order, prefix, prefix + _LAST_CHARACTER)

    def words_containing(self, piece: str, limit: int) -> list[str]:
        """Returns the shortest words that contain this text. It reads the whole vocabulary."""
        query = "SELECT DISTINCT word FROM words WHERE instr(word, ?)"
        return [word for (word,) in self._select(query, f"{_SHORTEST_FIRST} {limit:d}", piece)]

    def known(self, words: Collection[str]) -> list[str]:
        query = f"SELECT DISTINCT word FROM words WHERE word IN {_JSON_LIST}"
        return [word for (word,) in self._select(query, "", _json(words))]

    def verify(self) -> set[int]:
        """Checks the file, and returns the keys of its pages."""
        if (result := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise CorruptIndexError(f"{FILE}: {result}")
        with closing(database.connect(None, _MIGRATIONS)) as empty:
            if _columns(empty) - _columns(self._db) not in (set(), _ADDED_IN_FORMAT_2):
                raise CorruptIndexError(f"{FILE} lacks a table or a column")
        # SQLite's own check does not look inside values.
        for query in ("SELECT text FROM link_texts", "SELECT word FROM words", "SELECT kind || name FROM names"):
            if not all(isinstance(text, str) for (text,) in self._db.execute(query)):
                raise CorruptIndexError(f"{FILE} holds a value of the wrong type")
        if any(stemming_language(name) != name for name in self.names("language")):
            raise CorruptIndexError(f"{FILE} names an unknown language")
        return {key for key, _ in self._db.execute("SELECT key, url FROM pages")}


def check_lexicon(folder: Path) -> None:
    """Raises CorruptIndexError if the lexicon cannot be opened or is damaged."""
    try:
        with closing(Lexicon(folder)) as lexicon:
            lexicon.verify()
    except (sqlite3.OperationalError, UnicodeDecodeError) as error:
        raise CorruptIndexError(f"{FILE}: {error}") from error


def _json(texts: Collection[str]) -> str:
    return msgspec.json.encode(list(texts)).decode()


def _columns(db: sqlite3.Connection) -> set[tuple[str, str]]:
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return set(db.execute(query))


def _stored_link_texts(url: str, packed: bytes) -> set[tuple[str, str]]:
    """Reads the lexicon's own copy of a page's links, whose damage is not the catalog's."""
    try:
        return _link_texts(url, packed)
    except CrawlbusError as error:
        raise CorruptIndexError(f"{FILE}: the links of {url} cannot be unpacked") from error


def _stored_words(url: str, packed: bytes) -> list[bytes]:
    try:
        return decompress(packed).split()
    except zstandard.ZstdError as error:
        raise CorruptIndexError(f"{FILE}: the words of {url} cannot be unpacked") from error


def _count_words(db: sqlite3.Connection, audience: str, added: Counter[bytes], removed: Counter[bytes]) -> None:
    """Updates the number of pages that hold each word, and deletes the words that are left with none."""
    added.subtract(removed)
    rows = [(word.decode(errors="replace"), audience, change) for word, change in sorted(added.items()) if change]
    db.executemany("INSERT INTO words VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET pages = pages + ?3", rows)
    lowered = (row[:2] for row in rows if row[2] < 0)
    db.executemany("DELETE FROM words WHERE word = ? AND audience = ? AND pages <= 0", lowered)


def _target_key(url: str) -> int:
    """Returns the key of a link's target. It ignores the scheme and an index file's name, which often redirect."""
    return key_of(_OPTIONAL_ENDING.sub("", url.partition("://")[2]))


def _link_texts(url: str, packed: bytes) -> set[tuple[str, str]]:
    return {link for link in unpack_links(packed) if 0 < len(link[1]) <= _MAX_LINK_TEXT and link[0] != url}


def _count_links(db: sqlite3.Connection, audience: str, links: Counter[tuple[str, str]]) -> None:
    keys = {url: _target_key(url) for url in {url for url, _ in links}}
    rows = sorted((keys[url], text, audience, change) for (url, text), change in links.items() if change)
    db.executemany("INSERT INTO link_texts VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE SET pages = pages + ?4", rows)
    lowered = (row[:3] for row in rows if row[3] < 0)
    db.executemany("DELETE FROM link_texts WHERE target = ? AND text = ? AND audience = ? AND pages = 0", lowered)
