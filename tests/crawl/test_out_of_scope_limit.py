"""Links out of scope beyond those that a task records."""

import itertools
import os
import re
import subprocess
import threading

import pytest

from crawlbus_fetcher.crawl.seeds import add_seeds
from crawlbus_fetcher.frontier.out_of_scope import MAX_RECORDED
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.workspace import Workspace
from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, moved

NOTICE = "More URLs are out of scope than are recorded or counted."
MANY = [f"/many/{number}" for number in range(MAX_RECORDED + 50)]


@pytest.fixture
def sites(website):
    """A site whose first page uses up the limit, and another that only its later pages link to."""
    other = website({"/x/far": "far", "/y/seed": "seed", "/y/hidden": "hidden"})
    links = anchors("/news/a", "/other.zip", other.url + "/x/far", other.url + "/y/hidden")
    late = Answer(links, headers={"ETag": '"1"'})
    routes = {
        "/docs/": anchors(*MANY, "late", "private", "moved"),
        "/docs/late": lambda visit: Answer(status=304) if visit.headers["If-None-Match"] else late,
        "/docs/private": "<meta name=robots content=nofollow>" + anchors("/news/unfollowed"),
        "/docs/moved": moved("/elsewhere"),
        "/news/a": "news",
    }
    return website(routes), other


def test_unrecorded_links_are_explained_and_found_by_a_wider_scope(machine, sites):
    site, other = sites
    assert NOTICE in machine.crawl(site.url + "/docs/", "--exclude", "zip$").stderr
    status = machine.ask("status")
    assert status["frontier"]["unrecorded_links"] and NOTICE in machine.run("status").stdout
    for half in ("frontier", "index"):
        assert status[half]["reasons"]["scope"] == MAX_RECORDED + 1  # with the redirect's target
        assert "filtered" not in status[half]["reasons"]
    assert [host["host"] for host in status["frontier"]["hosts"]] == [site.host]
    for url, remedy in ((site.url + "/news/a", "--include"), (other.url + "/x/far", "--allow-host")):
        answer = machine.ask("why", url)
        assert (answer["reason"], answer["via"]) == ("scope", site.url + "/docs/late") and remedy in answer["detail"]

    site.visits.clear()
    machine.crawl(other.url + "/y/seed")
    assert (site.fetched, sorted(other.fetched)) == ([], ["/y/hidden", "/y/seed"])

    wider = ("--include", "/news/", "--allow-host", other.host)
    added = [site.url + "/news/a", other.url + "/x/far"]
    assert sorted(page["url"] for page in machine.ask("plan", *wider)["add"]) == sorted(added)
    machine.run("crawl", *wider, *QUICK)
    assert [machine.ask("why", url)["indexed"] for url in added] == [True, True]
    assert [visit.headers["If-None-Match"] for visit in site.visits if visit.path == "/docs/late"] == ['"1"']
    assert "/news/unfollowed" not in site.fetched


def test_a_wider_scope_reaches_a_host_only_with_its_own_run(machine, sites):
    site, other = sites
    seed, exclude, include = site.url + "/docs/", ("--exclude", "private|zip$"), ("--include", "/x/|/news/|/other")
    assert NOTICE in machine.crawl(seed, *exclude).stderr
    site.visits.clear()
    machine.crawl(other.url + "/y/seed", *include)
    assert (site.fetched, sorted(other.fetched)) == ([], ["/x/far", "/y/hidden", "/y/seed"])
    assert machine.ask("why", site.url + "/news/a")["reason"] == "scope"

    assert [page["url"] for page in machine.ask("plan", seed, *exclude, *include)["add"]] == [site.url + "/news/a"]
    machine.crawl(seed, *exclude, *include)
    assert set(site.fetched) == {"/docs/", "/docs/late", "/docs/moved", "/news/a"}


def test_an_added_seed_brings_in_only_its_directory_and_no_excluded_page(machine, sites):
    site, other = sites
    assert NOTICE in machine.crawl(site.url + "/docs/", "--exclude", "private").stderr
    site.visits.clear()
    add_seeds(Workspace(machine.folder / "crawlbus-data"), FetcherSettings(), [site.url + "/news/added"])
    machine.crawl(other.url + "/y/seed", "--include", "/other")
    assert sorted(site.fetched) == ["/news/a", "/news/added"]


def test_a_host_that_was_seeded_below_the_limit_keeps_its_scope(machine, website):
    first, second = website({"/y/": anchors("/out")}), website({"/docs/": anchors("/news/a")})
    machine.crawl(first.url + "/y/")
    machine.crawl(second.url + "/docs/")
    first.routes["/y/"] = anchors(*MANY)
    assert NOTICE in machine.crawl(first.url + "/y/", "--include", "/news/").stderr
    assert second.fetched == ["/docs/"]


@pytest.mark.parametrize(
    ("flags", "reason"), [((), "scope"), (("--include", "/news/"), "filtered")], ids=["no include", "the same include"]
)
def test_resuming_with_other_flags_leaves_a_finished_host_alone(machine, website, flags, reason):
    site = website({"/docs/": anchors(*MANY, "/news/private")})
    slow = website({"/y/": anchors("1"), "/y/1": anchors("2"), "/y/2": anchors("3"), "/y/3": "last"}, latency=0.3)
    machine.crawl(site.url + "/docs/")
    site.visits.clear()
    machine.crawl(site.url + "/docs/", slow.url + "/y/", *flags, "--exclude", "private", "--max-pages", "2")
    assert site.fetched == ["/docs/"]
    machine.crawl(slow.url + "/y/", "--include", "/news/", "--max-pages", "1")
    assert machine.ask("why", site.url + "/news/private")["reason"] == reason
    machine.crawl(slow.url + "/y/", "--include", "/news/")
    assert site.fetched == ["/docs/"] and "/y/3" in slow.fetched


def test_a_link_that_another_hosts_run_left_out_is_found_with_unchanged_flags(machine, website):
    site = website({"/docs/": anchors(*MANY), "/news/a": "news"})
    machine.crawl(site.url + "/docs/", "--include", "/news/")
    machine.crawl(website({"/y/": anchors(site.url + "/news/a")}).url + "/y/")
    assert site.fetched == ["/docs/"]
    machine.crawl(site.url + "/docs/", "--include", "/news/")
    assert machine.ask("why", site.url + "/news/a")["indexed"]


def test_plan_follows_the_stored_links_of_a_host_that_the_run_leaves_alone(machine, website):
    other = website({"/y/": "seed", "/y/linked": "linked", "/y/unlinked": "unlinked"})
    routes = {
        "/docs/": anchors(*MANY, "/news/a", "private"),
        "/docs/private": anchors(other.url + "/y/unlinked"),
        "/news/a": anchors(other.url + "/y/linked"),
    }
    command = (website(routes).url + "/docs/", "--include", "/news/")
    machine.crawl(*command)
    machine.crawl(*command, "--exclude", "private")
    planned = [page["url"] for page in machine.ask("plan", other.url + "/y/")["add"]]
    machine.crawl(other.url + "/y/")
    assert planned == [other.url + path for path in other.fetched] == [other.url + "/y/", other.url + "/y/linked"]


def test_a_wider_scope_finds_the_links_of_a_page_that_the_guard_holds(machine, website):
    pages, may_answer = {f"/docs/{number}": f"page {number} word{number}" for number in range(6)}, threading.Event()
    routes = {"/docs/": anchors(*MANY, *pages, "last", "/news/a"), "/docs/last": anchors("/news/b"), "/news/a": "a"}
    site = website(pages | routes)
    machine.crawl(site.url + "/docs/")
    site.routes["/docs/"] += "<p>an edit"
    site.routes["/docs/last"] = lambda _: may_answer.wait(60) and "last"
    site.visits.clear()
    job = machine.start("crawl", site.url + "/docs/", *QUICK)
    eventually(lambda: "/docs/last" in site.fetched and "guard" in str(machine.ask("why", site.url + "/docs/")))
    assert machine.ask("why", site.url + "/news/a")["via"] == site.url + "/docs/"
    assert machine.ask("why", site.url + "/news/b")["via"] == site.url + "/docs/last"  # which is being fetched
    job.kill()
    may_answer.set()
    machine.crawl(site.url + "/docs/", "--include", "/news/")
    assert machine.ask("why", site.url + "/news/a")["indexed"]


def test_another_hosts_run_keeps_the_exclusions_in_an_added_directory(machine, sites):
    site, other = sites
    machine.crawl(site.url + "/docs/", "--exclude", "/news/a$")
    site.visits.clear()
    add_seeds(Workspace(machine.folder / "crawlbus-data"), FetcherSettings(), [site.url + "/news/added"])
    machine.crawl(other.url + "/y/seed")
    answer = machine.ask("why", site.url + "/news/a")
    assert (site.fetched, answer["reason"]) == (["/news/added"], "filtered") and "/news/a$" in answer["detail"]
    machine.crawl(site.url + "/docs/")
    assert machine.ask("why", site.url + "/news/a")["indexed"]


def test_a_host_forgets_an_exclusion_that_its_last_run_lacked(machine, sites):
    site, other = sites
    machine.crawl(site.url + "/docs/", "--exclude", "/news/a$")
    machine.crawl(site.url + "/docs/")
    add_seeds(Workspace(machine.folder / "crawlbus-data"), FetcherSettings(), [site.url + "/news/added"])
    machine.crawl(other.url + "/y/seed")
    assert machine.ask("why", site.url + "/news/a")["indexed"]


def test_why_foresees_what_a_wider_scope_does_to_an_unrecorded_link(machine, sites):
    site, other = sites
    machine.crawl(site.url + "/docs/")
    machine.save("new.toml", '[fetcher]\ninclude = ["/news/"]\n')
    notes = [machine.ask("why", site.url + path, "-c", "new.toml")["notes"] for path in ("/news/a", "/other.zip")]
    assert notes == [["A refresh with this configuration would fetch it."], []]

    machine.crawl(site.url + "/docs/", "--allow-host", other.host, "--max-pages", "1")
    (note,) = machine.ask("why", other.url + "/x/far")["notes"]
    assert "The crawl is unfinished" in note


def test_a_redirect_that_changes_in_every_refresh_adds_no_records(machine, website):
    numbers = itertools.count()
    site = website({"/docs/": anchors(*MANY, "get"), "/docs/get": lambda _: moved(f"/file?n={next(numbers)}", 302)})
    for _ in range(3):
        machine.crawl(site.url + "/docs/")
    status = machine.ask("status")
    assert [status[half]["reasons"]["scope"] for half in ("frontier", "index")] == [MAX_RECORDED + 1] * 2
    assert machine.ask("why", site.url + "/file?n=2")["reason"] == "scope"

    site.routes["/docs/get"] = moved("/file", 302)
    for _ in range(2):
        machine.crawl(site.url + "/docs/")
    assert machine.ask("status")["frontier"]["reasons"]["scope"] == MAX_RECORDED + 2


def test_a_wider_scope_finds_the_unrecorded_target_of_a_redirect(machine, sites):
    site, other = sites
    machine.crawl(site.url + "/docs/")
    site.routes["/docs/moved"], other.routes["/y/new"] = moved(other.url + "/y/new"), "new"
    machine.crawl(site.url + "/docs/")
    assert other.url + "/y/new" in [page["url"] for page in machine.ask("plan", other.url + "/y/seed")["add"]]
    machine.crawl(other.url + "/y/seed")
    assert machine.ask("why", other.url + "/y/new")["indexed"]


def test_redirects_to_a_sign_in_that_trip_the_guard_add_no_records(machine, website):
    pages, numbers = {f"/docs/{number}": f"page word{number}" for number in range(30)}, itertools.count()
    site = website(pages | {"/docs/": anchors(*MANY, *pages)})
    machine.crawl(site.url + "/docs/")
    site.routes |= dict.fromkeys(pages, lambda _: moved(f"/login?state={next(numbers)}", 302))
    for _ in range(2):
        machine.crawl(site.url + "/docs/", status=1)
    assert machine.ask("status")["frontier"]["reasons"]["scope"] == MAX_RECORDED


def test_a_refresh_counts_each_skipped_url_once(machine, website):
    numbers, second = itertools.count(), website({"/": "second"})
    first = website({"/": lambda _: anchors(f"{second.url}/skip/{next(numbers)}")})
    machine.crawl(first.url, second.url, "--exclude", "/skip/")
    job = machine.start("crawl", "--urls", "-", "--exclude", "/skip/", *QUICK, stdin=subprocess.PIPE)
    with job.process.stdin as seeds:
        os.write(seeds.fileno(), f"{first.url}/\n".encode())
        eventually(lambda: machine.ask("status")["frontier"]["reasons"]["filtered"] == 2)
        os.write(seeds.fileno(), f"{second.url}/\n".encode())  # its host is refreshed after the new link was counted
    assert "Skipped 2:" in job.wait().stderr


def test_a_fetcher_counts_a_skipped_url_once_when_its_explanation_changes(machine, website):
    second = website({"/docs/": "second"})
    first = website({"/": anchors(second.url + "/other")})
    job = machine.start("fetch", "--urls", "-", "--to", "out.jsonl", *QUICK, stdin=subprocess.PIPE)
    with job.process.stdin as seeds:
        os.write(seeds.fileno(), f"{first.url}/\n".encode())
        eventually(lambda: first.fetched and machine.ask("status")["frontier"]["reasons"].get("scope"))
        os.write(seeds.fileno(), f"{second.url}/docs/\n".encode())
    assert "Skipped 1:" in job.wait().stderr


def test_a_service_counts_a_skipped_url_in_every_round(machine, website):
    site = website({"/": anchors("/private")})
    job = machine.start("fetch", site.url, "--exclude", "private", "--every", "1s", "--to", "out.jsonl", *QUICK)
    eventually(lambda: site.fetched.count("/") > 3)
    job.process.terminate()
    assert int(re.search(r"Skipped (\d+):", job.wait().stderr)[1]) >= 3
