"""Syncs come in the order that survives a power cut. strace watches the real command, and makes syncs fail."""

import shutil

import pytest

from faults.processes import start_under
from faults.syncs import STRACE, Disk, read_calls
from support.command import QUICK
from support.waiting import eventually

pytestmark = pytest.mark.extended

ENGINES = ["whoosh", "tantivy"]
BASIC_ACK = r"\1\0\1\0\0\0\r\0<\0P"


@pytest.fixture
def data(machine):
    return machine.folder / "crawlbus-data"


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


def is_catalog(path):
    return path.name == "catalog.sqlite-wal"


def is_index(path):
    """SQLite's main file is written only by checkpoints, behind a log that is synced."""
    is_inside = path.name == "index.json" or any(folder.name.startswith("index-") for folder in path.parents)
    return is_inside and path.suffix != ".sqlite"


@pytest.mark.parametrize("engine", ENGINES)
def test_the_catalog_is_synced_before_an_acknowledgement_and_the_engine_before_marks_are_cleared(
    changing_site, machine, rabbit, task, data, trace, engine
):
    site, bus = changing_site(30), ("--broker", rabbit.url, "--task", task)
    machine.run("fetch", site.url, *QUICK, *bus, "--data", "elsewhere")
    index = "index", *bus, "--engine", engine, "--data", data, "--until-done"
    start_under(machine, [*STRACE, "--string-limit=4096", f"--output={trace}"], *index).wait()
    disk, acknowledged, cleared = Disk(), 0, 0
    has_pages = is_stored = is_engine_written = False
    for call in read_calls(trace):
        disk.apply(call)
        if call.writes and BASIC_ACK in call.arguments:
            assert is_stored
            acknowledged += 1
        elif call.writes and is_catalog(call.paths[0]):
            has_pages |= site.url in call.arguments
            if is_stored and is_engine_written:  # all reports came in one batch, so this is the worker
                assert not disk.at_risk(is_index)
                cleared += 1
        elif call.name.endswith("sync") and is_catalog(call.paths[0]):
            is_stored |= has_pages and not disk.at_risk(is_catalog)
        is_engine_written |= is_stored and call.writes and is_index(call.paths[0])
    assert acknowledged and cleared


@pytest.mark.parametrize("storage", ["catalog", "file"])
def test_url_stays_queued_when_storage_sync_fails(changing_site, machine, data, trace, storage):
    site, file = changing_site(20), machine.folder / "pages.jsonl"
    if storage == "catalog":
        machine.run("index", "--from", machine.save("nothing.jsonl", ""))
        command, failing = ("crawl", site.url, *QUICK), data / "tasks/default/catalog.sqlite-wal"
    else:
        command, failing = ("fetch", site.url, *QUICK, "--to", file), file
    strace = "strace", "--follow-forks", f"--output={trace}", f"--trace-path={failing}", "--inject=/sync$:error=EIO"
    assert failing.name.removesuffix("-wal") in start_under(machine, strace, *command).wait(1).stderr
    assert site.answered and machine.ask("status")["frontier"]["done"] == 0
    machine.run(*command)
    if storage == "file":
        machine.run("index", "--from", file)
    assert not site.compare(machine)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_kill_after_each_sync_and_rename_of_a_refresh(changing_site, machine, data, trace, tmp_path, engine):
    site = changing_site(40)
    machine.crawl(site.url, "--engine", engine)
    before = shutil.copytree(data, tmp_path / "before")
    site.change()
    steps = "/^(f(data)?sync|rename(at2?)?)$"
    strace = *STRACE[:-1], "--signal=none", f"--trace={steps}", f"--inject={steps}:delay_exit=100ms", f"-o{trace}"
    for step in range(1, 200):
        trace.write_text("")
        job = start_under(machine, strace, "crawl", site.url, *QUICK)
        eventually(lambda: trace.read_text().count(" = ") >= step or job.process.poll() is not None, 120)  # noqa: B023
        job.kill()
        if job.process.returncode == 0:
            break
        machine.crawl(site.url)
        assert not site.compare(machine), f"killed after step {step}"
        shutil.rmtree(data)
        shutil.copytree(before, data)
    assert step > 10
