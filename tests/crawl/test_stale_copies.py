"""A refresh skips a page only when the stored copy is known to be right."""

import shutil

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, tree

NOTICE = "<title>Maintenance</title>Back soon"
ARTICLE = "<p>Walruses haul out on sea ice and feed on clams, which they find with their whiskers.</p>"


def tagged(routes):
    """Gives each page an ETag."""

    def route(body):
        tag = f'"{hash(body)}"'
        return lambda visit: (
            Answer(status=304) if visit.headers["If-None-Match"] == tag else Answer(body, headers={"ETag": tag})
        )

    return {path: route(body) for path, body in routes.items()}


def sitemap(paths, date="2020-01-01"):
    entries = "".join(f"<url><loc>ORIGIN{path}</loc><lastmod>{date}</lastmod></url>" for path in paths)
    return {"/sitemap.xml": Answer(f"<urlset>{entries}</urlset>", content_type="application/xml")}


@pytest.mark.extended
def test_page_returns_after_two_nights_of_a_notice_under_the_same_date(fetcher, website):
    healthy = {"/": "home", "/a": "alpha"} | sitemap(["/a"])
    site = website(healthy)
    for routes in (healthy, {"/": "home", "/a": NOTICE}, healthy | {"/a": NOTICE}, healthy):
        site.routes = routes
        fetcher.run(site.url)
    assert fetcher.pages["/a"] == "alpha"
    site.visits.clear()
    fetcher.run(site.url)
    assert site.fetched == ["/"]


FIRST_NOTICES = {
    "identical": dict.fromkeys(["/a", "/b", "/c"], "Takaisin pian"),
    "varying": {
        f"/{n}": f"<title>Sivu {n}</title>Palvelu on suljettu huollon vuoksi, mutta avaamme sen pian. Viite {n}f3a"
        for n in range(3)
    },
    "on one page": {"/a": NOTICE},
}


@pytest.mark.parametrize("kind", FIRST_NOTICES)
def test_pages_arrive_after_a_first_crawl_that_met_a_notice(fetcher, website, kind):
    paths = list(FIRST_NOTICES[kind])
    site = website({"/": "home"} | FIRST_NOTICES[kind] | sitemap(paths))
    fetcher.run(site.url, pace=("--delay", 0))
    site.routes |= {path: f"real {path}" for path in paths}
    fetcher.run(site.url)
    assert [fetcher.pages[path] for path in paths] == [f"real {path}" for path in paths]


def test_notice_under_a_new_date_does_not_hide_an_older_file(fetcher, website):
    def file(body, year):
        modified = f"Wed, 01 Jan {year} 00:00:00 GMT"
        return lambda visit: (
            Answer(status=304)
            if visit.headers.get("If-Modified-Since", "").split()[3:4] >= [str(year)]
            else Answer(body, headers={"Last-Modified": modified})
        )

    site = website({"/": "home"})
    for body, year, date in (
        (ARTICLE, 2020, "2020-01-01"),
        (NOTICE, 2025, "2021-01-01"),
        (ARTICLE, 2021, "2021-01-01"),
    ):
        site.routes |= {"/a": file(body, year)} | sitemap(["/a"], date)
        fetcher.run(site.url)
    assert "Walruses" in fetcher.pages["/a"]


FILTER = """
from pathlib import Path
from crawlbus import Drop, Page
from helper import EXTRA

class Without:
    def __init__(self, words: dict[str, str], file: Path):
        self._words = {*words.values(), file.read_text(), EXTRA, "CODE"}

    def __call__(self, page: Page):
        return Drop("no") if self._words & set(page.text.split()) else page
"""


@pytest.mark.parametrize(
    "change", ["setting", *(pytest.param(it, marks=pytest.mark.extended) for it in ("file", "code", "helper"))]
)
def test_changed_filter_reaches_unchanged_pages(fetcher, machine, website, change):
    site = website(tagged(tree(3)))
    machine.env["PYTHONDONTWRITEBYTECODE"] = "1"
    for words in ({}, {}, {change: "token1"}):
        machine.save("mine.py", FILTER.replace("CODE", words.get("code", "")))
        machine.save("helper.py", f"EXTRA = {words.get('helper')!r}")
        machine.save("words.txt", words.get("file", ""))
        table = f'type = "mine:Without"\nwords.a = "{words.get("setting")}"\nfile = "words.txt"'
        was_crawled = bool(fetcher.sent)
        fetcher.run(site.url, "-c", machine.save("c.toml", f'[fetcher]\nfilters = ["mine"]\n[filters.mine]\n{table}'))
        assert words or not was_crawled or len(fetcher.sent) == 1  # only the end marker
    assert sorted(fetcher.pages) == ["/", "/n2"]


def test_new_cookie_reaches_unchanged_pages_of_its_own_host_only(fetcher, machine, website):
    site = website({"/": "home", "/a": lambda visit: f"for {visit.headers['Cookie']}"} | sitemap(["/a"]))
    other = website({"/": "other", "/b": "public"} | sitemap(["/b"]))
    for value in ("expired", "renewed"):
        fetcher.run(
            site.url, other.url, "-c", machine.save("c.toml", f'[hosts."{site.host}"]\ncookies.sid = "{value}"')
        )
    assert (fetcher.pages["/a"], other.fetched.count("/b")) == ("for sid=renewed", 1)


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.extended
def test_restored_catalog_catches_up(machine, website, is_finished):
    site = website(tagged(tree(8, "larva")))
    machine.crawl(site.url)
    catalog = next(machine.folder.rglob("catalog.sqlite"))
    backup = shutil.copy(catalog, machine.folder)
    new = {f"/new{number}": f"moth {number}" for number in range(4)}
    site.routes |= tagged(new | {"/": "moth" + anchors(*new)})
    machine.crawl(site.url, *([] if is_finished else ["--max-pages", 7, "--per-host", 1]))
    shutil.copy(backup, catalog)
    machine.run("reindex")
    assert "as after a restore" in machine.crawl(site.url).stderr
    assert len(machine.hits("moth")) == 5
    assert "restore" not in machine.crawl(site.url).stderr


def delete_queue(rabbit, task):
    with rabbit.channel() as channel:
        channel.queue_delete(f"crawlbus.{task}.documents")


def test_deleted_queue_is_filled_again(machine, website, rabbit, task):
    site, bus = website(tagged(tree(4))), ("--broker", rabbit.url, "--task", task)
    machine.run("fetch", site.url, *QUICK, *bus)
    assert "confirmed 1 report" in machine.run("fetch", site.url, *QUICK, *bus).stderr
    delete_queue(rabbit, task)
    machine.run("fetch", site.url, *QUICK, *bus)
    machine.run("index", "--until-done", *bus)
    assert len(machine.hits("common", "--task", task)) == 4


@pytest.mark.parametrize(
    "change",
    ["restored catalog", *(pytest.param(it, marks=pytest.mark.extended) for it in ("restored folder", "filter"))],
)
def test_indexer_behind_a_broker_asks_for_its_pages_again(machines, website, rabbit, task, change):
    site, bus = website(tagged(tree(4, "larva"))), ("--broker", rabbit.url, "--task", task)
    fetcher, indexer = machines("fetcher"), machines("indexer")

    def refresh(*flags):
        fetcher.run("fetch", site.url, *QUICK, *bus)
        return indexer.run("index", "--until-done", *bus, *flags).stderr

    refresh()
    catalog = next(indexer.folder.rglob("catalog.sqlite"))
    backup = shutil.copy(catalog, indexer.folder)
    site.routes = tagged(tree(4, "moth"))
    refresh(*(["-D", "indexer.filters=size", "-D", "filters.size.max=1"] if change == "filter" else []))
    if change != "filter":
        shutil.copy(backup, catalog)
        indexer.run("reindex", "--task", task)
    if change == "restored folder":
        catalog.with_name("checkpoint").unlink()
    assert "the next refresh sends every page" in refresh()
    assert "the next refresh" not in refresh()
    assert len(indexer.hits("moth", "--task", task)) == 4


@pytest.mark.extended
def test_queue_deleted_during_a_run_fails_it(machine, website, rabbit, task):
    site, bus = website(tagged(tree(4))), ("--broker", rabbit.url, "--task", task)
    machine.run("fetch", site.url, *QUICK, *bus)
    site.routes["/n3"] = lambda _: delete_queue(rabbit, task) or "late"
    assert "queue of reports was deleted" in machine.run("fetch", site.url, *QUICK, *bus, status=1).stderr


@pytest.mark.extended
def test_service_fills_a_deleted_queue_again(machine, website, rabbit, task):
    site, bus = website(tagged(tree(4))), ("--broker", rabbit.url, "--task", task)
    job = machine.start("fetch", site.url, *QUICK, *bus, "--every", "1s", "--log-format", "json")
    eventually(lambda: "The crawl is done" in job.stderr, 60)
    delete_queue(rabbit, task)
    eventually(lambda: sum(v.path == "/n3" and not v.headers["If-None-Match"] for v in site.visits) > 1, 60)


def test_bare_refresh_keeps_the_scope_flags_until_the_seeds_are_named_again(fetcher, website):
    other = website({"/": "other"})
    site = website({"/docs/": anchors("/blog/x", "/docs/draft", other.url + "/far")}, fallback=lambda visit: visit.path)
    other.routes["/far"] = "far"
    fetcher.run(site.url + "/docs/", "--include", "/blog/", "--exclude", "draft", "--allow-host", other.host)
    for _ in range(2):
        assert "Keeping the last run's --include /blog/ --exclude draft" in fetcher.run().stderr
        assert sorted(fetcher.pages) == ["/blog/x", "/docs/", "/far"]
    fetcher.run("--include", "/blog/")
    assert sorted(fetcher.pages) == ["/blog/x", "/docs/", "/docs/draft"]
    fetcher.run(site.url + "/docs/")
    assert "Keeping" not in fetcher.run().stderr
    assert sorted(fetcher.pages) == ["/docs/", "/docs/draft"]
