"""`backup` and `restore`."""

import hashlib
import io
import json
import random
import sqlite3
import tarfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from crawlbus import open_index
from crawlbus_shared.workspace import Workspace
from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, tree

FOLDER = Workspace().folder
MANIFEST = "crawlbus-backup.json"


def page(name, text="otter"):
    return {"url": f"http://docs.test/{name}", "title": name, "text": text}


def titles(cli, *flags):
    return sorted(hit["title"] for hit in cli.ask("search", "otter", *flags)["hits"])


def read(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def write(path, files, extra=None):
    """Writes a backup whose checksums are right, whatever it holds."""
    files = {name: content for name, content in files.items() if name != "checksums.json"}
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    with tarfile.open(path, "w") as tar:
        for name, content in [*files.items(), ("checksums.json", json.dumps(sums).encode())]:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
            if extra and name == MANIFEST:
                tar.addfile(extra)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.name != "bad.tar"}


@pytest.fixture
def saved(cli):
    cli.index(page("a"), page("b"), page("c"))
    cli("remove", "http://docs.test/c")
    cli("backup", "good.tar")
    return read("good.tar")


def test_backup_in_mid_crawl_catches_up(machines, website):
    first, second, routes, release = machines("first"), machines("second"), tree(60), threading.Event()
    site = website(routes | {"/n5": lambda visit: release.wait(100) and routes["/n5"]})
    first.save("c.toml", '[fetcher]\nstorages = ["warc", "folder", "fetch-log"]')
    second.save("c.toml", (first.folder / "c.toml").read_text())
    crawl = first.start("crawl", site.url, *QUICK, "-c", "c.toml")
    eventually(lambda: len(site.fetched) > 30)
    first.run("backup", second.folder / "b.tar.gz")
    release.set()
    crawl.wait()
    second.run("restore", "b.tar.gz")
    second.run("crawl", *QUICK, "-c", "c.toml")
    second.run("verify")
    assert len(second.hits("common")) == 60
    assert len(list((second.folder / FOLDER / "bodies").rglob("*.html"))) == 60
    assert {"task/crawl.warc.gz", "task/fetch-log.tsv"} < read(second.folder / "b.tar.gz").keys()


def test_backup_holds_no_password_or_cookie(cli, website):
    site = website({"/": Answer("otter", headers={"Set-Cookie": "sid=c00kie-value"})})
    cli("crawl", site.url.replace("//", "//ann:pa55word@"), *QUICK)
    (FOLDER / "cookies.txt").write_text("c00kie-value")
    assert "not in the backup: cookies.txt" in cli("backup", "b.tar").stderr
    content = Path("b.tar").read_bytes()
    assert b"pa55word" not in content
    assert b"c00kie" not in content
    assert Path("b.tar").stat().st_mode & 0o077 == 0


def test_restore_replaces_a_task_only_with_force(cli, saved):
    cli.index(page("later"))
    (FOLDER / "notes.txt").write_text("mine")
    assert "--force" in cli("restore", "good.tar", status=1).stderr
    with Workspace().lock("frontier"):
        assert "Another process" in cli("restore", "good.tar", "--force", status=1).stderr
    with open_index() as index:
        assert index.search("otter").total == 3
        assert "2 pages" in cli("restore", "good.tar", "--force").stdout
        assert index.search("otter").total == 2
    assert (FOLDER / "notes.txt").read_text() == "mine"
    assert sorted(path.name for path in Path("crawlbus-data").iterdir()) == ["FORMAT", "tasks"]
    cli("verify")


def test_restore_under_another_name_and_engine(cli, saved):
    cli("restore", "good.tar", "--task", "copy", "--engine", "tantivy")
    cli("backup", "good.tar", "--task", "copy")
    cli("restore", "good.tar", "--data", "else/where")
    assert titles(cli, "--data", "else/where") == ["a", "b"]
    assert cli.ask("status", "--data", "else/where")["index"]["engine"] == "tantivy"


def test_damage_is_refused_with_nothing_changed(cli, saved):
    cli("backup", "good.tar.gz")
    before, plain, packed, chance = everything(), *map(Path.read_bytes, sorted(Path().glob("good.*"))), random.Random(1)
    with tarfile.open("good.tar") as tar:
        places = [member.offset_data + chance.randrange(member.size) for member in tar for _ in range(3)]
        ends = [member.offset for member in tar]
    damaged = [plain[:at] + bytes([plain[at] ^ 1]) + plain[at + 1 :] for at in places + ends]
    damaged += [plain[:at] for at in places + ends] + [packed[: len(packed) // 2], b"some text"]
    for content in damaged:
        Path("bad.tar").write_bytes(content)
        assert "bad.tar" in cli("restore", "bad.tar", "--force", status=1).stderr
    cli("restore", "bad.tar", "--data", "fresh", status=1)
    assert everything().items() - before.items() <= {(FOLDER / "frontier.lock", b"")}
    assert before.items() <= everything().items()


def test_newer_formats_are_refused(cli, saved):
    Path("newer.sqlite").write_bytes(saved["task/catalog.sqlite"])
    with closing(sqlite3.connect("newer.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    newer = Path("newer.sqlite").read_bytes()
    for change in ({MANIFEST: b'{"format": 2}'}, {"task/catalog.sqlite": newer}, {"task/frontier.sqlite": newer}):
        write("bad.tar", saved | change)
        assert "upgrade crawlbus" in cli("restore", "bad.tar", "--data", "fresh", status=1).stderr
    assert not Path("fresh").exists()


def test_nothing_is_written_outside_the_task(cli, saved):
    link, before = tarfile.TarInfo("task/bodies"), everything()
    link.type, link.linkname = tarfile.SYMTYPE, str(Path.cwd())
    names = ["../x.tsv", "task/../x.tsv", "task/bodies/../../../../../x", f"{Path.cwd()}/x", f"task/{Path.cwd()}/x"]
    for name, extra in [*((name, None) for name in [*names, "task/index.json"]), ("task/bodies/x", link)]:
        write("bad.tar", saved | {name: b"x"}, extra)
        assert "no file of a task" in cli("restore", "bad.tar", "--task", "other", status=1).stderr
    assert everything() == before


def test_a_server_must_be_named(cli, saved, website):
    server = website()
    write("b.tar", saved | {MANIFEST: saved[MANIFEST].replace(b"whoosh", server.url.encode())})
    assert "--engine" in cli("restore", "b.tar", "--task", "other", status=2).stderr
    assert not server.visits


def test_backup_replaces_only_a_backup_and_only_by_a_sound_one(cli, saved):
    assert "is no backup" in cli("backup", "in.jsonl", status=1).stderr
    assert "no folder" in cli("backup", "missing/b.tar", status=2).stderr
    assert "nothing to back up" in cli("backup", "good.tar", "--task", "typo", status=1).stderr
    with (FOLDER / "catalog.sqlite").open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 8192)
    assert "catalog.sqlite" in cli("backup", "good.tar", status=1).stderr
    assert read("good.tar") == saved


@pytest.mark.extended
def test_vectors_are_restored(cli):
    cli.index(page("leave", "Every employee has 28 days of paid vacation a year."), page("vpn", "Install the client."))
    cli("reindex", "--semantic")
    cli("backup", "b.tar")
    cli("restore", "b.tar", "--task", "copy")
    assert cli.ask("status", "--task", "copy")["index"]["semantic"]["embedded"] == 2
    assert cli.ask("search", "how long are my holidays", "--task", "copy")["hits"][0]["title"] == "leave"


@pytest.mark.extended
def test_restored_indexer_gets_its_pages_again(machines, website, rabbit, task):
    fetcher, indexer, site = machines("fetcher"), machines("indexer"), website(tree(3))

    def refresh():
        flags = ("--broker", rabbit.url, "--task", task, "--until-done")
        fetcher.run("fetch", site.url, *QUICK, *flags)
        indexer.run("index", *flags)

    refresh()
    indexer.run("backup", "b.tar", "--task", task)
    site.routes = tree(6)
    refresh()
    indexer.run("restore", "b.tar", "--task", task, "--force")
    refresh()
    refresh()
    assert len(indexer.hits("common", "--task", task)) == 6
