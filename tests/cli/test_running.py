import base64
import errno
import json
import logging
import signal
from pathlib import Path

import pytest

from crawlbus.failures import explain_failure
from crawlbus.output import prepare_streams
from crawlbus_shared.items import Page
from crawlbus_shared.page_filters import Size
from crawlbus_shared.pipeline import NamedFilter, apply_filters
from support.command import QUICK
from support.waiting import eventually, unused_port
from support.website import Answer, tree

MINE = """
import asyncio, pathlib, sys, time
from crawlbus import Batch, Link, Page

class Storage:
    def __init__(self, does, token=""):
        self.does, self.token = does, token

    async def store(self, batch):
        pathlib.Path("storing").touch()
        if self.does == "raise":
            raise RuntimeError(f"{self.token} was refused")
        if self.does == "cancel":
            raise asyncio.CancelledError
        if self.does == "exit":
            sys.exit()
        if self.does == "wait":
            await asyncio.sleep(3600)
        if self.does == "block":
            time.sleep(3600)

    def close(self):
        pathlib.Path("closed").touch()

class Source:
    def __init__(self, urls):
        self.urls = urls

    async def read(self):
        urls, self.urls = self.urls, None
        return urls and Batch([Link(url) if url else url for url in urls])

class Filter:
    def __call__(self, link):
        return 1 / 0

class Pages:
    produces = (Page,)

    def __init__(self, version=1, title=None):
        self.page = Page(url="http://a.example/", version=version, title=title, text="apples")

    async def read(self):
        page, self.page = self.page, None
        return page and Batch([page])

class Retitle:
    def __init__(self, title=None):
        self.title = title

    def __call__(self, page: Page):
        page.title = self.title
        return page
"""


def with_storage(does):
    defines = ("fetcher.storages=mine", "storages.mine.type=mine:Storage", f"storages.mine.does={does}")
    return [part for define in defines for part in ("-D", define)]


def with_source(urls):
    return ("-D", "fetcher.sources=mine", "-D", f"sources.mine={{type='mine:Source', urls={urls}}}")


@pytest.fixture
def mine(cli):
    Path("mine.py").write_text(MINE)


def test_a_fault_in_a_users_component_is_named_and_loses_nothing(cli, mine, website):
    site = website(tree(3))
    failed = cli("fetch", site.url, *QUICK, *with_storage("raise"), "-D", "storages.mine.token=hunter2", status=1)
    assert "storage mine" in failed.stderr and "mine.py:12: RuntimeError: *** was refused" in failed.stderr
    assert Path("closed").exists()
    assert "Fetched 3 pages" in cli("fetch", *QUICK, *with_storage("nothing")).stderr
    faulty = ("--to", "out.jsonl", "--task", "other")
    assert "ZeroDivisionError" in cli("fetch", site.url, *faulty, "-D", "fetcher.filters=mine:Filter", status=1).stderr
    assert "gave a str" in cli("fetch", *faulty, *with_source([""]), status=1).stderr


@pytest.mark.parametrize(("does", "cause"), [("cancel", "CancelledError"), ("exit", "SystemExit")])
def test_a_storage_that_is_cancelled_or_exits_has_not_stored_its_batch(cli, mine, website, does, cause):
    site = website(tree(1))
    failed = cli("fetch", site.url, *QUICK, *with_storage(does), status=1)
    assert "storage mine" in failed.stderr and cause in failed.stderr
    assert cli.ask("status")["frontier"]["done"] == 0


@pytest.mark.parametrize(
    ("pages", "filters", "hint"),
    [
        ("", "[]", "source mine"),
        (", title='A', version=1.5", "[]", "`version`"),
        (", title='A', version=-1", "[]", "version is not from 0"),
        (", title='A'", "mine:Retitle", "filter mine:Retitle"),
    ],
)
def test_invalid_page_from_plugin_names_the_plugin(cli, mine, pages, filters, hint):
    wiring = ("-D", "indexer.sources=mine", "-D", f"sources.mine={{type='mine:Pages'{pages}}}")
    assert hint in cli("index", *wiring, "-D", f"indexer.filters={filters}", status=1).stderr


def test_a_filter_may_change_a_page_in_place(cli, mine):
    Path("a.toml").write_text("""
        indexer = { sources = ["pages"], filters = ["retitle"] }
        sources.pages = { type = "mine:Pages", title = "Old" }
        filters.retitle = { type = "mine:Retitle", title = "New" }
    """)
    cli("index", "-c", "a.toml")
    assert cli.ask("search", "apples")["hits"][0]["title"] == "New"


def test_a_users_source_need_not_normalise_its_links(cli, mine, website):
    site = website(tree(1))
    result = cli("fetch", "--to", "out.jsonl", *QUICK, *with_source([f"{site.host}#top", "mailto:a"]))
    assert site.fetched == ["/"] and "Skipped mailto:a" in result.stderr


def test_seed_password_is_used_but_never_stored_or_shown(cli, website):
    expected = "Basic " + base64.b64encode(b"me:hunter2").decode()
    site = website({"/": lambda visit: "in" if visit.headers["Authorization"] == expected else Answer("", 401)})
    result = cli("fetch", f"http://me:hunter2@{site.host}/", *QUICK, "--to", "out.jsonl")
    assert "Fetched 1 page" in result.stderr and "hunter2" not in result.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_run_without_index_counts_reports(cli):
    cli.index({"url": "http://a.example/", "title": "A", "text": "a"}, {"url": "http://b.example/", "kind": "gone"})
    Path("a.toml").write_text("""
        indexer = { sources = ["jsonl"], storages = ["jsonl"] }
        sources.jsonl.path = "in.jsonl"
        storages.jsonl.path = "out.jsonl"
    """)
    totals, skipped = cli("run", "-c", "a.toml").stderr.splitlines()
    assert totals.startswith("Received 1 page in") and skipped == "Skipped 1: 1 removed."


def test_expected_failures_exit_1(cli, website):
    dead = f"127.0.0.1:{unused_port()}"
    assert dead in cli("fetch", dead, "--retries", 0, "--to", "out.jsonl", status=1).stderr
    Path("a-file").touch()
    assert "a-file" in cli("fetch", website().url, "--to", "out.jsonl", "--data", "a-file", status=1).stderr


def test_full_disk_is_recognised_inside_exception_group():
    full = OSError(errno.ENOSPC, "No space left on device", "out.jsonl")
    failure = explain_failure(ExceptionGroup("", [KeyError(), ExceptionGroup("", [full])]))
    assert str(failure).startswith("out.jsonl: No space left on device. Free some space")
    assert explain_failure(ExceptionGroup("", [KeyError()])) is None


def test_a_bug_in_a_built_in_filter_keeps_its_type():
    broken = Size()
    broken.min = None
    page = Page(url="http://a.test/", version=1, title="", text="words")
    with pytest.raises(TypeError):
        apply_filters(page, [NamedFilter(broken, "filter size", (Page,))])


def test_a_logged_bug_shows_its_traceback(capsys):
    prepare_streams()
    try:
        len(None)
    except TypeError:
        logging.getLogger("crawlbus.web.app").exception("/ failed.")
    assert "len(None)" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [[], ["--verbose"], ["--verbose", "--log-format", "json"]])
def test_debug_messages_need_verbose(cli, monkeypatch, flags):
    def run_job(job):
        logging.getLogger("crawlbus_fetcher.parsers.pool").debug("first\nsecond")
        return 0

    monkeypatch.setattr("crawlbus.cli.commands.index.run_job", run_job)
    stderr = cli("index", "--from", "in.jsonl", *flags).stderr
    if "json" in flags:
        assert json.loads(stderr)["message"] == "first\nsecond"
    else:
        assert stderr == ("debug: first\n  second\n" if flags else "")


def test_interrupted_job_resumes(machine, website):
    site = website(tree(30), latency=0.2)
    job = machine.start("fetch", site.url, "--delay", 0, "--to", "out.jsonl")
    eventually(lambda: len(site.fetched) > 1)
    site.latency = 2
    assert machine.ask("status")["frontier"]["running"]
    assert "Another process" in machine.run("fetch", site.url, "--to", "other.jsonl", status=1).stderr
    job.process.send_signal(signal.SIGINT)
    assert "again to go on" in job.wait(130).stderr and "Fetched" in job.stderr
    site.latency = 0
    machine.run("fetch", *QUICK, "--to", "out.jsonl")
    assert len(set(site.fetched)) == 30 and site.fetched.count("/") == 1


def test_a_service_exits_0_on_a_signal_even_while_its_broker_is_away(machine, website):
    site = website(tree(1))
    refreshing = machine.start("fetch", site.url, "--every", "1h", "--to", "out.jsonl")
    waiting = machine.start("index", "--broker", f"amqp://127.0.0.1:{unused_port()}/")
    eventually(lambda: site.fetched and waiting.stderr)
    for job in (refreshing, waiting):
        job.process.terminate()
        assert "without waiting" not in job.wait(0).stderr and "Done" not in job.stderr


def stuck_job(machine, website, does):
    machine.save("mine.py", MINE)
    job = machine.start("fetch", website(tree(1)).url, *with_storage(does))
    eventually((machine.folder / "storing").exists)
    job.process.terminate()
    return job


def test_stuck_storages_do_not_delay_shutdown(machines, website):
    waiting, blocking = machines("waiting"), machines("blocking")
    jobs = stuck_job(blocking, website, "block"), stuck_job(waiting, website, "wait")
    assert all("again to go on" in job.wait(143).stderr for job in jobs)
    assert "without waiting" in jobs[0].stderr and (waiting.folder / "closed").exists()


def test_terminal_shows_live_progress_and_restores_cursor(website, on_terminal):
    site = website(tree(6), latency=0.15)
    drawn = on_terminal("fetch", site.url, "--delay", "0", "--to", "out.jsonl")
    assert "queued, 0 failed" in drawn and "pages/s" in drawn
    assert drawn.rindex("\x1b[?25l") < drawn.rindex("\x1b[?25h") < drawn.index("Fetched 6 pages")


def test_progress_is_logged_periodically(cli, website, monkeypatch):
    monkeypatch.setattr("crawlbus.runtime.monitor.LOG_INTERVAL", 0)
    logged = cli("fetch", website(tree(8), latency=0.15).url, "--delay", 0, "--to", "out.jsonl").stderr
    assert " done, " in logged and "\x1b" not in logged
