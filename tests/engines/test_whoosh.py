"""The index stays Whoosh's own, and is synced although Whoosh never syncs."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

from crawlbus_indexer.engines.protocol import Phrase, Terms, Words
from engines.rig import VOCABULARY, Dice, document, matches


@pytest.fixture
def rig(rigs):
    return rigs("whoosh")


@pytest.fixture
def merged(rig):
    """A merged segment and fresh ones, all with deletions."""
    dice = Dice(3)
    for turn in range(13):
        rig.commit(
            [dice.document(key) for key in range(turn * 40, turn * 40 + 44)], dropped=[turn * 20 + 1] if turn else []
        )
        rig.writer.tidy()
    return rig


def test_merges_give_way_to_waiting_pages_until_segments_pile_up(rig):
    from whoosh import index

    def segments():
        return len(index.open_dir(str(rig.folder))._segments())

    counts = []
    for key in range(31):
        rig.commit([document(key, "a")])
        rig.writer.tidy(pages_wait=True)
        counts.append(segments())
    assert max(counts) == 20 and counts[:20] == list(range(1, 21))
    rig.writer.tidy()
    assert segments() < 10
    rig.reader.refresh()
    assert len(rig.reader.audit()) == 31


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


def test_whoosh_itself_reads_frequencies_and_positions(rig):
    from whoosh import index

    rig.commit([document(1, "a"), document(2, "a b " * 300 + "x " * 70_000 + "a", a=7)])
    with index.open_dir(rig.folder).reader() as reader:
        postings = reader.postings("text", "a")
        postings.skip_to(1)
        assert postings.value_as("positions") == [*range(0, 600, 2), 70_600]
        assert postings.weight() == 301 and reader.frequency("text", "a") == 302
        assert reader.postings("terms", "a").weight() == 7


def test_a_commit_is_synced_before_it_is_published_and_old_files_go_last(rig, monkeypatch):
    def record(name, describe):
        real = getattr(os, name)

        def call(*arguments):
            events.append((name, describe(arguments[0])))
            return real(*arguments)

        monkeypatch.setattr(os, name, call)

    def inode(path):
        return Path(path).stat().st_ino

    for key in range(9):
        rig.commit([document(key, "a")])
    events = []
    record("fsync", lambda descriptor: os.fstat(descriptor).st_ino)
    record("rename", inode)
    record("remove", Path)
    for step in (lambda: rig.commit([document(9, "a")]), rig.writer.tidy):
        before = set(rig.folder.iterdir())
        events.clear()
        step()
        new = [path for path in rig.folder.iterdir() if path not in before]
        (toc,) = (path for path in new if path.suffix == ".toc")
        renamed, folder_sync = events.index(("rename", inode(toc))), ("fsync", inode(rig.folder))
        assert len(new) > 3 and {("fsync", inode(path)) for path in new} <= set(events[: renamed - 1])
        assert events[renamed - 1] == events[renamed + 1] == folder_sync
        assert {name for name, _ in events[renamed + 2 :]} == {"remove"}
        assert before.isdisjoint(path for name, path in events[:renamed] if name == "remove")


def test_the_space_of_dropped_pages_comes_back(rig):
    def size():
        return sum(path.stat().st_size for path in rig.folder.iterdir())

    dice = Dice(4)
    rig.commit([dice.document(key) for key in range(1000)])
    full = size()
    rig.commit(dropped=range(800))
    rig.writer.tidy()
    assert size() < full / 2
    assert rig.check(Phrase("text", ("w0", "w1"))) > 10


def test_a_batch_is_freed_without_the_garbage_collector(rig, cleanup):
    """The index worker seldom collects."""

    class Batch(list):
        pass

    gc.disable()
    cleanup.callback(gc.enable)
    for key in range(3):
        batch = Batch([document(key, "a")])
        reference = weakref.ref(batch)
        rig.writer.commit(batch, [])
        del batch
        assert reference() is None


def test_compiling_whoosh_shows_no_warning(tmp_path):
    """Python 3.12 made SyntaxWarnings of what were DeprecationWarnings. Here both show, and no bytecode is found."""
    script = """
import pathlib, sys
import msgspec, crawlbus_indexer.engines, engines.rig
sys.pycache_prefix = sys.argv[1]
rig = engines.rig.Rig("whoosh", pathlib.Path(sys.argv[1], "index"), "")
for key in range(11):
    rig.commit([engines.rig.document(key, "a b")])
rig.writer.tidy()
rig.check()
rig.check_audit()
"""
    command = [sys.executable, "-B", "-W", "always::SyntaxWarning", "-W", "always::DeprecationWarning", "-c", script]
    done = subprocess.run([*command, tmp_path], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
