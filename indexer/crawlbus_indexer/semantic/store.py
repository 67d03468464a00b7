"""Keeps a task's vectors in SQLite, together with the model that made them.

With the model in the same file, a search needs no network and no cache, and never compares vectors of two models.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import JSON_LIST, json_list
from crawlbus_indexer.semantic.model import ModelFiles
from crawlbus_indexer.semantic.texts import PassageText
from crawlbus_shared import database
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

FILE = "vectors.sqlite"
_MIGRATIONS = [
    """
    CREATE TABLE model (
        id INTEGER NOT NULL,  -- random
        name TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        tokenizer BLOB NOT NULL,
        onnx BLOB NOT NULL
    );
    -- One for each distinct text, so a passage that stays, moves or is in several versions is embedded once.
    CREATE TABLE vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        digest INTEGER NOT NULL UNIQUE,
        checksum INTEGER NOT NULL,
        vector BLOB NOT NULL
    );
    -- The pages that are wholly embedded, with the catalog's stamp of the copy that was read.
    CREATE TABLE pages (key INTEGER PRIMARY KEY, stamp INTEGER NOT NULL);
    CREATE TABLE passages (key INTEGER, start INTEGER, vector INTEGER NOT NULL, PRIMARY KEY (key, start)) WITHOUT ROWID;
    CREATE INDEX passages_by_vector ON passages (vector)
    """
]
_CHUNK_ROWS = 10_000


class DamagedVectorsError(CrawlbusError):
    """Tells the user that the vectors cannot be read, and how to make them again."""

    def __init__(self, cause: str) -> None:
        self.problem = f"The task's {FILE} is damaged ({cause})."
        super().__init__(f"{self.problem} Run {advise('verify --repair')}; searching by words still works.")


class StoredModel(NamedTuple):
    id: int  # changes whenever the vectors start afresh
    name: str
    checksum: int


class PassageRow(NamedTuple):
    vector: int
    key: int
    stamp: int
    start: int


def has_vectors(workspace: Workspace) -> bool:
    return (workspace.folder / FILE).exists()


def delete_vectors(workspace: Workspace) -> None:
    for suffix in ("-wal", "-shm", ""):
        (workspace.folder / f"{FILE}{suffix}").unlink(missing_ok=True)


def checksum_of(files: ModelFiles) -> int:
    return zlib.crc32(files.onnx, zlib.crc32(files.tokenizer))


@contextmanager
def _translate_damage() -> Iterator[None]:
    try:
        yield
    except CrawlbusError as error:
        if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedVectorsError(str(error.__cause__)) from error
        raise


class VectorStore:
    """Wraps one connection to the vectors, for one thread at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.folder / FILE
        with _translate_damage():
            self._db = database.connect(self._path, _MIGRATIONS)
        self._db.execute("PRAGMA synchronous = NORMAL")  # what a power cut takes back is simply embedded again
        self._db.execute("PRAGMA journal_size_limit = 16777216")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        with _translate_damage(), database.transaction(self._db, self._path, write=write):
            yield self._db

    def model(self) -> StoredModel | None:
        with self._transaction() as db:
            row = db.execute("SELECT id, name, checksum FROM model").fetchone()
        return StoredModel(*row) if row else None

    def model_files(self) -> ModelFiles:
        with self._transaction() as db:
            checksum, *row = db.execute("SELECT checksum, name, tokenizer, onnx FROM model").fetchone()
        if checksum_of(files := ModelFiles(*row)) != checksum:
            raise DamagedVectorsError("its model has the wrong checksum")
        return files

    def set_model(self, files: ModelFiles) -> None:
        """Stores a model, and drops the vectors unless the same one made them, under whatever name."""
        checksum = checksum_of(files)
        with self._transaction(write=True) as db:
            if not db.execute("UPDATE model SET name = ? WHERE checksum = ?", (files.name, checksum)).rowcount:
                for table in ("model", "vectors", "pages", "passages"):
                    db.execute(f"DELETE FROM {table}")
                row = (files.name, checksum, files.tokenizer, files.onnx)
                db.execute("INSERT INTO model VALUES (random(), ?, ?, ?, ?)", row)

    def stamps(self) -> dict[int, int]:
        """Returns the stamp of each embedded page, by key."""
        with self._transaction() as db:
            return dict(db.execute("SELECT key, stamp FROM pages").fetchall())

    def known_digests(self, digests: Iterable[int]) -> set[int]:
        with self._transaction() as db:
            rows = db.execute(f"SELECT digest FROM vectors WHERE digest IN {JSON_LIST}", json_list(digests))
            return {digest for (digest,) in rows}

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        """Stores vectors by the digest of their text."""
        rows = [(digest, zlib.crc32(vector), vector) for digest, vector in vectors.items()]
        with self._transaction(write=True) as db:
            db.executemany("INSERT INTO vectors VALUES (NULL, ?, ?, ?)", rows)

    def set_page(self, key: int, stamp: int, passages: Sequence[PassageText]) -> None:
        """Makes a page searchable by the vectors of its passages, which must be stored already."""
        rows = [(key, passage.start, passage.digest) for passage in passages]
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM passages WHERE key = ?", (key,))
            db.executemany("INSERT INTO passages SELECT ?, ?, id FROM vectors WHERE digest = ?", rows)
            db.execute("REPLACE INTO pages VALUES (?, ?)", (key, stamp))

    def drop_pages(self, keys: Collection[int]) -> None:
        with self._transaction(write=True) as db:
            for table in ("pages", "passages"):
                db.execute(f"DELETE FROM {table} WHERE key IN {JSON_LIST}", json_list(keys))

    def drop_unused_vectors(self) -> None:
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM vectors WHERE id NOT IN (SELECT vector FROM passages)")

    def count_vectors(self) -> int:
        with self._transaction() as db:
            return int(db.execute("SELECT count(*) FROM vectors").fetchone()[0])

    def vectors_after(self, last_id: int) -> list[tuple[int, bytes]]:
        """Returns the next chunk of vectors with their ids, which only ever grow."""
        with self._transaction() as db:
            query = "SELECT id, vector FROM vectors WHERE id > ? ORDER BY id LIMIT ?"
            return db.execute(query, (last_id, _CHUNK_ROWS)).fetchall()

    def passages_with(self, vector_ids: Iterable[int]) -> list[PassageRow]:
        query = f"SELECT vector, key, stamp, start FROM passages JOIN pages USING (key) WHERE vector IN {JSON_LIST}"
        with self._transaction() as db:
            return [PassageRow(*row) for row in db.execute(query, json_list(vector_ids))]

    def check_file(self) -> None:
        """Raises DamagedVectorsError if the file or its model is damaged."""
        with self._transaction() as db:
            if (result := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise DamagedVectorsError(" ".join(result.split()))
        if self.model():
            self.model_files()

    def damaged_vectors(self) -> set[int]:
        """Returns the ids of the vectors that have the wrong checksum."""
        with self._transaction() as db:
            rows = db.execute("SELECT id, checksum, CAST(vector AS BLOB) FROM vectors")
            return {number for number, checksum, vector in rows if zlib.crc32(vector) != checksum}

    def drop_vectors(self, vector_ids: Iterable[int]) -> None:
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM vectors WHERE id IN {JSON_LIST}", json_list(vector_ids))

    def page_vectors(self, key: int) -> list[tuple[int, int, int]]:
        """Returns the start, the digest and the vector's id of each passage of a page that has a vector."""
        query = "SELECT start, digest, id FROM passages JOIN vectors ON id = passages.vector WHERE key = ? ORDER BY 1"
        with self._transaction() as db:
            return db.execute(query, (key,)).fetchall()
