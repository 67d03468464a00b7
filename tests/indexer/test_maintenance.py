import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from crawlbus import CrawlbusError, Gone
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.progress import Progress
from indexer.corpus import page, url_of
from support.damage import flip_a_byte, overwrite

PAGES = [page(name, f"fox {name} " + " ".join(f"{name}{number}" for number in range(200))) for name in "abc"]


def verify(corpus, repair=False):
    return maintenance.verify(corpus.workspace, repair, Progress())


def generation_folder(corpus):
    (folder,) = corpus.workspace.folder.glob("index-*")
    return folder


def engine_files(corpus):
    return filter(Path.is_file, (generation_folder(corpus) / "engine").iterdir())


def largest_file(corpus):
    return max(engine_files(corpus), key=lambda path: path.stat().st_size)


DAMAGE = {
    "folder lost": lambda corpus: shutil.rmtree(generation_folder(corpus)),
    "file lost": lambda corpus: largest_file(corpus).unlink(),
    "file cut short": lambda corpus: overwrite(largest_file(corpus), b"short"),
    "all overwritten": lambda corpus: [overwrite(path, b"x" * 99) for path in list(engine_files(corpus))],
    "lexicon overwritten": lambda corpus: (generation_folder(corpus) / "sidecar.sqlite").write_bytes(b"x" * 9999),
    "lexicon lost": lambda corpus: (generation_folder(corpus) / "sidecar.sqlite").unlink(),
    "manifest garbled": lambda corpus: (corpus.workspace.folder / "index.json").write_text("{"),
    "manifest lost": lambda corpus: (corpus.workspace.folder / "index.json").unlink(),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("remedy", ["reindex", "repair", "next run"])
def test_damage_is_detected_and_repaired(corpus, kind, remedy):
    DAMAGE[kind](corpus.add(*PAGES))
    with pytest.raises(CrawlbusError, match=r"damaged.*crawlbus reindex"):
        corpus.search("fox")
    assert verify(corpus, repair=remedy == "repair")
    if remedy == "reindex":
        assert maintenance.reindex(corpus.workspace, IndexerSettings(), Progress()) == 3
    elif remedy == "next run":
        corpus.add()
    assert (corpus.find("fox"), verify(corpus)) == (["a", "b", "c"], [])


def test_verify_finds_one_wrong_byte(corpus):
    flip_a_byte(largest_file(corpus.add(*PAGES)))
    assert "damaged" in verify(corpus, repair=True)[0]
    assert verify(corpus) == []


def test_verify_checks_only_the_deletions_that_tantivy_committed(make_corpus):
    corpus = make_corpus("tantivy").add(*PAGES).add(Gone(url=url_of("b"), version=10**9))
    (committed,) = (generation_folder(corpus) / "engine").glob("*.del")
    committed.with_name(committed.name.partition(".")[0] + ".999.del").touch()  # as a killed commit leaves it
    assert verify(corpus) == []
    flip_a_byte(committed)
    assert "damaged" in verify(corpus)[0]


def test_verify_names_each_disagreement(corpus):
    corpus.add(*PAGES)
    writer.record(corpus.catalog, [page("a", "hen"), page("d", "owl"), Gone(url=url_of("b"), version=10**9)])
    assert verify(corpus) == []  # they only wait for the indexer
    with corpus.catalog.writing() as db:
        db.execute("DELETE FROM dirty")
    missing, surplus, outdated = verify(corpus, repair=True)
    assert url_of("d") in missing and url_of("b") in surplus and url_of("a") in outdated
    assert (verify(corpus), corpus.everything(), corpus.catalog.documents()) == ([], ["a", "c", "d"], 3)


def test_catalog_damage_is_not_reported_as_index_damage(make_corpus):
    corpus = make_corpus().add(*PAGES)
    with corpus.catalog.writing() as db:
        db.execute("UPDATE bodies SET content = substr(content, 1, 40)")
    for job in (
        corpus.everything,
        lambda: verify(corpus),
        lambda: maintenance.reindex(corpus.workspace, IndexerSettings(), Progress()),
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
def test_newer_format_is_left_untouched(make_corpus, make_newer):
    corpus = make_corpus().add(*PAGES)
    workspace = corpus.workspace
    corpus.close()
    make_newer(workspace)

    def contents():
        return {
            path: path.read_bytes() for path in workspace.data.rglob("*") if path.is_file() and path.suffix != ".lock"
        }

    before = contents()
    for job in (
        lambda: corpus.find("fox"),
        lambda: maintenance.reindex(workspace, IndexerSettings(), Progress()),
        lambda: maintenance.verify(workspace, True, Progress()),
        lambda: maintenance.remove(workspace, [url_of("a")]),
    ):
        with pytest.raises(CrawlbusError, match=r"[Uu]pgrade crawlbus"):
            job()
    assert contents() == before


def test_older_index_answers_until_a_writer_rebuilds_it(make_corpus):
    corpus = make_corpus().add(*PAGES)
    set_index_format(corpus.workspace, 1)
    older = generation_folder(corpus)
    assert corpus.find("fox") == ["a", "b", "c"] and older.exists()
    assert corpus.add().find("fox") == ["a", "b", "c"] and not older.exists()


def test_second_writer_is_refused(make_corpus):
    corpus = make_corpus().add(*PAGES)
    with corpus.workspace.lock("index"), pytest.raises(CrawlbusError, match="Another process"):
        maintenance.reindex(corpus.workspace, IndexerSettings(), Progress())


def test_verify_remove_and_reindex_commands(make_corpus, machine):
    corpus = make_corpus().add(*PAGES, page("copy", PAGES[0].text))
    machine.env["CRAWLBUS_DATA"] = str(corpus.workspace.data)
    largest_file(corpus).unlink()
    assert "verify --repair" in machine.run("verify", status=1).stderr
    assert "Repaired" in machine.run("verify", "--repair").stdout
    said = machine.run("remove", url_of("a")).stdout
    assert f"Removed {url_of('a')}" in said and url_of("copy") in said
    assert "3 pages" in machine.run("reindex", "--engine", "tantivy").stdout
    assert corpus.everything() == ["b", "c", "copy"]
    machine.run("remove", "--undo", url_of("a"))
    assert corpus.everything() == ["a", "b", "c"]
    assert "agrees" in machine.run("verify").stdout


def test_new_catalog_starts_a_new_index(make_corpus, machine):
    corpus = make_corpus().add(*PAGES)
    corpus.close()
    (corpus.workspace.folder / "catalog.sqlite").unlink()
    report = {"format": 1, "kind": "page", "url": url_of("new"), "version": 1, "title": "", "text": "fox"}
    machine.run("index", "--from", machine.save("in.jsonl", json.dumps(report)), "--data", corpus.workspace.data)
    assert corpus.find("fox") == ["new"]
