"""The examples in the docs, run as they are written."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def save_examples(page, folder):
    """Each block that starts with a comment naming its file."""
    folder.mkdir(exist_ok=True)
    for content, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", (DOCS / page).read_text(), re.DOTALL):
        (folder / name).write_text(content)


def test_extending(machine, website):
    titles = {1: "Printer on fire", 2: "Draft reply", 3: "No coffee"}
    site = website({f"/ticket/{number}": f"<title>{title}</title>{title}" for number, title in titles.items()})
    save_examples("guides/extending.md", machine.folder / "elsewhere")  # not on the path: found beside mine.toml
    machine.env["TRACKER"] = site.url
    machine.run("run", "-c", "elsewhere/mine.toml", "-D", "fetcher.delay=0")

    with closing(sqlite3.connect(machine.folder / "crawlbus-data/tasks/default/titles.sqlite")) as db:
        assert db.execute("SELECT title FROM titles ORDER BY url").fetchall() == [(titles[1],), (None,), (titles[3],)]
    assert (
        "it is a draft (filter no-drafts, elsewhere/mine.toml:" in machine.ask("why", site.url + "/ticket/2")["detail"]
    )
    found = subprocess.check_output([sys.executable, "elsewhere/find.py"], cwd=machine.folder, text=True)
    assert found == f"Printer on fire {site.url}/ticket/1\n"


def test_configuration(cli, website, monkeypatch):
    save_examples("configuration.md", Path())
    Path("urls.txt").write_text(website({"/": "apples"}).url)
    monkeypatch.setenv("WIKI_TOKEN", "hunter2")
    assert "1 page indexed" in cli("run", "-c", "site.toml", "-D", "fetcher.delay=0").stderr
    assert cli.ask("search", "apples", "-c", "site.toml")["total"] == 1 and "apples" in Path("pages.jsonl").read_text()
    monkeypatch.setenv("CRAWLBUS_BROKER", "amqp://localhost/")
    assert 'storages = ["amqp"]' in cli("config", "-c", "site.toml", "-c", "fetcher.toml").stdout
    Path("urls.txt").unlink()
    assert "site.toml:12: the source seeds reads urls.txt, which does not" in cli("config", "-c", "site.toml").stderr
    assert "site.toml:12: sources.seeds.path: Cannot read" in cli("run", "-c", "site.toml", status=2).stderr
    assert 'sources = ["amqp"]' in cli("config", "-c", "indexer.toml").stdout


def test_sources_and_storages(cli, website, monkeypatch):
    save_examples("sources-and-storages.md", Path())
    Path("urls.csv").write_text("name,url\nhome," + website({"/": "apples"}).url)
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    assert "hunter2" not in cli("config", "-c", "stores.toml").stdout
    cli("run", "-c", "stores.toml", "-D", "fetcher.delay=0", "-D", "storages.sql.url=sqlite:///pages.db")
    assert [file.read_text() for file in Path("bodies").glob("*/index.html")] == ["apples"]

    Path("build/html").mkdir(parents=True)
    Path("build/html/long.html").write_text("pears " * 40)
    Path("build/html/short.html").write_text("pears")
    cli("run", "-c", "folder.toml", "-c", "pages.toml")
    assert [hit["url"] for hit in cli.ask("search", "pears")["hits"]] == ["https://docs.example.org/long.html"]


def test_search(machine, website):
    site = website({"/": "<title>Indexes</title>Creating an index", "/other": "An index"})
    machine.crawl(site.url)
    save_examples("search.md", machine.folder)
    found = subprocess.check_output([sys.executable, "quick.py"], cwd=machine.folder, text=True)
    assert found == f"1 pages\nIndexes {site.url}/\n"
