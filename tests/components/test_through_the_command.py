import signal
import sqlite3
import subprocess
from contextlib import closing

from components.archives import checked_records
from support.waiting import eventually
from support.website import Answer, anchors, moved

PNG = b"\x89PNG\r\n" + bytes(range(256))
EVERYTHING = """
[fetcher]
sources = ["seeds"]
filters = ["size"]
storages = ["index", "jsonl", "fetch-log", "link-log", "folder", "warc", "sql"]
delay = 0
retries = 0

[sources.seeds]
type = "url-file"
path = "urls.csv"

[filters.size]
max = 1000

[logs]
fetch = "out/fetched.tsv"
links = "out/links.tsv"

[storages]
jsonl.path = "out/pages.jsonl"
folder.path = "out/bodies"
warc.path = "out/site.warc.gz"
sql.url = "sqlite:///out/pages.db"
"""


def column(path, *places):
    return [tuple(line.split("\t")[place] for place in places) for line in path.read_text().splitlines()[1:]]


def home(visit):
    body = "<title>Home</title><p>common home</p>" + anchors("/a", "/logo.png", "/quiet", "/old", "/lost", "/long")
    return Answer(status=304) if visit.headers["If-None-Match"] else Answer(body, headers={"ETag": '"1"'})


def test_one_crawl_fills_every_storage_and_its_archive_rebuilds_the_index(machine, website):
    routes = {
        "/": home,
        "/a": "<title>A</title>common alpha",
        "/logo.png": Answer(PNG, content_type="image/png"),
        "/quiet": '<meta name="robots" content="noindex">common hush',
        "/old": moved("/a"),
        "/long": "common " * 200,
    }
    site, out = website(routes), machine.folder / "out"
    machine.save("urls.csv", f"Sites\r\nName;URL\r\nHome;{site.host}\r\n".encode("utf-16"))
    config = machine.save("all.toml", EVERYTHING)
    machine.run("run", "-c", config)

    outcomes = {"/": "page", "/a": "page", "/logo.png": "unsupported", "/quiet": "noindex", "/old": "redirect"}
    outcomes |= {"/lost": "not-found", "/long": "filtered"}
    expected = {site.url + path: outcome for path, outcome in outcomes.items()}
    assert dict(column(out / "fetched.tsv", 1, 2)) == expected
    assert (site.url + "/", site.url + "/a", "next") in column(out / "links.tsv", 1, 2, 3)
    with closing(sqlite3.connect(out / "pages.db")) as database:
        assert dict(database.execute("SELECT url, coalesce(reason, kind) FROM pages")) == expected
    bodies = {file.name: file.read_bytes() for file in (out / "bodies" / site.host.replace(":", "_")).iterdir()}
    assert set(bodies) == {"index.html", "a.html", "logo.png", "quiet.html"} and bodies["logo.png"] == PNG
    assert ("response", site.url + "/logo.png", PNG) in checked_records(out / "site.warc.gz")
    assert machine.hits("common") == ["/", "/a"]

    del site.routes["/a"]
    machine.run("run", "-c", config)
    assert (site.url + "/", "unchanged") in column(out / "fetched.tsv", 1, 2)
    replay = 'fetcher = { sources = ["warc"], storages = ["index"] }\nsources.warc.path = "out/site.warc.gz"'
    machine.run("run", "-c", machine.save("replay.toml", replay), "--task", "replay")
    assert machine.hits("common", "--task", "replay") == ["/"]


def test_a_folder_is_searchable_and_follows_deletions(machine):
    machine.save("docs/guide.md", "# Guide\n\ncommon install")
    doomed = machine.folder / machine.save("docs/old.html", "<title>Old</title>common legacy")
    config = 'fetcher = { sources = ["folder"], storages = ["index", "warc"] }\nsources.folder.path = "docs"'
    machine.run("run", "-c", machine.save("docs.toml", config))
    doomed.unlink()
    machine.run("run", "-c", "docs.toml")
    hits = machine.ask("search", "common")["hits"]
    assert [(hit["url"], hit["title"]) for hit in hits] == [((machine.folder / "docs/guide.md").as_uri(), "Guide")]
    assert machine.ask("why", doomed.as_uri())["reason"] == "not-found"


def test_a_slow_standard_input_is_crawled_as_it_comes_and_does_not_hold_up_a_stop(machine, website):
    site = website({"/a": "alpha", "/b": "beta"})
    job = machine.start("fetch", "--urls", "-", "--to", "out.jsonl", "--depth", 0, "--delay", 0, stdin=subprocess.PIPE)
    with job.process.stdin as pipe:
        for path in site.routes:
            pipe.write(f"{site.url}{path}\n".encode())
            pipe.flush()
            eventually(lambda path=path: path in site.fetched)
        job.process.send_signal(signal.SIGTERM)
        job.wait(128 + signal.SIGTERM, timeout=30)
