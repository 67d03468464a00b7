"""`plan` and `why -c`, checked against the crawl that follows."""

import sqlite3
from contextlib import closing

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, moved, text, tree

ROUTES = {
    "/robots.txt": text("User-agent: *\nDisallow: /docs/closed"),
    "/sitemap.xml": Answer("<urlset><url><loc>ORIGIN/extra/listed</loc></url></urlset>", content_type="text/xml"),
    "/start": moved("/docs/"),
    "/docs/": "common docs" + anchors("a", "old", "closed", "hidden", "notes.txt", "lost", "/blog/"),
    "/docs/a": "common a" + anchors("deep"),
    "/docs/deep": "common deep",
    "/docs/old": "common old",
    "/docs/closed": "common closed",
    "/docs/hidden": "<meta name=robots content=none>common hidden" + anchors("behind"),
    "/docs/behind": "common behind",
    "/docs/notes.txt": text("common notes"),
    "/blog/": "common blog",
    "/extra/listed": "common listed",
}
DOCS = '[sites.docs]\nurl = "ORIGIN/start"\n'
BLOG = '[sites.blog]\nurl = "ORIGIN/blog/"\n'
DISREGARD = 'disregard = ["robots.txt", "noindex", "nofollow"]\n'
NO_TEXT = '[indexer]\nfilters = ["content-type"]\n[filters.content-type]\ndeny = ["text/plain"]\n'
STEPS = [
    # The configuration, what it removes, and what it adds.
    (DOCS + 'exclude = ["/a$"]\ndepth = 1\n' + BLOG, ["/docs/a", "/docs/deep"], ["/blog/", "/docs/old"]),
    (DOCS + DISREGARD, ["/blog/"], ["/docs/a", "/docs/behind", "/docs/closed", "/docs/deep", "/docs/hidden"]),
    (NO_TEXT + DOCS, ["/docs/closed", "/docs/hidden", "/docs/notes.txt"], []),
    ('[fetcher]\ninclude = ["/extra/"]\n' + DOCS, [], ["/docs/notes.txt", "/extra/listed"]),
]


def configured(machine, site, toml):
    return "-c", machine.save("new.toml", toml.replace("ORIGIN", site.url))


def paths(site, pages):
    return [page["url"].removeprefix(site.url) for page in pages]


def stored(machine):
    dumps = []
    for path in sorted(machine.folder.rglob("*.sqlite")):
        with closing(sqlite3.connect(path)) as db:
            dumps.append(list(db.iterdump()))
    return dumps


def test_plan_matches_the_crawl_that_follows(machine, website):
    site = website(ROUTES)
    machine.run("crawl", *configured(machine, site, DOCS + 'exclude = ["old"]'), *QUICK)
    indexed = set(machine.hits("common"))
    for toml, removed, added in STEPS:
        config, before = configured(machine, site, toml), stored(machine)
        site.visits.clear()
        plan = machine.ask("plan", *config)
        assert (paths(site, plan["remove"]), paths(site, plan["add"])) == (removed, added)
        assert site.visits == [] and stored(machine) == before
        machine.run("crawl", *config, *QUICK, "--allow-removals")
        indexed = indexed.difference(removed).union(added)
        assert machine.hits("common") == sorted(indexed)
    assert machine.ask("plan", *config) == {"remove": [], "add": []}


@pytest.mark.extended
def test_plan_and_why_work_beside_a_service(machine, website):
    first, second = website(tree(14)), website({"/": "other" + anchors("a", "b"), "/a": "one", "/b": "two"})
    kept = f'[sites.kept]\nurl = "{second.url}"\nevery = "1d"\n'
    config = configured(machine, first, kept + '[sites.old]\nurl = "ORIGIN"')
    service = machine.start("crawl", *config, *QUICK, "--log-format", "json")
    eventually(lambda: "The crawl is done" in service.stderr, 120)
    machine.run("remove", f"{first.url}/n1")
    config = configured(machine, first, kept + 'exclude = ["/a$", "/never"]')
    shown = machine.run("plan", *config)
    assert "Site kept\n  Remove 1 page: it matches the exclude pattern '/a$' of the site 'kept' (new.toml:4)" in (
        shown.stdout
    )
    assert "Site old\n  Remove 13 pages: its site 'old' is no longer in new.toml" in shown.stdout
    assert "and 3 more" in shown.stdout and "would keep 2 pages, remove 14, and add 0 URLs." in shown.stdout
    assert f"13 of the 14 pages of {first.host}" in shown.stderr and "--allow-removals" in shown.stderr

    excluded, retired, staying, unseen = (
        machine.ask("why", url, *config)
        for url in (f"{second.url}/a", f"{first.url}/n2", f"{second.url}/b", f"{second.url}/never")
    )
    assert excluded["indexed"] and "would remove it" in excluded["notes"][0] and "new.toml:4" in excluded["notes"][0]
    assert "would remove it: its site 'old'" in retired["notes"][0] and "would keep it" in staying["notes"][0]
    assert "'/never' of the site 'kept'" in unseen["detail"]
    assert service.process.poll() is None


@pytest.mark.extended
def test_plan_takes_the_flags_of_crawl_and_runs_user_filters(machine, website):
    site, other = website(tree(4)), website(tree(3))
    assert machine.ask("plan", site.url) == {"remove": [], "add": [{"url": f"{site.url}/"}]}
    assert "no seed" in machine.run("plan", status=2).stderr and not (machine.folder / "crawlbus-data").exists()
    machine.run("crawl", site.url, other.url, "--exclude", "n3", *QUICK)
    assert machine.ask("plan") == {"remove": [], "add": []}
    job = machine.run("plan", site.url, "--exclude", "n2", "--depth", 1)
    assert f"\n    {site.url}/n2\n" in job.stdout and f"\n    {site.url}/n3\n" in job.stdout
    assert other.url not in job.stdout and "1 more page" in job.stderr

    machine.save(
        "mine.py",
        "from crawlbus import Drop, Page\n"
        "class Secret:\n"
        "    def open(self): self.word = 'token1'\n"
        "    def __call__(self, page: Page): return Drop('secret') if self.word in page.text else page\n",
    )
    toml = '[fetcher]\nexclude = ["n3"]\nfilters = ["mine", "size"]\n[filters.mine]\ntype = "mine:Secret"'
    job = machine.run("plan", *configured(machine, site, toml))
    assert job.stdout.count("Remove 1 page: secret") == 2 and "Not checked: the filter size" in job.stderr


@pytest.fixture
def index_only(machine):
    page = '{"format": 1, "kind": "page", "url": "http://docs.test/a", "version": 1, "title": "", "text": "a"}'
    machine.run("index", "--from", machine.save("pages.jsonl", page))
    return machine


def test_without_a_frontier_plan_fails_and_why_checks_exclusions(index_only):
    config = "-c", index_only.save("new.toml", '[sites.docs]\nurl = "http://docs.test/"\nexclude = ["/a"]')
    assert "where the fetcher runs" in index_only.run("plan", *config, status=1).stderr
    assert "would remove it" in index_only.ask("why", "http://docs.test/a", *config)["notes"][0]


def test_pages_that_would_lose_their_readers(machine, website):
    site = website({"/": "home" + anchors("/HR/pay", "/hr"), "/hr/": "staff", "/hr": "office", "/HR/pay": "salaries"})
    public = f'[sites.all]\nurl = "{site.url}"\n'
    restricted = machine.save("old.toml", public + f'[sites.hr]\nurl = "{site.url}/hr/"\nreaders = ["hr"]')
    machine.run("crawl", "-c", restricted, "--delay", 0)
    new = machine.save("new.toml", public)
    assert "3 pages of the site 'hr' would stay, and be open to all" in machine.run("plan", "-c", new).stderr
    assert "The site 'hr' had readers" in machine.run("crawl", "-c", new, "--delay", 0).stderr
