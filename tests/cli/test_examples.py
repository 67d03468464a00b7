"""The examples in the docs, run as they are written."""

import json
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest

from support.command import EXECUTABLE
from support.waiting import accepts_connections, eventually, unused_port

DOCS = Path(__file__).parents[2] / "docs"


def save_examples(page, folder):
    """Save each code block that starts with a comment naming its file."""
    folder.mkdir(exist_ok=True)
    for content, name in re.findall(r"```\w+\n(# ([\w@]+\.\w+)\n.*?)```", (DOCS / page).read_text(), re.DOTALL):
        (folder / name).write_text(content)


def get(port, path, **headers):
    eventually(lambda: accepts_connections(port))
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read().decode()


def test_tutorial(machine, website):
    home = '<a href="index.html">Home</a> <a href="sql-createindex.html">Create</a> <a href="vacuum">Vacuum</a>'
    pages = {"/sql-createindex.html": "<title>CREATE INDEX</title>Concurrently", "/vacuum": "<title>VACUUM</title>Tidy"}
    site = website({"/": home, "/index.html": home, **pages})
    tutorial = (DOCS / "tutorial.md").read_text().replace("http://127.0.0.1:8000", site.url)
    *commands, serve = map(shlex.split, re.findall(r"(?m)^\$ crawlbus (.*)", tutorial))

    printed = "".join(job.stdout + job.stderr for job in (machine.run(*command) for command in commands))
    for line in [
        f"1.  CREATE INDEX\n    {site.url}/sql-createindex.html",
        "Did you mean: vacuum",
        f"duplicate: has the same content as {site.url}/",
        "Changes: 0 new, 0 changed, 0 removed",
    ]:
        assert line in tutorial and line in printed
    port = unused_port()
    machine.start(*serve, "--port", port)
    assert "CREATE INDEX" in get(port, "/?q=concurrently")


def test_service(machine, website):
    save_examples("guides/service.md", machine.folder)
    site = website({"/": "apples"})
    config = machine.folder / "crawlbus.toml"
    config.write_text(config.read_text().replace("https://docs.example.org", site.url))
    machine.env |= {"CRAWLBUS_DATA": "data", "CRAWLBUS_TOKEN": "0123456789abcdef"}
    command = re.search(r"ExecStart=\S+ (.*)", (machine.folder / "crawlbus@.service").read_text())[1]
    command, port = command.replace("/etc/crawlbus/", ""), unused_port()

    crawl = machine.start(*command.replace("%i", "crawl").split())
    serve = machine.start(*command.replace("%i", "serve").split(), "--port", port)
    eventually(lambda: machine.run("search", "apples", status=None).stdout.startswith("1."))
    assert json.loads(get(port, "/api/search?q=apples", Host="search.example.org"))["total"] == 1
    for job in crawl, serve:
        assert job.process.poll() is None
        job.process.terminate()
        job.wait(0)


@pytest.mark.extended
def test_operating(machine, website):
    site = website({"/news/": '<a href="2019/party">News</a>'}, fallback=lambda visit: f"<main>at {visit.path}</main>")
    guide = (DOCS / "guides/operating.md").read_text().replace("https://example.org", site.url)
    guide = re.sub(r"/(?:etc|var/lib|var/backups)/crawlbus/?", "./", guide)
    config = re.search(r"(?s)```toml\n(.*?)```", guide)[1]
    machine.save("sites.toml", config)
    machine.save("new.toml", config.replace("/drafts/", "/2019/"))

    service = machine.start(*re.search(r"ExecStart=\S+ (.*)", guide)[1].split(), "--log-format", "json")
    eventually(lambda: "The crawl is done" in service.stderr, 60)
    printed = [machine.run(*line.split()) for line in re.findall(r"(?m)^crawlbus (.*)", guide)]
    for part in ("main matches 1 element", "Handbook", "Removed 1 page", "Restored 1 page", "Handed 1 URL"):
        assert any(part in job.stdout + job.stderr for job in printed)
    eventually(lambda: machine.hits("canteen", "--data", "."))
    service.process.terminate()
    service.wait()

    machine.save("sites.toml", re.sub("every = .*", "", config))
    for line in re.findall(r"(?m)^0 \d \* \* \* crawlbus \S+ (.*)", guide):
        command = f"{shlex.quote(str(EXECUTABLE))} {line}".replace("\\%", "%")
        subprocess.run(["sh", "-c", command], cwd=machine.folder, env=machine.env, check=True)
    (backup,) = machine.folder.glob("*.tar.gz")
    machine.run("restore", backup)
    assert machine.hits("party OR canteen") == ["/canteen/", "/news/2019/party"]


def test_backup_without_the_index(machine, website):
    machine.crawl(website({"/": "apples"}).url)
    guide = (DOCS / "guides/backup.md").read_text()
    pack, unpack = map(shlex.split, re.findall(r"(?m)^tar .*", guide))
    exclude = shlex.split(re.search(r"`(--exclude.*?)`", guide)[1])
    subprocess.run([*pack[:-1], *exclude, pack[-1]], cwd=machine.folder, check=True)
    shutil.rmtree(machine.folder / "crawlbus-data")

    subprocess.run(unpack, cwd=machine.folder, check=True)
    assert not list(machine.folder.rglob("index-*"))
    machine.run("verify", "--repair")
    assert machine.hits("apples") == ["/"]


def test_intranet(cli, monkeypatch):
    save_examples("guides/intranet.md", Path())
    for name in "WIKI_PASSWORD", "DOCS_TOKEN", "CLIENT_SECRET", "PROXY_PASSWORD":
        monkeypatch.setenv(name, "hunter2")
    printed = cli("config", *(f"-c{name}.toml" for name in ("form", "challenge", "credentials", "proxy"))).stdout
    assert 'auth = "digest"' in printed and "id.example.org/token" in printed
    assert "wiki.example.org" in printed and "proxy" in printed and "hunter2" not in printed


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
    assert found == f"1 pages\nIndexes {site.url}/\nCreating an index\n"
