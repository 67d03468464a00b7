"""What the engines that keep files have in common: damage, crashes and a tidy folder."""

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
from engines.rig import EVERYTHING, Dice, document

_WRITE_FOR_EVER = """
import itertools, pathlib, sys
from crawlbus_indexer.engines import load_engine
from engines.rig import document
writer = load_engine(sys.argv[1]).open_writer(pathlib.Path(sys.argv[2]))
for turn in itertools.count(1):
    writer.commit([document(key, "a b", stamp=turn) for key in (*range(50), 100 + turn)], [])
    print(turn, flush=True)
    writer.tidy()
"""


@pytest.fixture(params=["whoosh", "tantivy"])
def engine_name(request):
    return request.param


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0xFF
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("harm", [flip_a_byte, cut_short, Path.unlink])
def test_an_audit_finds_harm_to_any_file(rig, harm, tmp_path):
    dice = Dice(1)
    rig.commit([dice.document(key) for key in range(60)])
    rig.commit(dropped=[7])
    rig.close()
    files = [path for path in rig.folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    assert len(files) > 5
    for path in files:
        copy = shutil.copytree(rig.folder, tmp_path / f"copy-{path.name}")
        harm(copy / path.name)
        with (
            pytest.raises(DamagedIndexError, match="crawlbus reindex"),
            translate_errors(Workspace(tmp_path), partial(rig.engine.check_files, copy)),
            closing(rig.engine.open_reader(copy)) as reader,
        ):
            reader.audit()
            print(path.name, "passed")


def test_a_killed_writer_leaves_its_last_whole_commit(rig, engine_name):
    rig.close()
    command = [sys.executable, "-c", _WRITE_FOR_EVER, engine_name, rig.folder]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as process:
        try:
            assert b"10\n" in process.stdout  # the tenth commit sets off a merge
        finally:
            process.kill()
    rig.open()
    held = dict(rig.reader.audit())
    turn = held[0]
    assert turn >= 10
    assert held == dict.fromkeys(range(50), turn) | {100 + n: n for n in range(1, turn + 1)}
    rig.commit([document(1, after=1)])
    assert rig.keys(Terms(("after",))) == [1]


def test_a_reader_keeps_its_commit_until_it_is_refreshed(rig):
    rig.commit([document(1, a=1)])
    rig.reader.refresh()
    for key in range(2, 14):
        rig.commit([document(key, a=1)], dropped=[1])
        rig.writer.tidy()
    assert rig.reader.rank(Terms(("a",)), [], 5).best == [(0, 1)]
    rig.reader.refresh()
    assert rig.reader.count(EVERYTHING) == 12


def test_many_small_commits_leave_few_files(rig):
    rig.commit([document(0, "a b", "c", d=1)])
    of_one_commit = len(list(rig.folder.iterdir()))
    for key in range(1, 45):
        rig.commit([document(key, "a b", "c", d=1)])
        rig.writer.tidy()
    rig.close()
    assert len(list(rig.folder.iterdir())) < 15 * of_one_commit
