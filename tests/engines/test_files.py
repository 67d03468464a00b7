"""Checks damage, crashes and clean-up in the engines that keep files."""

import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from crawlbus_indexer.engines.protocol import Terms
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_shared.workspace import Workspace
from engines.harness import EVERYTHING, RandomCases, document
from support.damage import flip_a_byte, overwrite

_WRITE_FOREVER = """
import itertools, pathlib, sys
from crawlbus_indexer.engines import load_engine
from engines.harness import document
writer = load_engine(sys.argv[1]).open_writer(pathlib.Path(sys.argv[2]))
for turn in itertools.count(1):
    writer.commit([document(key, "a b", stamp=turn) for key in (*range(50), 100 + turn)], [])
    print(turn, flush=True)
    writer.merge_segments()
"""


@pytest.fixture(params=["whoosh", "tantivy"])
def engine_name(request):
    return request.param


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("damage", [partial(flip_a_byte, divisor=3), truncate, Path.unlink])
def test_verify_finds_damage_to_any_file(harness, damage, tmp_path):
    cases = RandomCases(1)
    harness.commit([cases.document(key) for key in range(60)])
    harness.commit(dropped=[7])
    harness.close()
    files = [path for path in harness.folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    assert len(files) > 5
    for path in files:
        copy = shutil.copytree(harness.folder, tmp_path / f"copy-{path.name}")
        damage(copy / path.name)
        with (
            pytest.raises(DamagedIndexError, match="crawlbus reindex"),
            translate_errors(Workspace(tmp_path), partial(harness.engine.check_files, copy)),
            closing(harness.engine.open_reader(copy)) as reader,
        ):
            reader.verify()
            print(path.name, "passed")


def test_killed_writer_leaves_its_last_whole_commit(harness, engine_name):
    harness.close()
    command = [sys.executable, "-c", _WRITE_FOREVER, engine_name, harness.folder]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as process:
        try:
            assert b"10\n" in process.stdout  # the tenth commit sets off a merge
        finally:
            process.kill()
    harness.open()
    held = dict(harness.reader.verify())
    turn = held[0]
    assert turn >= 10
    assert held == dict.fromkeys(range(50), turn) | {100 + n: n for n in range(1, turn + 1)}
    harness.commit([document(1, after=1)])
    assert harness.keys(Terms(("after",))) == [1]


@pytest.mark.parametrize("engine_name", ["tantivy"])
def test_commit_that_was_written_but_not_published_can_be_repeated(harness):
    harness.commit([document(key, a=1) for key in range(3)])
    harness.close()
    published = (harness.folder / "meta.json").read_bytes()
    for _ in range(2):
        overwrite(harness.folder / "meta.json", published)
        harness.open()
        harness.commit([document(1, b=1)])
        assert harness.keys(Terms(("a",))) == [0, 2]
        harness.close()


def test_reader_keeps_its_commit_until_it_is_refreshed(harness):
    harness.commit([document(1, a=1)])
    harness.reader.refresh()
    for key in range(2, 14):
        harness.commit([document(key, a=1)], dropped=[1])
        harness.writer.merge_segments()
    assert harness.reader.rank(Terms(("a",)), [], 5).best == [(0, 1)]
    harness.reader.refresh()
    assert harness.reader.count(EVERYTHING) == 12


def test_many_small_commits_leave_few_files(harness):
    harness.commit([document(0, "a b", "c", d=1)])
    of_one_commit = len(list(harness.folder.iterdir()))
    for key in range(1, 45):
        harness.commit([document(key, "a b", "c", d=1)])
        harness.writer.merge_segments()
    harness.close()
    assert len(list(harness.folder.iterdir())) < 15 * of_one_commit
