"""What users stored with a release opens whole."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from crawlbus import Workspace, open_index
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from released import servers, surface
from released.sites import FETCHED_BEFORE_THE_STOP, MANUAL, STORAGES, TREE, TREE_PAGES
from support.redis import Redis
from support.website import anchors

MANUAL_PAGES = ["/", "/a", "/b", "/notes.txt", "/secret"]
HITS = {
    "common": ["/", "/a", "/b", "/notes.txt"],
    "run otter": ["/a"],
    "retry": ["/a"],
    "haus lang:de": ["/b"],
    '"plain heron"': ["/notes.txt"],
    "title:alpha": ["/a"],
    "type:txt": ["/notes.txt"],
    "withdrawn": [],
}
REASONS = {
    "/a": "indexed",
    "/copy": "duplicate",
    "/gone": "not-found",
    "/moved": "redirect",
    "/private": "robots",
    "/secret": "removed",
    "/unlisted": "noindex",
}


def hits(machine, query, task="default"):
    with open_index(data=machine.folder / "crawlbus-data", task=task) as index:
        found = index.search(query, limit=100)
    return [] if found.partial else sorted("/" + hit.url.split("/", 3)[3] for hit in found.hits)


@pytest.mark.parametrize("engine", ["whoosh", "tantivy"])
def test_a_data_folder_opens_whole_with_no_request(sample, machine, proxy, engine):
    sample.copy(engine)
    (hit,) = machine.ask("search", "otters")["hits"]
    assert (hit["title"], hit["section"]["url"]) == ("Alpha", f"{MANUAL}/a#diet")
    assert "running otters" in hit["snippet"]
    assert {query: hits(machine, query) for query in HITS} == HITS
    assert {path: machine.ask("why", MANUAL + path)["reason"] for path in REASONS} == REASONS
    status = machine.ask("status")["index"]
    assert (status["engine"], status["documents"]) == (engine, 4)
    machine.run("verify")
    assert proxy.visits == []


@pytest.mark.parametrize("engine", ["whoosh", "tantivy"])
def test_a_refresh_knows_the_stored_seeds_pages_and_removals(sample, machine, proxy, engine):
    sample.copy(engine)
    proxy.routes[f"{MANUAL}/b"] = "<title>Beta</title><p>common rewritten</p>"
    del proxy.routes[f"{MANUAL}/notes.txt"]
    machine.run("crawl", "--delay", 0)
    assert hits(machine, "common") == ["/", "/a", "/b"]
    assert (hits(machine, "rewritten"), hits(machine, "fluss")) == (["/b"], [])
    machine.run("verify")


def test_a_data_folder_is_backed_up_unchanged_previewed_and_restored(sample, machine, proxy):
    catalog = sample.copy("whoosh") / "tasks/default/catalog.sqlite"
    before = catalog.read_bytes()
    machine.run("backup", "backup.tar")
    assert catalog.read_bytes() == before
    new = machine.save("new.toml", f'[sites.manual]\nurl = "{MANUAL}/"\nexclude = ["/b$"]')
    assert [page["url"] for page in machine.ask("plan", "-c", new)["remove"]] == [f"{MANUAL}/b"]
    machine.run("restore", "backup.tar", "--task", "restored")
    assert {query: hits(machine, query, "restored") for query in HITS} == HITS
    assert proxy.visits == []


def test_a_catalog_rebuilds_the_index_with_no_request(sample, machine, proxy):
    sample.copy("whoosh")
    machine.run("reindex", "--engine", "tantivy")
    assert {query: hits(machine, query) for query in HITS} == HITS
    assert proxy.visits == []


@pytest.mark.parametrize("frontier", ["sqlite", "redis"])
def test_a_half_finished_crawl_goes_on_and_fetches_no_page_twice(sample, machine, proxy, cleanup, frontier):
    sample.copy(f"half-{frontier}")
    before = sample.read("half-fetched.json")[frontier]
    assert len(before) == FETCHED_BEFORE_THE_STOP
    if frontier == "redis":
        cleanup.callback((redis := Redis()).close)
        servers.load_redis(redis, sample.read("redis.json"))
        frontier = redis.url
    machine.run("crawl", "--delay", 0, "--frontier", frontier)
    assert sorted(before + proxy.fetched) == sorted(TREE + path for path in TREE_PAGES)
    assert hits(machine, "common") == sorted(TREE_PAGES)


def test_queued_reports_are_indexed_from_the_queues_of_a_release(sample, machine, proxy, rabbit, task):
    servers.load_broker(rabbit, sample.read("broker.json"), sample.read("reports.json"), task)
    machine.run("index", "--until-done", "--broker", rabbit.url, "--task", task)
    assert hits(machine, "common", task) == MANUAL_PAGES
    assert machine.ask("why", f"{MANUAL}/moved", "--task", task)["reason"] == "redirect"
    assert servers.take_messages(rabbit, f"crawlbus.{task}.dead-letters") == []
    assert proxy.visits == []


def test_queued_urls_are_crawled_into_reports_that_a_release_can_read(sample, machine, proxy, rabbit, task):
    def shapes(messages):
        found = {}
        for message in messages:
            report = json.loads(message["body"])
            stable = ("content_type", "content_encoding", "delivery_mode", "type")
            properties = [f"{name}={message['properties'].get(name)}" for name in stable]
            shape = [f"format={report['format']}", *properties, *surface.json_keys(report)]
            found[message["routing_key"], report.get("url")] = shape
        return found

    servers.load_broker(rabbit, sample.read("broker.json"), sample.read("fed-urls.json"), task)
    machine.run("fetch", "--until-done", "--delay", 0, "--broker", rabbit.url, "--task", task)
    assert len(proxy.fetched) == len(set(proxy.fetched))
    now = shapes(servers.take_messages(rabbit, f"crawlbus.{task}.documents"))
    assert {("page", TREE + path) for path in TREE_PAGES} <= now.keys()
    assert surface.lost(shapes(sample.read("reports.json")), now) == {}


def index_file(machine, name):
    kind = "warc" if "warc" in name else "jsonl"
    wiring = f'[fetcher]\nsources = ["{kind}"]\nstorages = ["index"]\n[sources.{kind}]\npath = "files/{name}"'
    machine.run("run", "-c", machine.save("replay.toml", wiring), "--task", kind)
    return kind


@pytest.mark.parametrize("name", ["pages.jsonl", "pages.jsonl.gz", "crawl.warc.gz"])
def test_a_stored_file_is_indexed_with_no_request(sample, machine, proxy, name):
    sample.copy("files", "files")
    task = index_file(machine, name)
    assert hits(machine, "common", task) == MANUAL_PAGES
    assert hits(machine, "haus lang:de", task) == ["/b"]
    assert machine.ask("why", f"{MANUAL}/gone", "--task", task)["reason"] == "not-found"
    assert proxy.visits == []


def test_files_logs_bodies_and_tables_are_added_to_and_lose_nothing(sample, machine, proxy):
    files = sample.copy("files", "files")
    proxy.routes[f"{MANUAL}/b"] = "<title>Rewritten</title><p>common</p>" + anchors("/new")
    proxy.routes[f"{MANUAL}/new"] = "<title>New</title><p>common newcomer</p>"
    machine.run("run", "-c", machine.save("storages.toml", STORAGES), "--data", "files/data")
    pages = sorted([*MANUAL_PAGES, "/new"])

    for name in ("pages.jsonl", "pages.jsonl.gz", "crawl.warc.gz", "fetch-log.tsv", "link-log.tsv"):
        assert (files / name).read_bytes().startswith((sample.folder / "files" / name).read_bytes()), name
    assert b"newcomer" in gzip.decompress((files / "pages.jsonl.gz").read_bytes())
    for name in ("pages.jsonl", "crawl.warc.gz"):
        assert hits(machine, "common", index_file(machine, name)) == pages

    def logged(name, *columns):
        rows = csv.DictReader((files / name).read_text().splitlines(), delimiter="\t")
        return [tuple(row[column] for column in columns) for row in rows]

    assert logged("fetch-log.tsv", "url", "outcome", "via").count((f"{MANUAL}/new", "page", f"{MANUAL}/b")) == 1
    assert logged("link-log.tsv", "source", "target").count((f"{MANUAL}/b", f"{MANUAL}/new")) == 1

    def bodies(folder):
        return {path.name for path in (folder / "bodies/manual.test").iterdir()}

    assert bodies(files) == bodies(sample.folder / "files") | {"new.html"}
    assert "Rewritten" in (files / "bodies/manual.test/b.html").read_text()

    with closing(sqlite3.connect(files / "pages.db")) as db:
        titles = db.execute("SELECT url, title FROM pages WHERE kind = 'page' ORDER BY url").fetchall()
    urls = [MANUAL + path for path in sorted([*pages, "/copy"])]  # only an index leaves duplicates out
    assert [url for url, _ in titles] == urls
    assert {(f"{MANUAL}/a", "Alpha"), (f"{MANUAL}/b", "Rewritten")} <= set(titles)


def test_an_index_of_a_release_completes_words(sample, machine):
    sample.copy("whoosh")
    with closing(SearchService(Workspace(machine.folder / "crawlbus-data"), SearchSettings())) as service:
        assert [hit.title for hit in service.search(SearchRequest("running ott", typing=True)).hits] == ["Alpha"]
