"""A full disk gets a clear error, nothing is acknowledged that was not stored, and a later run goes on."""

import json
import re
import subprocess

import pytest

from faults.processes import start_under
from support.command import QUICK

KIB = 1024


def run_until_full(machine, file_bytes, *arguments):
    """To a writer, a limit on the size of files is a full disk. Returns the error."""
    return error_of(start_under(machine, ["prlimit", f"--fsize={file_bytes}"], *arguments).wait(1))


def error_of(job):
    [error] = re.findall("^error: .*", job.stderr, re.MULTILINE)
    assert re.search("space|file size", error) and "damaged" not in job.stderr, job.stderr
    return error


def test_full_disk_under_frontier(changing_site, machine):
    site = changing_site(100, words=5)
    fetch = "fetch", site.url, *QUICK, "--to", "pages.jsonl"
    assert "frontier.sqlite" in run_until_full(machine, 300 * KIB, *fetch)
    machine.run(*fetch)
    machine.run("index", "--from", "pages.jsonl")
    assert not site.compare(machine)


def test_full_disk_under_jsonl_file_with_partial_line(changing_site, machine):
    site = changing_site(30, words=3000)
    fetch = "fetch", site.url, *QUICK, "--to", "pages.jsonl"
    machine.save("pages.jsonl", b" " * 4000 * KIB + b"\n")  # larger than the frontier will be
    assert "pages.jsonl" in run_until_full(machine, 4200 * KIB, *fetch)
    with (machine.folder / "pages.jsonl").open("ab") as file:
        file.write(b'{"format":1,"kind":"page","url":"http://127.')
    assert "cut short" in machine.run(*fetch).stderr
    assert "skipped" not in machine.run("index", "--from", "pages.jsonl").stderr
    assert not site.compare(machine)


def test_full_disk_under_catalog_leaves_messages_queued(changing_site, machine, rabbit, task):
    site, bus = changing_site(60, words=3000), ("--broker", rabbit.url, "--task", task)
    machine.run("fetch", site.url, *QUICK, *bus)
    assert "catalog.sqlite" in run_until_full(machine, 200 * KIB, "index", *bus, "--until-done")
    machine.run("index", *bus, "--until-done")
    assert not site.compare(machine, "--task", task)


@pytest.mark.parametrize("engine", ["whoosh", pytest.param("tantivy", marks=pytest.mark.extended)])
def test_full_disk_under_engine_keeps_old_index(machine, rng, engine):
    words = [f"w{number}" for number in range(100)]  # so few that the engine's files are the largest
    texts = {f"http://site.test/{number}": " ".join(rng.choices(words, k=10_000)) for number in range(20)}
    pages = [{"format": 1, "kind": "page", "url": url, "version": 1, "title": "", "text": texts[url]} for url in texts]
    machine.run("index", "--from", machine.save("pages.jsonl", "\n".join(map(json.dumps, pages))), "--engine", engine)
    error = run_until_full(machine, 100 * KIB, "reindex")
    assert "the index" in error and "too large" in error
    assert len(machine.hits("w1")) == len(pages)


def test_search_needs_no_free_space(machine):
    page = {"format": 1, "kind": "page", "url": "http://site.test/", "version": 1, "title": "T", "text": "numbat"}
    machine.run("index", "--from", machine.save("in.jsonl", json.dumps(page) + "\n"))
    assert page["url"] in start_under(machine, ["prlimit", f"--fsize={KIB}"], "search", "numbat").wait().stdout
    assert "Free some space" in run_until_full(machine, KIB, "remove", page["url"])


@pytest.mark.extended
@pytest.mark.timeout(900)
@pytest.mark.parametrize("engine", ["whoosh", "tantivy"])
def test_a_real_disk_that_grows_step_by_step(changing_site, machine, cleanup, engine):
    """Each step lets the run come a little further, so the disk fills under one writer after another. Needs root."""
    site, disk = changing_site(120, words=600), machine.folder / "crawlbus-data"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk], check=True)
    cleanup.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
    size, errors = 4 * KIB, []
    while (job := machine.crawl(site.url, "--engine", engine, status=None)).status:
        assert job.status == 1, job.stderr
        # When two writers meet the full disk together, the second is named in a warning.
        errors += [error_of(job), *re.findall("^warning: While closing: .*space.*", job.stderr, re.MULTILINE)]
        size += size // 4 + 20 * KIB
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
    assert all(name in " ".join(errors) for name in ("frontier.sqlite", "catalog.sqlite", "the index")), errors
    assert not site.compare(machine)
