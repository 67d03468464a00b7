import json
from pathlib import Path

import pika
import pytest

from support.command import QUICK
from support.waiting import eventually, unused_port
from support.website import Answer, anchors, moved, text

PAGE = {"url": "http://a.example/", "title": "A", "text": "apples"}


@pytest.fixture
def site(website):
    home = "home" + anchors("/a", "/lost", "/down", "/old/x", "/" + "long" * 30)
    site = website({"/": home, "/a": "apples", "/down": Answer("", 500)})
    rules = ["[fetcher]", "retries = 0", "exclude = ['/old/']", "[filters.length]", "max = 99"]
    yield site, "\n".join([*rules, f'[hosts."{site.host}"]', 'synonyms = ["mirror.example"]'])


def test_why_and_status_after_a_crawl(cli, site):
    site, rules = site
    Path("a.toml").write_text(rules)
    summary = cli("crawl", site.url, *QUICK, "-c", "a.toml").stderr
    assert all(part in summary for part in ("2 pages indexed", "2 filtered", "1 not-found", "Could not fetch 1 URL"))

    def why(url):
        return cli.ask("why", url, "-c", "a.toml")

    found = why(f"{site.host}/a#part")
    assert (found["indexed"], found["via"], found["unchecked"]) == (True, site.url + "/", []) and found["tried_at"]
    assert why("http://mirror.example/a")["url"] == site.url + "/a"
    assert "a.toml:3" in why(site.url + "/old/x")["detail"]
    assert "a.toml:4" in why(site.url + "/" + "long" * 30)["detail"]
    for path, line in (("/old/unseen", "a.toml:3"), ("/" + "unseen" * 30, "a.toml:4")):
        assert why(site.url + path)["reason"] == "unknown" and line in why(site.url + path)["detail"]
    shown = cli("why", site.url + "/lost").stdout
    assert all(part in shown for part in ("is not indexed", "not-found", "Linked from", "Last tried"))

    status = cli.ask("status")
    assert (status["frontier"]["failed"], status["frontier"]["running"], status["index"]["documents"]) == (1, False, 2)
    shown = cli("status").stdout
    assert all(part in shown for part in ("finished", "2 pages searchable", "not-found", site.url + "/lost"))

    site.routes["/a"] = "pears"
    assert "0 new, 1 changed, 0 removed, 1 unchanged, 1 broken link." in cli("crawl", *QUICK, "-c", "a.toml").stderr
    assert "Forgot" in cli("reset").stdout
    assert cli.ask("status")["frontier"] is None and why(site.url + "/a")["indexed"]


def test_why_for_undiscovered_url(cli, website):
    site = website({"/": "home" + anchors("/a.html", "/b/"), "/a.html": "apples", "/b/": "pears"})
    cli("crawl", site.url, *QUICK, "--max-pages", 1)
    assert "may yet find it" in cli("why", site.url + "/c").stdout
    cli("crawl", *QUICK)
    meant = {"/index.html": "/", "/a": "/a.html", "/a.html?from=mail": "/a.html", "/b": "/b/"}
    typed = {site.url + path: site.url + known for path, known in meant.items()}
    for url, known in (typed | {f"https://{site.host}/b/": site.url + "/b/"}).items():
        answer = cli.ask("why", url)
        assert (answer["reason"], answer["notes"]) == ("unknown", [f"Did you mean {known}? That is indexed."])
    assert "give it as a seed" in cli("why", site.url + "/c").stdout
    assert "nothing from b.example" in cli("why", "https://b.example/").stdout


def test_why_with_one_half_says_what_it_could_not_check(cli, site):
    site, _ = site
    cli("fetch", site.url, *QUICK, "--retries", 0, "--to", "out.jsonl", "--data", "fetcher")
    cli("index", "--from", "out.jsonl", "--data", "indexer")
    for data in ("fetcher", "indexer"):
        reasons = [cli.ask("why", site.url + path, "--data", data)["reason"] for path in ("/a", "/lost", "/down")]
        assert reasons == ["indexed", "not-found", "failed"]
        assert site.url + "/lost" in cli("status", "--data", data).stdout
    assert "Not checked:  the index" in cli("why", site.url + "/a", "--data", "fetcher").stdout
    assert "frontier" in cli.ask("why", site.url + "/unseen", "--data", "indexer")["unchecked"][0]


def test_every_reason_is_known_on_the_indexers_machine(cli, website):
    pages = {
        "/d/a": ("indexed", "apples and pears " * 9 + anchors("far")),
        "/d/canonical": ("duplicate", '<link rel="canonical" href="a">apples'),
        "/d/shut": ("robots", "shut"),
        "/d/quiet": ("noindex", Answer("hush", headers={"X-Robots-Tag": "noindex"})),
        "/d/moved": ("redirect", moved("/d/a")),
        "/d/lost": ("not-found", Answer("", 410)),
        "/d/down": ("failed", Answer("", 500)),
        "/d/big": ("too-large", "big " * 999),
        "/d/logo": ("unsupported", Answer(b"\x89PNG\r\n\x1a\n\0", content_type="image/png")),
        "/d/old": ("filtered", "old"),
        "/d/secret": ("removed", "secret"),
        "/outside": ("scope", "outside"),
    }
    robots = text("User-agent: *\nDisallow: /d/shut")
    site = website({path: page for path, (_, page) in pages.items()} | {"/d/": anchors(*pages), "/robots.txt": robots})
    Path("a.toml").write_text("limits.page_bytes = 2000\n[fetcher]\ndepth = 1\nretries = 0\nexclude = ['x$',\n'/old']")
    cli("fetch", site.url + "/d/", *QUICK, "-c", "a.toml", "--to", "out.jsonl", "--data", "fetcher")
    cli("index", "--from", "out.jsonl")
    cli("remove", site.url + "/d/secret")

    expected = {path: (reason, site.url + "/d/") for path, (reason, _) in pages.items()}
    expected |= {"/d/far": ("depth", site.url + "/d/a"), "/d/unseen": ("unknown", None)}
    answers = {path: cli.ask("why", site.url + path) for path in expected}
    assert {path: (answer["reason"], answer["via"]) for path, answer in answers.items()} == expected
    for path, line in (("/d/big", 1), ("/d/far", 3), ("/d/old", 6)):
        assert f"a.toml:{line})" in answers[path]["detail"]


def test_waiting_crawl_is_distinguished_from_stopped_crawl(cli, machine, website):
    site = website({"/": Answer("", 429, headers={"Retry-After": "600"})})
    data = ("--data", machine.folder / "data")
    busy = (*data, "--task", "busy")
    job = machine.start("crawl", site.url, *QUICK, *busy)
    eventually(lambda: "it answered 429" in cli("status", *busy).stdout)
    shown = cli("status", *busy).stdout
    assert "Crawl:  running" in shown and "An indexer is running" in shown
    assert "since it answered 429" in cli("why", site.url, *busy).stdout
    assert "Another process" in cli("reset", *busy, status=1).stderr

    cli("crawl", website({"/": "apples"}).url, *QUICK, *data, "--task", "calm")
    assert [cli.ask("status", *data, "--task", task)["index"]["documents"] for task in ("busy", "calm")] == [0, 1]
    assert "--task: busy, calm." in cli("status", *data).stdout

    job.kill()
    eventually(lambda: "unfinished, and not running" in cli("status", *busy).stdout)
    answer = cli.ask("why", site.url, *busy)
    assert answer["reason"] == "queued" and "No crawl is running" in answer["notes"][-1]


def test_status_with_empty_task_or_unreachable_broker(cli):
    assert cli.ask("status") == {"frontier": None, "index": None, "broker": None, "sites": [], "unchecked": []}
    assert len(cli.ask("why", "a.example")["unchecked"]) == 2
    shown = cli("status", "--broker", f"amqp://me:hunter2@127.0.0.1:{unused_port()}/").stdout
    assert "Cannot reach the broker" in shown and "hunter2" not in shown
    away = ("--frontier", f"redis://:hunter2@127.0.0.1:{unused_port()}")
    for shown in (cli("status", *away).stdout, cli("why", "a.example", *away).stdout):
        assert "the frontier (" in shown and "hunter2" not in shown
    assert "no crawl progress" in cli("reset").stdout and not Path("crawlbus-data").exists()


def test_a_local_files_url_may_be_typed_without_escapes(cli):
    file = Path("pages/café menu.html").absolute()
    file.parent.mkdir()
    file.write_text("<title>Menu</title>apples")
    cli("index", "-D", "indexer.sources=folder", "-D", "sources.folder.path=pages")
    assert cli.ask("why", f"file://{file}")["indexed"] and cli.ask("why", file.as_uri())["indexed"]
    cli("remove", f"file://{file}")
    assert cli.ask("search", "apples")["total"] == 0


def test_remove_verify_and_reindex(cli):
    cli.index(PAGE)
    assert cli("remove", "a.example").stdout == "Removed http://a.example/\n"
    assert "already" in cli("remove", "a.example").stdout
    assert (cli.ask("search", "apples")["total"], cli.ask("why", PAGE["url"])["reason"]) == (0, "removed")
    assert "Restored" in cli("remove", "--undo", PAGE["url"]).stdout
    assert "agrees" in cli("verify").stdout
    for table_of_contents in Path().rglob("*.toc"):
        table_of_contents.write_bytes(b"")
    assert "--repair" in cli("verify", status=1).stderr
    assert "Repaired" in cli("verify", "--repair").stdout
    assert "1 page" in cli("reindex").stdout
    assert cli.ask("search", "apples")["total"] == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_queues_and_dead_letters(cli, rabbit, website):
    bus = ("--broker", rabbit.url, "--task", "cli-dead-letters")
    Path("urls.txt").write_text(website({"/": "home"}).url)
    assert "Put 1 URL on the queue" in cli("feed", "urls.txt", *bus).stderr
    with pika.BlockingConnection(pika.URLParameters(rabbit.url)) as connection:
        connection.channel().basic_publish("", "crawlbus.cli-dead-letters.urls", b"\x1b[2J\xff {")
    eventually(lambda: "2 URLs" in cli("status", *bus).stdout)
    assert "No fetcher takes the URLs" in cli("status", *bus).stdout
    assert "set aside as unreadable: 1" in cli("fetch", *QUICK, "--until-done", *bus).stderr
    eventually(lambda: "No indexer takes the reports" in cli("status", *bus).stdout)
    listing = cli("dead-letters", *bus)
    assert "[2J\\xff {" in listing.stdout and "\x1b" not in listing.stdout and "1 dead letter." in listing.stderr
    eventually(lambda: cli.ask("dead-letters", *bus)["total"] == 1)
    assert json.loads(cli("dead-letters", "--replay", "--json", *bus).stdout) == {"replayed": 1}
    eventually(lambda: cli.ask("status", *bus)["broker"]["urls"] == 1)
