"""Checks that an index in several shards behaves like one."""

import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from crawlbus_indexer.engines import load_engine, tantivy
from crawlbus_indexer.engines.protocol import Terms
from crawlbus_indexer.engines.shards import ShardedEngine
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_shared.workspace import Workspace
from engines.harness import EVERYTHING, RandomCases, document
from support.damage import flip_a_byte

SHARD_SIZE = 20
_WRITE_FOREVER = """
import itertools, pathlib, sys
from crawlbus_indexer.engines import shards, tantivy
from engines.harness import document
writer = shards.ShardedEngine(tantivy, 2).open_writer(pathlib.Path(sys.argv[1]))
for turn in itertools.count(1):
    writer.commit([document(key, stamp=turn) for key in range(2 * turn)], [])
    print(turn, flush=True)
"""


@pytest.fixture
def harness(make_harness):
    made = make_harness("tantivy")
    made.close()
    made.engine = ShardedEngine(tantivy, SHARD_SIZE)
    made.open()
    return made


def fill(harness, shards):
    for first in range(0, shards * SHARD_SIZE, SHARD_SIZE):
        harness.commit([document(key, a=1) for key in range(first, first + SHARD_SIZE)])


def shard_sizes(harness):
    harness.reader.refresh()
    return [shard.count(EVERYTHING) for shard in harness.reader.shards]


def test_random_queries_agree_through_changes_and_reopening(harness):
    cases = RandomCases(3)
    keys = [cases.getrandbits(63) for _ in range(120)]
    for turn in range(1, 16):
        touched = cases.sample(keys, cases.randint(1, 25))
        harness.commit([cases.document(key) for key in touched[3:]], touched[:3])
        if turn % 6 == 0:
            harness.close()
            harness.open()
        for _ in range(8):
            harness.check(cases.match(keys), cases.boosts(keys), cases.choice([1, 5, 1000]))
    harness.check_contents()
    assert len(shard_sizes(harness)) >= 3


def test_replaced_document_stays_in_its_shard(harness):
    fill(harness, 3)
    harness.commit([document(key, b=1) for key in (0, 25, 59, 60)], dropped=[1, 99])
    assert shard_sizes(harness) == [19, 20, 20, 1]
    assert harness.keys(Terms(("b",))) == [0, 25, 59, 60]
    harness.check_contents()


def test_engine_by_name_reads_every_shard(harness):
    fill(harness, 3)
    with closing(load_engine("tantivy").open_reader(harness.folder)) as reader:
        assert reader.count(Terms(("a",))) == 3 * SHARD_SIZE


def test_half_made_shard_is_ignored_and_made_again(harness):
    fill(harness, 2)
    harness.close()
    (harness.folder / "new-shard").mkdir()
    (harness.folder / "new-shard" / "meta.json").write_text("{")
    harness.open()
    harness.engine.check_files(harness.folder)
    harness.commit([document(100)])
    assert shard_sizes(harness) == [20, 20, 1]


@pytest.mark.parametrize("outdate", [Path.unlink, lambda path: path.write_text('{"shards": 2}')])
def test_shards_that_the_manifest_lacks_are_kept(harness, outdate):
    fill(harness, 3)
    harness.close()
    outdate(harness.folder / "shards.json")
    harness.open()
    harness.commit([document(100)])
    assert shard_sizes(harness) == [20, 20, 20, 1]


def test_commit_without_documents_adds_no_shard(harness):
    fill(harness, 2)
    harness.commit()
    harness.commit(dropped=[39])
    assert shard_sizes(harness) == [20, 19]


def test_full_shards_have_no_writer_between_commits(harness):
    fill(harness, 2)
    harness.commit([document(0), document(20)])
    with closing(tantivy.open_writer(harness.folder)) as writer:  # Tantivy allows only one
        writer.commit([], [0])
    assert shard_sizes(harness) == [19, 20, 0]


def test_two_shards_never_have_writers_at_once(harness, monkeypatch):
    fill(harness, 3)
    shards = [harness.folder, *sorted(harness.folder.glob("shard-*"))]
    opened = []

    def open_alone(folder):
        for shard in shards:
            tantivy.TantivyWriter(shard).close()  # fails while the shard has another writer
        opened.append(folder)
        return tantivy.TantivyWriter(folder)

    monkeypatch.setattr(tantivy, "open_writer", open_alone)
    harness.commit(dropped=[0, 20, 40])
    harness.commit([document(100)])
    assert opened == shards
    assert shard_sizes(harness) == [19, 19, 20]


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "shards.json").write_text("{"),
        lambda folder: shutil.rmtree(folder / "shard-1"),
        lambda folder: shutil.rmtree(folder / "shard-2"),
        lambda folder: flip_a_byte(next(folder.glob("shard-2/*.idx")), divisor=3),
    ],
)
def test_damage_to_a_later_shard_is_reported(harness, damage, tmp_path):
    fill(harness, 3)
    harness.close()
    damage(harness.folder)
    with (
        pytest.raises(DamagedIndexError, match="crawlbus reindex"),
        translate_errors(Workspace(tmp_path), partial(harness.engine.check_files, harness.folder)),
        closing(harness.engine.open_reader(harness.folder)) as reader,
    ):
        reader.verify()


def test_killed_writer_leaves_each_document_once(harness):
    harness.close()
    command = [sys.executable, "-c", _WRITE_FOREVER, harness.folder]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as process:
        try:
            assert b"5\n" in process.stdout
        finally:
            process.kill()
    harness.open()
    held = sorted(harness.reader.verify())
    assert [key for key, _ in held] == list(range(len(held)))
    assert len(held) >= 10 and min(stamp for _, stamp in held) >= 5
    harness.commit([document(key, after=1) for key in range(len(held) + 2)])
    harness.check_contents()
