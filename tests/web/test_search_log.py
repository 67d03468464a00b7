"""What the search log counts, what it forgets, and how it is shown."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from crawlbus.searches import store
from crawlbus.searches.recorder import SearchRecorder
from crawlbus.searches.store import Search, add_searches, summarize, today
from crawlbus_indexer.search.results import Results
from crawlbus_shared.workspace import Workspace

PAGE = {"format": 1, "kind": "page", "version": 1, "url": "http://docs.test/", "title": "VPN", "text": "use wireguard"}
NOTHING = Results("", 0, False, None, [])


@pytest.fixture
def workspace(machine):
    return Workspace(machine.folder / "crawlbus-data")


def searched(workspace, query, days_ago=0, count=1, outcome="hits"):
    add_searches(workspace, {Search(today() - timedelta(days_ago), query, outcome): count})


def counts(rows):
    return {row["query"]: row["count"] for row in rows}


def stored_bytes(workspace):
    return b"".join(path.read_bytes() for path in workspace.folder.glob("searches.sqlite*"))


def in_own_loop(coroutine):
    """The browser tests keep an event loop in the main thread."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, coroutine).result()


def test_finished_searches_are_counted_and_keystrokes_are_not(machine, serve, command, workspace):
    machine.run("index", "--from", machine.save("pages.jsonl", json.dumps(PAGE)))
    front = serve("-D", "serve.log_searches=true")
    assert "No searches in this period" in front.text("/searches")
    front.get("/", headers={"X-Forwarded-For": "192.0.2.7", "User-Agent": "Secret"}, q=" WireGuard\t")
    front.search("wireguard", typing=1, finished=1)
    call = {"name": "search", "arguments": {"query": "wireguard"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    assert "docs.test" in front.client.post("/mcp", json=message, headers={"Accept": "application/json"}).text
    for query in ("Cafe\u0301", "café", "wireguard  zeppelin", "<blink>\x1b", "ftp://me:hunter2@h/"):
        front.search(query)

    for route in ("/", "/api/search"):
        for parameters in ({"typing": 1}, {"finished": 0}, {"page": 2, "offset": 10}, {"q": " "}):
            front.get(route, **{"q": "wireguard"} | parameters)
        front.get(route, headers={"Sec-Purpose": "prefetch;prerender"}, q="wireguard")
        front.client.head(route, params={"q": "wireguard"})
    front.get("/tree", q="wireguard")

    page = front.page("/searches")
    assert "<blink>" in page.xpath("//*[@id='no-hits']//bdi/text()") and not page.xpath("//blink")
    front.get("/" + page.xpath("//*[@id='top']//@href")[0].removeprefix("./"))
    front.get("/searches", 400, days=91)
    front.search("last")
    front.stop()
    log = json.loads(command(machine, "searches", "--json").out)
    no_hits = {"café": 2, "<blink>": 1, "ftp://me:***@h/": 1, "last": 1}
    assert counts(log["top"]) == {"wireguard": 3, "wireguard zeppelin": 1} | no_hits
    assert counts(log["no_hits"]) == no_hits and counts(log["partial"]) == {"wireguard zeppelin": 1}
    assert not [secret for secret in (b"192.0.2", b"127.0", b"Secret", b"hunter2") if secret in stored_bytes(workspace)]


def test_nothing_is_stored_by_default(library, command):
    library.search("otter")
    assert "log_searches = true" in library.text("/searches")
    printed = command(library.machine, "searches", "--json")
    assert json.loads(printed.out)["top"] == [] and "log_searches = true" in printed.err
    assert not list(library.machine.folder.rglob("searches.*"))


def test_trend_compares_two_weeks_in_any_period(machine, command, workspace):
    for days_ago, count in (0, 1), (6, 2), (7, 4), (13, 8), (14, 16):
        searched(workspace, "vpn", days_ago, count, "no_hits" if days_ago else "hits")
    searched(workspace, "earlier", 8)
    week = json.loads(command(machine, "searches", "--json", "--days", 7).out)
    assert week["top"] == [{"query": "vpn", "count": 3, "last_7_days": 3, "previous_7_days": 12}]
    assert [(day["count"], day["no_hits"]) for day in week["days"]] == [(2, 2), *[(0, 0)] * 5, (1, 0)]
    lines = [line.split() for line in command(machine, "searches", "--limit", 1).out.splitlines()]
    assert [line for line in lines if line and line[0].isdigit()] == [
        ["31", "3", "12", "vpn"],
        ["30", "2", "12", "vpn"],
    ]


def test_old_searches_are_erased_even_with_the_log_off(workspace):
    searched(workspace, "remembered", 89)
    searched(workspace, "forgotten", 90)
    assert b"forgotten" in stored_bytes(workspace)
    in_own_loop(SearchRecorder(workspace, is_enabled=False).flush())
    assert b"forgotten" not in stored_bytes(workspace)
    assert [row.query for row in summarize(workspace, 90, 10).top] == ["remembered"]


def test_past_the_daily_limit_new_queries_count_only_in_totals(workspace, monkeypatch):
    monkeypatch.setattr(store, "MAX_QUERIES_A_DAY", 2)
    for query in "abcda":
        searched(workspace, query)
    summary = summarize(workspace, 1, 10)
    assert [(row.query, row.count) for row in summary.top] == [("a", 2), ("b", 1)] and summary.total == 5


def test_damaged_log_is_reported_once_and_counts_wait(workspace, caplog):
    (path := workspace.create() / "searches.sqlite").write_text("not a database " * 20)

    async def use():
        recorder = SearchRecorder(workspace, is_enabled=True)
        for _ in range(2):
            recorder.count("vpn", NOTHING)
            await recorder.flush()
        assert caplog.text.count("The search log cannot be written") == 1 and recorder.problem
        path.unlink()
        await recorder.flush()
        assert recorder.problem is None

    in_own_loop(use())
    assert summarize(workspace, 90, 10).total == 2


def test_newer_format_is_left_alone(machine, command, workspace):
    searched(workspace, "old", 100)
    with closing(sqlite3.connect(workspace.folder / "searches.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = stored_bytes(workspace)
    assert "upgrade" in command(machine, "searches", status=1).err.lower() and stored_bytes(workspace) == before


def test_log_survives_reset_and_backup_but_restore_forgets_what_is_old(machine, command, workspace):
    searched(workspace, "remembered")
    searched(workspace, "forgotten", 90)
    command(machine, "reset")
    assert "searches" not in command(machine, "backup", "all.tar").err
    command(machine, "restore", "all.tar", "--task", "copy")
    assert b"forgotten" not in stored_bytes(Workspace(workspace.data, "copy"))
    assert counts(json.loads(command(machine, "searches", "--json", "--task", "copy").out)["top"]) == {"remembered": 1}
