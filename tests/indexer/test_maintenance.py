import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from crawlbus import CrawlbusError, Gone
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import writer
from crawlbus_shared.progress import Progress
from indexer.shelf import page, url_of

PAGES = [page(name, f"fox {name} " + " ".join(f"{name}{number}" for number in range(200))) for name in "abc"]


def verify(shelf, repair=False):
    return maintenance.verify(shelf.workspace, repair, Progress())


def built(shelf):
    (folder,) = shelf.workspace.folder.glob("index-*")
    return folder


def engine_files(shelf):
    return filter(Path.is_file, (built(shelf) / "engine").iterdir())


def largest_file(shelf):
    return max(engine_files(shelf), key=lambda path: path.stat().st_size)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


DAMAGE = {
    "folder lost": lambda shelf: shutil.rmtree(built(shelf)),
    "file lost": lambda shelf: largest_file(shelf).unlink(),
    "file cut short": lambda shelf: largest_file(shelf).write_bytes(b"short"),
    "all overwritten": lambda shelf: [path.write_bytes(b"x" * 99) for path in engine_files(shelf)],
    "sidecar overwritten": lambda shelf: (built(shelf) / "sidecar.sqlite").write_bytes(b"x" * 9999),
    "sidecar lost": lambda shelf: (built(shelf) / "sidecar.sqlite").unlink(),
    "manifest garbled": lambda shelf: (shelf.workspace.folder / "index.json").write_text("{"),
    "manifest lost": lambda shelf: (shelf.workspace.folder / "index.json").unlink(),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("remedy", ["reindex", "repair", "next run"])
def test_damage_is_recognised_and_mended(shelf, kind, remedy):
    DAMAGE[kind](shelf.add(*PAGES))
    with pytest.raises(CrawlbusError, match=r"damaged.*crawlbus reindex"):
        shelf.search("fox")
    assert verify(shelf, repair=remedy == "repair")
    if remedy == "reindex":
        assert maintenance.reindex(shelf.workspace, None, Progress()) == 3
    elif remedy == "next run":
        shelf.add()
    assert (shelf.find("fox"), verify(shelf)) == (["a", "b", "c"], [])


def test_verify_finds_one_wrong_byte(shelf):
    flip_a_byte(largest_file(shelf.add(*PAGES)))
    assert "damaged" in verify(shelf, repair=True)[0]
    assert verify(shelf) == []


def test_verify_names_each_disagreement(shelf):
    shelf.add(*PAGES)
    writer.record(shelf.catalog, [page("a", "hen"), page("d", "owl"), Gone(url=url_of("b"), version=10**9)])
    assert verify(shelf) == []  # they only wait for the indexer
    with shelf.catalog.writing() as db:
        db.execute("DELETE FROM dirty")
    missing, surplus, outdated = verify(shelf, repair=True)
    assert url_of("d") in missing and url_of("b") in surplus and url_of("a") in outdated
    assert (verify(shelf), shelf.everything(), shelf.catalog.documents()) == ([], ["a", "c", "d"], 3)


def test_a_damaged_catalog_is_not_blamed_on_the_index(shelves):
    shelf = shelves().add(*PAGES)
    with shelf.catalog.writing() as db:
        db.execute("UPDATE bodies SET content = substr(content, 1, 40)")
    for job in (
        shelf.everything,
        lambda: verify(shelf),
        lambda: maintenance.reindex(shelf.workspace, None, Progress()),
    ):
        with pytest.raises(CrawlbusError, match=r"catalog.*damaged.*backup"):
            job()


def raise_catalog_format(workspace):
    with closing(sqlite3.connect(workspace.folder / "catalog.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")


def set_index_format(workspace, number=99):
    manifest = workspace.folder / "index.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": number}))


@pytest.mark.parametrize(
    "make_newer", [raise_catalog_format, set_index_format, lambda space: (space.data / "FORMAT").write_text("99")]
)
def test_a_newer_format_is_left_untouched(shelves, make_newer):
    shelf = shelves().add(*PAGES)
    workspace = shelf.workspace
    shelf.close()
    make_newer(workspace)

    def contents():
        return {
            path: path.read_bytes() for path in workspace.data.rglob("*") if path.is_file() and path.suffix != ".lock"
        }

    before = contents()
    for job in (
        lambda: shelf.find("fox"),
        lambda: maintenance.reindex(workspace, None, Progress()),
        lambda: maintenance.verify(workspace, True, Progress()),
        lambda: maintenance.remove(workspace, [url_of("a")]),
    ):
        with pytest.raises(CrawlbusError, match=r"[Uu]pgrade crawlbus"):
            job()
    assert contents() == before


def test_an_older_index_is_rebuilt(shelves):
    shelf = shelves().add(*PAGES)
    set_index_format(shelf.workspace, 0)
    with pytest.raises(CrawlbusError, match="crawlbus reindex"):
        shelf.search("fox")
    assert shelf.add().find("fox") == ["a", "b", "c"]


def test_a_second_writer_is_refused(shelves):
    shelf = shelves().add(*PAGES)
    with shelf.workspace.lock("index"), pytest.raises(CrawlbusError, match="Another process"):
        maintenance.reindex(shelf.workspace, None, Progress())


def test_the_commands(shelves, machine):
    shelf = shelves().add(*PAGES, page("copy", PAGES[0].text))
    machine.env["CRAWLBUS_DATA"] = str(shelf.workspace.data)
    largest_file(shelf).unlink()
    assert "verify --repair" in machine.run("verify", status=1).stderr
    assert "Repaired" in machine.run("verify", "--repair").stdout
    said = machine.run("remove", url_of("a")).stdout
    assert f"Removed {url_of('a')}" in said and url_of("copy") in said
    assert "3 pages" in machine.run("reindex", "--engine", "tantivy").stdout
    assert shelf.everything() == ["b", "c", "copy"]
    machine.run("remove", "--undo", url_of("a"))
    assert shelf.everything() == ["a", "b", "c"]
    assert "agrees" in machine.run("verify").stdout


def test_a_new_catalog_starts_a_new_index(shelves, machine):
    shelf = shelves().add(*PAGES)
    shelf.close()
    (shelf.workspace.folder / "catalog.sqlite").unlink()
    report = {"format": 1, "kind": "page", "url": url_of("new"), "version": 1, "title": "", "text": "fox"}
    machine.run("index", "--from", machine.save("in.jsonl", json.dumps(report)), "--data", shelf.workspace.data)
    assert shelf.find("fox") == ["new"]
