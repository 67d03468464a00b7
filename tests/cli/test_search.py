import json
import subprocess
import sys
from pathlib import Path

from crawlbus import Page, Workspace
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.catalog.catalog import Catalog
from support.command import EXECUTABLE

HOSTILE = "\x1b]0;owned\x07 \x9b31m [red]marmot[/red] \u202e"
PAGES = [
    {"url": "http://a.example/cats", "title": "Cats", "text": "pets that purr"},
    {"url": "http://a.example:81/@dogs", "title": "Dogs", "text": "pets that bark"},
    {"url": "http://a.example/odd", "title": HOSTILE, "text": f"first\nBurrows\n{HOSTILE} digs"}
    | {"sections": [{"title": "Burrows", "anchor": "burrows", "start": 6, "level": 2}]},
]


def titles(result):
    return sorted(hit["title"] for hit in result["hits"])


def test_queries_as_people_type_them(cli):
    cli.index(*PAGES)
    assert titles(cli.ask("search", "pets", "purr")) == ["Cats"]
    assert titles(cli.ask("search", "-cats", "--limit=5", "pets")) == ["Dogs"]
    assert titles(cli.ask("search", "-bark pets", "-D", "task=default")) == ["Cats"]
    assert json.loads(cli("search", "--json", "--", "--limit", "-h").stdout)["query"] == "--limit -h"
    assert cli.ask("search", "")["hits"] == []
    assert cli.ask("search", "caf\udce9")["query"] == "caf\ufffd"
    assert "Did you mean '--json'?" in cli("search", "pets", "--jsno").stderr

    Path("q.txt").write_bytes("purr\r\n\r\n  bark \r\nnothing".encode("utf-16"))
    lines = cli("search", "--queries", "q.txt", "--json").stdout.splitlines()
    assert [titles(json.loads(line)) for line in lines] == [["Cats"], ["Dogs"], []]


def test_a_pipe_gets_plain_hits_and_nothing_else(cli):
    cli.index(*PAGES)
    assert cli("search", "bark").stdout == "1.  Dogs\n    http://a.example:81/@dogs\n    pets that bark\n\n"
    assert "--offset 1" in cli("search", "pets", "--limit", 1).stderr
    assert cli("search", "pets", "--offset", 1).stdout.startswith("2. ")
    assert "partial" in cli("search", "bark", "zeppelin").stderr
    missed = cli("search", "marmoot")
    assert not missed.stdout and "Did you mean: marmot" in missed.stderr
    for flags in ([], ["--json"]):
        shown = cli("search", "marmot", *flags).stdout
        assert "[red]marmot[/red]" in shown and not set(shown) & set("\x1b\x07\x9b\u202e")


def test_in_a_process_of_its_own(cli, machine, on_terminal):
    cli.index(*PAGES)
    data = ("--data", str(Path("crawlbus-data").resolve()))

    drawn = on_terminal("search", "digs", *data)
    assert "\x1b[1;33mdigs\x1b[0m" in drawn and "http://a.example/odd#burrows" in drawn
    assert "[red]marmot[/red]" in drawn and "\x1b]" not in drawn

    command = [sys.executable, "-X", "importtime", "-m", "crawlbus", "search", "pets", *data]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "sqlite3" in imported and not imported & {"asyncio", "rich", "httpx", "lxml", "pika", "crawlbus_fetcher"}

    with subprocess.Popen(
        [EXECUTABLE, "search", "pets", *data], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as head:
        head.stdout.close()
        assert (head.stderr.read(), head.wait()) == (b"", 141)


def test_without_an_index(cli):
    assert "crawlbus crawl" in cli("search", "pets", status=1).stderr


def test_each_query_on_standard_input_is_answered_at_once(cli):
    cli.index(*PAGES)
    command = [EXECUTABLE, "search", "--queries", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as search:
        for query, title in (("purr", "Cats"), ("bark", "Dogs")):
            print(query, file=search.stdin, flush=True)
            assert titles(json.loads(search.stdout.readline())) == [title]


def test_pages_that_are_stored_and_not_yet_searchable_are_mentioned(cli):
    cli.index(*PAGES)
    assert "behind" not in cli("search", "pets").stderr
    with Catalog(Workspace(Path("crawlbus-data"))) as catalog:
        writer.record(catalog, [Page(url="http://a.example/owls", version=1, title="Owls", text="pets that hoot")])
    assert "behind by 1 page" in cli("search", "hoot").stderr
