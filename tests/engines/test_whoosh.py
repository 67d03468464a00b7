"""Checks that Whoosh itself can read the index, and that commits are synced."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

from crawlbus_indexer.engines.protocol import Phrase, Terms, Words
from engines.harness import VOCABULARY, RandomCases, document, matches


@pytest.fixture
def harness(make_harness):
    return make_harness("whoosh")


@pytest.fixture
def merged(harness):
    """Builds a merged segment and fresh ones, all with deletions."""
    cases = RandomCases(3)
    for turn in range(13):
        harness.commit(
            [cases.document(key) for key in range(turn * 40, turn * 40 + 44)], dropped=[turn * 20 + 1] if turn else []
        )
        harness.writer.merge_segments()
    return harness


def test_merges_are_deferred_while_pages_wait(harness):
    from whoosh import index

    def segments():
        return len(index.open_dir(str(harness.folder))._segments())

    counts = []
    for key in range(31):
        harness.commit([document(key, "a")])
        harness.writer.merge_segments(pages_waiting=True)
        counts.append(segments())
    assert max(counts) == 20 and counts[:20] == list(range(1, 21))
    harness.writer.merge_segments()
    assert segments() < 10
    harness.reader.refresh()
    assert len(harness.reader.verify()) == 31


def found_by(searcher, query):
    return sorted(int(hit["url"].rpartition("/")[2]) for hit in searcher.search(query, limit=None))


def test_whoosh_itself_opens_and_searches_the_index(merged):
    import whoosh
    from whoosh import index, qparser

    assert whoosh.versionstring() == "2.7.4"
    opened = index.open_dir(merged.folder)
    parser = qparser.QueryParser("text", opened.schema)
    queries = {f"terms:{word}": Terms((word,)) for word in VOCABULARY}
    queries |= {f"title:{word}": Words("title", (word,)) for word in VOCABULARY}
    queries |= {f'"w1 {word}"': Phrase("text", ("w1", word)) for word in VOCABULARY}
    queries["W1*"] = Words("text", ("w1", "w10", "w11", "w12", "w13"))
    with opened.searcher() as searcher:
        assert 1 < len(searcher.reader().leaf_readers()) < 10
        assert searcher.doc_count() == len(merged.model)
        for typed, match in queries.items():
            expected = sorted(key for key, page in merged.model.items() if matches(page, match))
            assert found_by(searcher, parser.parse(typed)) == expected, typed
        best = searcher.search(parser.parse("w2 OR w9"), limit=5)
        assert best.scored_length() == 5 and best[0].score >= best[4].score > 0


def test_whoosh_itself_reads_frequencies_and_positions(harness):
    from whoosh import index

    harness.commit([document(1, "a"), document(2, "a b " * 300 + "x " * 70_000 + "a", a=7)])
    with index.open_dir(harness.folder).reader() as reader:
        postings = reader.postings("text", "a")
        postings.skip_to(1)
        assert postings.value_as("positions") == [*range(0, 600, 2), 70_600]
        assert postings.weight() == 301 and reader.frequency("text", "a") == 302
        assert reader.postings("terms", "a").weight() == 7


def test_commit_syncs_then_renames_then_deletes(harness, monkeypatch):
    def record(name, describe):
        real = getattr(os, name)

        def call(*arguments):
            events.append((name, describe(arguments[0])))
            return real(*arguments)

        monkeypatch.setattr(os, name, call)

    def inode(path):
        return Path(path).stat().st_ino

    for key in range(9):
        harness.commit([document(key, "a")])
    events = []
    record("fsync", lambda descriptor: os.fstat(descriptor).st_ino)
    record("rename", inode)
    record("remove", Path)
    for step in (lambda: harness.commit([document(9, "a")]), harness.writer.merge_segments):
        before = set(harness.folder.iterdir())
        events.clear()
        step()
        new = [path for path in harness.folder.iterdir() if path not in before]
        (toc,) = (path for path in new if path.suffix == ".toc")
        renamed, folder_sync = events.index(("rename", inode(toc))), ("fsync", inode(harness.folder))
        assert len(new) > 3 and {("fsync", inode(path)) for path in new} <= set(events[: renamed - 1])
        assert events[renamed - 1] == events[renamed + 1] == folder_sync
        assert {name for name, _ in events[renamed + 2 :]} == {"remove"}
        assert before.isdisjoint(path for name, path in events[:renamed] if name == "remove")


def test_merge_reclaims_space_of_dropped_pages(harness):
    def size():
        return sum(path.stat().st_size for path in harness.folder.iterdir())

    cases = RandomCases(4)
    harness.commit([cases.document(key) for key in range(1000)])
    full = size()
    harness.commit(dropped=range(800))
    harness.writer.merge_segments()
    assert size() < full / 2
    assert harness.check(Phrase("text", ("w0", "w1"))) > 10


def test_batch_is_freed_without_the_garbage_collector(harness, cleanup):
    """Checks for reference cycles, since the index worker seldom collects."""

    class Batch(list):
        pass

    gc.disable()
    cleanup.callback(gc.enable)
    for key in range(3):
        batch = Batch([document(key, "a")])
        reference = weakref.ref(batch)
        harness.writer.commit(batch, [])
        del batch
        assert reference() is None


def test_compiling_whoosh_shows_no_warning(tmp_path):
    """Compiles Whoosh without bytecode, showing both the old DeprecationWarnings and 3.12's SyntaxWarnings."""
    script = """
import pathlib, sys
import msgspec, crawlbus_indexer.engines, engines.harness
sys.pycache_prefix = sys.argv[1]
harness = engines.harness.EngineHarness("whoosh", pathlib.Path(sys.argv[1], "index"), "")
for key in range(11):
    harness.commit([engines.harness.document(key, "a b")])
harness.writer.merge_segments()
harness.check()
harness.check_contents()
"""
    command = [sys.executable, "-B", "-W", "always::SyntaxWarning", "-W", "always::DeprecationWarning", "-c", script]
    done = subprocess.run([*command, tmp_path], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
