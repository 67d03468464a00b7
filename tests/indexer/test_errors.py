"""Checks that damage is reported as damage, and that a bug is not."""

import asyncio
import os
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from crawlbus import Batch, Outlink, open_index
from crawlbus_indexer import maintenance
from crawlbus_indexer.engines.whoosh import toc
from crawlbus_indexer.indexing.errors import DamagedIndexError
from crawlbus_indexer.indexing.generations import current_generation
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_indexer.storage import IndexStorage
from crawlbus_shared.progress import Progress
from indexer.shelf import page, url_of

PAGES = [page(name, f"red fox {name}", links=[Outlink(url_of("a"), "den")]) for name in "abc"]
CLASSES = {
    "whoosh": ("whoosh.reader.WhooshReader", "whoosh.writer.WhooshWriter"),
    "tantivy": ("tantivy.TantivyReader", "tantivy.TantivyWriter"),
}
BROKEN_COMMIT = """
from crawlbus_indexer.engines.whoosh.writer import WhooshWriter
WhooshWriter.commit = lambda self: None
"""
BUGS = [TypeError, AttributeError, KeyError, ValueError, sqlite3.OperationalError]


def raiser(kind):
    def fail(*_, **__):
        raise kind("a bug")

    return fail


@pytest.mark.parametrize("bug", BUGS)
def test_bug_in_engine_is_raised_and_causes_no_rebuild(shelf, monkeypatch, bug):
    generation = current_generation(shelf.add(*PAGES).workspace)
    reader, writer = (f"crawlbus_indexer.engines.{name}" for name in CLASSES[shelf.engine])
    for method, job in [
        (f"{reader}.rank", lambda: shelf.find("fox")),
        (f"{reader}.audit", lambda: maintenance.verify(shelf.workspace, True, Progress())),
        (f"{reader}.__init__", shelf.add),
        (f"{writer}.commit", lambda: shelf.add(page("d", "owl"))),
    ]:
        with monkeypatch.context() as patch, pytest.raises(bug, match="a bug"):
            patch.setattr(method, raiser(bug))
            job()
    assert current_generation(shelf.workspace) == generation


def test_missing_library_method_is_raised(shelf, monkeypatch):
    generation = current_generation(shelf.add(*PAGES).workspace)
    monkeypatch.delattr({"whoosh": "whoosh.index.TOC.read", "tantivy": "tantivy.Index.open"}[shelf.engine])
    for job in (shelf.add, lambda: shelf.find("fox")):
        with pytest.raises(AttributeError):
            job()
    assert current_generation(shelf.workspace) == generation


def test_bug_in_worker_shows_its_traceback_once(shelves, monkeypatch, caplog, tmp_path):
    shelf = shelves().add(*PAGES)
    generation = current_generation(shelf.workspace)
    (tmp_path / "sitecustomize.py").write_text(BROKEN_COMMIT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    async def index_a_page():
        storage = IndexStorage(shelf.workspace, IndexerSettings(), Progress())
        await storage.open()
        try:
            await storage.store(Batch([page("d", "owl")]))
        finally:
            await storage.close()

    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*updater\.py.*TypeError"):
        asyncio.run(index_a_page())
    assert not caplog.records  # of a rebuild or a restart
    assert current_generation(shelf.workspace) == generation


def test_random_damage_to_any_file_never_looks_like_a_bug(shelf):
    folder = current_generation(shelf.add(*PAGES).workspace).folder(shelf.workspace)
    rng, noticed = random.Random(1), 0
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size):
        original = path.read_bytes()
        for _ in range(8):
            data = bytearray(original)
            data[rng.choice([place for place, byte in enumerate(data) if byte] or [0])] ^= 0xFF
            path.write_bytes(data)
            with suppress(DamagedIndexError), open_index(shelf.workspace.data) as index:
                index.search('"red fox" OR den')
            noticed += bool(maintenance.verify(shelf.workspace, False, Progress()))
        path.write_bytes(original)
    assert noticed > 40


@pytest.mark.parametrize(
    "statement", ["DROP TABLE names", "ALTER TABLE link_texts RENAME text TO test", "UPDATE names SET name = 'xx'"]
)
def test_altered_lexicon_is_damage(shelves, statement):
    shelf = shelves().add(*PAGES)
    path = current_generation(shelf.workspace).folder(shelf.workspace) / "sidecar.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)
    with pytest.raises(DamagedIndexError):
        shelf.find("fox")


def test_whoosh_table_of_contents_without_checksum_is_read(shelves, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toc, "_trailer", lambda data: b"")
        shelf = shelves().add(*PAGES)
    assert shelf.find("fox") == ["a", "b", "c"]
    (path,) = shelf.workspace.folder.glob("index-*/engine/*.toc")
    path.write_bytes(path.read_bytes().replace(b"checksums", b"checksumz"))
    with pytest.raises(DamagedIndexError):
        shelf.find("fox")
