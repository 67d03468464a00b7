"""Repeated, late, unreadable and newer input, and a second writer, as the commands meet them."""

import sqlite3
from contextlib import closing

import pytest
from pika.exceptions import ChannelClosedByBroker

from faults.kill_loop import publish
from support.command import QUICK
from support.waiting import eventually
from support.website import tree

END = {"kind": "end"}


def report(kind, path, version, text=""):
    return {"kind": kind, "url": f"http://site.test{path}", "version": version, "title": "", "text": text}


@pytest.fixture
def bus(rabbit, task):
    return "--broker", rabbit.url, "--task", task


@pytest.fixture
def indexer(machine, bus, rabbit, task):
    """Runs as a service, and has made its queue."""
    job = machine.start("index", *bus)

    def has_consumer():
        with rabbit.channel() as channel:
            return channel.queue_declare(f"crawlbus.{task}.documents", passive=True).method.consumer_count

    def is_ready():
        try:
            return has_consumer()
        except ChannelClosedByBroker:
            return False

    eventually(is_ready, 120)
    return job


def test_repeated_reordered_late_and_unreadable_reports(machine, indexer, bus, rabbit, task, rng):
    newest = [report("page", "/a", 3, "moth fresh"), report("gone", "/b", 5), report("page", "/c", 7, "wren fresh")]
    others = [report("page", "/a", 2, "stale"), report("page", "/b", 4, "stale"), report("gone", "/c", 6)]
    mixed = 2 * [*newest, *others, report("failed", "/a", 9)]
    rng.shuffle(mixed)
    publish(rabbit, task, b"\xff garbage", *mixed, report("page", "/last", 1, "last"))
    eventually(lambda: machine.run("search", "last", "--task", task, status=None).stdout.count("/last"), 120)
    indexer.kill()
    publish(rabbit, task, *others, END)
    machine.run("index", *bus, "--until-done")
    assert machine.hits("fresh OR stale", "--task", task) == ["/a", "/c"]
    assert machine.hits("fresh", "--task", task) == ["/a", "/c"]
    assert [letter["body"] for letter in machine.ask("dead-letters", *bus)["dead_letters"]] == [r"\xff garbage"]
    assert machine.ask("dead-letters", "--replay", *bus) == {"replayed": 1}


def test_a_newer_message_stops_the_indexer_and_stays(machine, indexer, bus, rabbit, task):
    publish(rabbit, task, {"format": 99, "kind": "hologram"}, END)
    assert "upgrade crawlbus" in indexer.wait(1).stderr.lower()
    expected = {"documents": 2, "urls": 0, "dead_letters": 0, "fetchers": 0, "indexers": 0}
    eventually(lambda: machine.ask("status", *bus)["broker"] == expected)


def test_a_second_writer_is_refused_and_the_first_is_unharmed(changing_site, machine):
    site = changing_site(20)
    site.allow(5)
    first = machine.start("crawl", site.url, *QUICK)
    eventually(lambda: site.held, 120)
    for second in (("fetch", site.url, "--to", "-"), ("index", "--from", "-"), ("reindex",), ("reset",)):
        assert "Another process is writing" in machine.run(*second, status=1).stderr
    site.allow()
    first.wait()
    assert not site.compare(machine)


def test_removal_guard_works_across_broker(machines, website, bus, task):
    site, fetcher, indexer = website(tree(30)), machines("fetcher"), machines("indexer")
    fetch = "fetch", site.url, *QUICK, *bus
    fetcher.run(*fetch)
    site.routes = {"/": "common notice"}
    assert "--allow-removals" in fetcher.run(*fetch, status=1).stderr
    indexer.run("index", *bus, "--until-done")
    assert indexer.hits("common", "--task", task) == sorted(tree(30))
    fetcher.run(*fetch, "--allow-removals")
    indexer.run("index", *bus, "--until-done")
    assert indexer.hits("common", "--task", task) == ["/"]


def make_newer(path):
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 999")
    else:
        path.write_text("999\n" if path.name == "FORMAT" else '{"format": 999}')


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "part",
    ["FORMAT"]
    + [
        pytest.param(f"tasks/default/{name}", marks=pytest.mark.extended)
        for name in ("catalog.sqlite", "frontier.sqlite", "index.json")
    ],
)
def test_a_newer_data_folder_is_left_untouched(machine, website, part):
    site, data = website(tree(3)), machine.folder / "crawlbus-data"
    machine.crawl(site.url)
    make_newer(data / part)
    before = snapshot(data)
    commands = [("crawl", site.url), ("status",)]
    if "frontier" not in part:
        commands += [("search", "common"), ("reindex",), ("verify", "--repair"), ("remove", site.url)]
    if "frontier" in part or part == "FORMAT":
        commands.append(("reset",))
    for command in commands:
        assert "upgrade crawlbus" in machine.run(*command, status=1).stderr.lower(), command
        assert snapshot(data) == before, command
