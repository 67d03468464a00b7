"""What is read from a drawn page, when, and what a bad page costs."""

import os
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.command import QUICK
from support.redis import Redis
from support.scripted import PROSE, application, script, shell
from support.waiting import eventually
from support.website import Answer, anchors, text

COMPONENT = """customElements.define("x-card", class extends HTMLElement { constructor() { super();
    this.attachShadow({mode: "open"}).innerHTML = "<p>before <slot>unused</slot> after</p><a href=/timer>more</a>" } });
    show("<x-card>slotted</x-card>")"""


def descendants(pid):
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in read(path).split()]
    return [each for child in children for each in (child, *descendants(child))]


def read(path):
    try:
        return Path(path).read_bytes()
    except OSError:  # the process has ended
        return b""


def test_content_is_read_when_it_has_settled(machine, website):
    pages = {
        "/a": ("Alpha", "<h2 id=s>Burrows</h2><p>ibex"),
        "/b": ("Beta", "lynx"),
    }
    routes, fallback = application(pages)
    routes |= {
        "/": PROSE + anchors("/a", "/b", "/shadow", "/slow", "/poll", "/nag", "/moves"),
        "/shadow": shell(COMPONENT),
        "/timer": shell("show('early'); setTimeout(() => show('tardy'), 1200)"),
        "/slow": shell("show('first'); fetch('/data').then(r => r.text()).then(show)"),
        "/data": lambda _: time.sleep(1.5) or text("second"),
        "/poll": shell("setInterval(() => fetch('/tick?' + Date.now()).then(() => show('heron ' + Date.now())), 100)"),
        "/nag": shell("alert(1); confirm(2); open('/popup'); show('stoat')"),
        "/moves": shell("location.replace('/new')"),
        "/new": "otter",
    }
    site = website(routes, lambda visit: text("") if visit.path.startswith("/tick") else fallback(visit))
    machine.run("crawl", site.url, "--delay", 0, timeout=280)
    (hit,) = machine.ask("search", "ibex")["hits"]
    assert (hit["title"], hit["section"]["url"]) == ("Alpha", site.url + "/a#s")
    found = machine.hits('"before slotted after" OR tardy OR second OR heron OR stoat OR otter')
    assert found == ["/nag", "/new", "/poll", "/shadow", "/slow", "/timer"]
    assert site.fetched.count("/app.js") == 1 and "/popup" not in site.fetched


@pytest.mark.extended
def test_refresh_sees_new_data_and_keeps_the_copy_in_an_outage(machine, website):
    pages = {"/": ("Home", "larva" + anchors("/a")), "/a": ("Alpha", "ibex")}
    site = website(*application(pages))
    machine.crawl(site.url)
    pages |= {"/": ("Home", "moth" + anchors("/a")), "/a": Answer("down", 503)}
    machine.crawl(site.url, "--retries", 0)
    assert [machine.hits(word) for word in ("larva", "moth", "ibex", "wrong")] == [[], ["/"], ["/a"], []]
    assert "/api/a: the server answered 503" in machine.run("why", site.url + "/a").stdout


@pytest.mark.extended
def test_service_sees_a_new_script(machine, website):
    site = website({"/": '<div id="root"></div><script src="/app.js"></script>'})
    site.routes["/app.js"] = script("root.textContent = 'larva'")
    machine.start("fetch", site.url, *QUICK, "--every", "2s", "--to", "out.jsonl")
    eventually(lambda: b"larva" in read(machine.folder / "out.jsonl"), 120)
    site.routes["/app.js"] = script("root.textContent = 'moth'")
    eventually(lambda: b"moth" in read(machine.folder / "out.jsonl"), 120)


@pytest.mark.extended
def test_always_draws_a_page_that_has_text(machine, website):
    site = website({"/": PROSE + shell("show('oka' + 'pi')")})
    machine.crawl(site.url, "--render", "always")
    assert machine.hits("okapi") == ["/"]


@pytest.mark.extended
def test_bad_script_costs_one_page(machine, website):
    bad = {
        "/spin": shell("for (;;) {}"),
        "/hog": shell("const all = []; for (;;) all.push(new Array(1e7).fill(1.5))"),
        "/buffers": shell("const all = Array.from({length: 8}, () => new ArrayBuffer(5e8)); show('otter')"),
        "/huge": shell("show('word '.repeat(50000))"),
        "/download": shell("location = '/file.bin'"),
    }
    good = {
        "/leaving": shell("show('otter leaving'); onpagehide = () => { for (;;) {} }"),
        "/restless": shell("setInterval(() => root.append('otter '), 100)"),
        "/fine": shell("show('otter')"),
    }
    file = Answer(b"\0\1", content_type="application/octet-stream")
    site = website({"/": PROSE + anchors(*bad, *good), "/file.bin": file, **bad, **good})
    flags = "--delay", 0, "--timeout", 30, "--retries", 0, "-D", "limits.page_bytes=100000"
    machine.run("crawl", site.url, *flags, timeout=400)
    assert machine.hits("otter") == sorted(good)
    reasons = [machine.ask("why", site.url + path)["reason"] for path in bad]
    assert reasons == ["failed", "failed", "failed", "too-large", "redirect"]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("program", "survivors"),
    [(b"--remote-debugging-pipe", ["/a", "/b"]), (b"run-driver", ["/b"])],
    ids=["chromium", "driver"],
)
def test_browser_is_started_again_after_a_crash(machine, website, program, survivors):
    def crash_once(visit):
        if site.fetched.count("/data") == 1:
            os.kill(
                next(p for p in descendants(job.process.pid) if program in read(f"/proc/{p}/cmdline")), signal.SIGKILL
            )
        return text("otter")

    page = shell("fetch('/data').then(r => r.text()).then(text => show(text + location.pathname))")
    site = website({"/": PROSE + anchors("/a", "/b"), "/a": page, "/b": page, "/data": crash_once})
    job = machine.start("crawl", site.url, "--delay", 0, "--retries", 0, "--timeout", 30)
    job.wait(timeout=280)
    assert set(machine.hits("otter")) >= set(survivors)


@pytest.mark.extended
@pytest.mark.parametrize("how", ["kill", "kill the group", "interrupt"])
def test_no_browser_outlives_the_crawl(machine, website, how):
    site = website({"/": shell("fetch('/started').then(() => { for (;;) {} })"), "/started": "yes"})
    job = machine.start("crawl", site.url, *QUICK)
    eventually(lambda: "/started" in site.fetched, 120)
    family = descendants(job.process.pid)
    assert any(b"--type=renderer" in read(f"/proc/{pid}/cmdline") for pid in family)
    if how == "interrupt":
        os.killpg(job.process.pid, signal.SIGINT)
        job.wait(130)
    else:
        (os.kill if how == "kill" else os.killpg)(job.process.pid, signal.SIGKILL)
    eventually(lambda: not any(read(f"/proc/{pid}/cmdline") for pid in family), 60)


@pytest.mark.extended
def test_two_fetchers_draw_for_an_indexer_behind_a_broker(machines, website, rabbit, task, cleanup):
    paths = [f"/{number}" for number in range(8)]
    site = website(*application({"/": ("Home", anchors(*paths))} | {p: (p, f"marmot n{p[1:]}") for p in paths}))
    redis, bus = cleanup.enter_context(closing(Redis())), ("--broker", rabbit.url, "--task", task)
    flags = "--frontier", redis.url, "--delay", 0, "--per-host", 2, "--concurrency", 1, *bus
    for job in [machines(name).start("fetch", site.url, *flags) for name in "ab"]:
        job.wait(timeout=280)
    indexer = machines("indexer")
    indexer.run("index", "--until-done", *bus)
    assert indexer.hits("marmot", "--task", task) == paths
    assert [site.fetched.count(f"/api{path}") for path in paths] == [1] * 8
