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
from indexer.corpus import page, url_of
from support.damage import overwrite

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
def test_bug_in_engine_is_raised_and_causes_no_rebuild(corpus, monkeypatch, bug):
    generation = current_generation(corpus.add(*PAGES).workspace)
    reader, writer = (f"crawlbus_indexer.engines.{name}" for name in CLASSES[corpus.engine])
    for method, job in [
        (f"{reader}.rank", lambda: corpus.find("fox")),
        (f"{reader}.verify", lambda: maintenance.verify(corpus.workspace, True, Progress())),
        (f"{reader}.__init__", corpus.add),
        (f"{writer}.commit", lambda: corpus.add(page("d", "owl"))),
    ]:
        with monkeypatch.context() as patch, pytest.raises(bug, match="a bug"):
            patch.setattr(method, raiser(bug))
            job()
    assert current_generation(corpus.workspace) == generation


def test_missing_library_method_is_raised(corpus, monkeypatch):
    generation = current_generation(corpus.add(*PAGES).workspace)
    monkeypatch.delattr({"whoosh": "whoosh.index.TOC.read", "tantivy": "tantivy.Index.open"}[corpus.engine])
    for job in (corpus.add, lambda: corpus.find("fox")):
        with pytest.raises(AttributeError):
            job()
    assert current_generation(corpus.workspace) == generation


def test_bug_in_worker_shows_its_traceback_once(make_corpus, monkeypatch, caplog, tmp_path):
    corpus = make_corpus().add(*PAGES)
    generation = current_generation(corpus.workspace)
    (tmp_path / "sitecustomize.py").write_text(BROKEN_COMMIT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    async def index_a_page():
        storage = IndexStorage(corpus.workspace, IndexerSettings(), Progress())
        await storage.open()
        try:
            await storage.store(Batch([page("d", "owl")]))
        finally:
            await storage.close()

    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*updater\.py.*TypeError"):
        asyncio.run(index_a_page())
    assert not caplog.records  # of a rebuild or a restart
    assert current_generation(corpus.workspace) == generation


def test_random_damage_to_any_file_never_looks_like_a_bug(corpus):
    folder = current_generation(corpus.add(*PAGES).workspace).folder(corpus.workspace)
    rng, noticed = random.Random(1), 0
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size):
        original = path.read_bytes()
        for _ in range(8):
            data = bytearray(original)
            data[rng.choice([place for place, byte in enumerate(data) if byte] or [0])] ^= 0xFF
            overwrite(path, data)
            with suppress(DamagedIndexError), open_index(corpus.workspace.data) as index:
                index.search('"red fox" OR den')
            noticed += bool(maintenance.verify(corpus.workspace, False, Progress()))
        overwrite(path, original)
    assert noticed > 40


@pytest.mark.parametrize(
    "statement", ["DROP TABLE names", "ALTER TABLE link_texts RENAME text TO test", "UPDATE names SET name = 'xx'"]
)
def test_altered_lexicon_is_damage(make_corpus, statement):
    corpus = make_corpus().add(*PAGES)
    path = current_generation(corpus.workspace).folder(corpus.workspace) / "sidecar.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)
    with pytest.raises(DamagedIndexError):
        corpus.find("fox")


def test_whoosh_table_of_contents_without_checksum_is_read(make_corpus, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toc, "_trailer", lambda data: b"")
        corpus = make_corpus().add(*PAGES)
    assert corpus.find("fox") == ["a", "b", "c"]
    (path,) = corpus.workspace.folder.glob("index-*/engine/*.toc")
    path.write_bytes(path.read_bytes().replace(b"checksums", b"checksumz"))
    with pytest.raises(DamagedIndexError):
        corpus.find("fox")
