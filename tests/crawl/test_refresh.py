import json
import signal
import threading
import uuid

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, moved, text, tree


def tagged(body, tag='"1"'):
    def answer(visit):
        return Answer(status=304) if visit.headers["If-None-Match"] == tag else Answer(body, headers={"ETag": tag})

    return answer


def kinds(fetcher):
    return [report["kind"] for report in fetcher.sent]


def test_unchanged_site_costs_conditional_requests_and_sends_nothing(fetcher, website):
    date = "Wed, 01 Jan 2020 00:00:00 GMT"

    def dated(visit):
        same = visit.headers["If-Modified-Since"] == date
        return Answer(status=304) if same else Answer("dated", headers={"Last-Modified": date})

    site = website({"/": tagged(anchors("/a", "http://elsewhere.invalid/")), "/a": dated})
    fetcher.run(site.url)
    assert "2 unchanged" in fetcher.run(site.url).stderr
    assert (kinds(fetcher), len(site.fetched)) == (["end"], 4)


def test_new_storage_gets_every_page(fetcher, machine, website):
    site = website({"/": tagged("walrus")})
    fetcher.run(site.url)
    machine.crawl(site.url)
    assert machine.hits("walrus") == ["/"]


def test_new_selectors_apply_to_pages_that_did_not_change(fetcher, machine, website):
    site = website({"/": tagged("<p>keep<p class=ad>drop")})
    fetcher.run(site.url)
    fetcher.run(site.url, "-c", machine.save("c.toml", f'[hosts."{site.host}"]\nignore = ".ad"'))
    assert fetcher.pages == {"/": "keep"}


def test_responses_that_remove_or_keep_a_page(fetcher, website):
    removing = {
        "/404": None,
        "/410": Answer(status=410),
        "/noindex": '<meta name="robots" content="noindex">x',
        "/301": moved("/"),
        "/disallowed": "old",
        "/excluded": "old",
    }
    keeping = {"/500": Answer(status=500), "/401": Answer(status=401), "/302": moved("/", 302)}
    keeping |= {f"/stays{n}": "old" for n in range(5)}  # so that the guard lets the removals through
    site = website({"/": anchors(*removing, *keeping)} | dict.fromkeys([*removing, *keeping], "old"))
    fetcher.run(site.url)
    site.routes |= removing | keeping | {"/robots.txt": text("User-agent: *\nDisallow: /disallowed")}
    job = fetcher.run(site.url, "--exclude", "excluded", "--retries", 0)
    assert sorted(fetcher.pages) == sorted(["/", *keeping])
    assert "6 removed" in job.stderr and "2 broken links" in job.stderr


def test_restored_page_is_sent_in_full(fetcher, website):
    site = website({"/": anchors("/a"), "/a": tagged("alpha")})
    for answer in (tagged("alpha"), None, tagged("alpha")):
        site.routes["/a"] = answer
        fetcher.run(site.url)
    assert fetcher.pages["/a"] == "alpha"


def test_fixed_link_is_no_longer_broken(fetcher, machine, website):
    site = website({"/": anchors("/a", "/typo", "/lost"), "/a": tagged(anchors("/lost"))})
    fetcher.run(site.url)
    site.routes["/"] = anchors("/a")
    assert "1 broken link" in fetcher.run(site.url).stderr
    broken = machine.ask("status")["frontier"]["broken_links"]
    assert [(link["url"], link["via"]) for link in broken] == [(site.url + "/lost", site.url + "/a")]


def test_missing_page_with_a_new_referrer_is_skipped_once(fetcher, machine, website):
    site = website({"/": anchors("/a", "/typo", "/lost"), "/a": tagged(anchors("/lost"))})
    fetcher.run(site.url)
    machine.crawl(site.url, "--task", "alone")
    site.routes["/"] = "Home" + anchors("/a")
    fetcher.run(site.url)
    assert kinds(fetcher).count("gone") == 4
    machine.save("refresh.jsonl", "".join(f"{json.dumps(report)}\n" for report in fetcher.sent))
    for job in machine.crawl(site.url, "--task", "alone"), machine.run("index", "--from", "refresh.jsonl"):
        assert "Skipped 2: 2 not-found." in job.stderr


BAD_NIGHTS = {
    "gone": None,
    "one notice": "<title>Maintenance</title>Back soon",
    "notice with a time and an ID": lambda visit: f"Back soon. 03:14:{visit.path[2:]} UTC, request {uuid.uuid4()}",
    "wall that names the page": lambda visit: f"<title>Log in</title>Log in to see ORIGIN{visit.path}.",
    "login wall": moved("/gate", 302),
    "noindex": '<meta name="robots" content="noindex">staging',
}


@pytest.mark.parametrize(
    "night",
    [
        night if night in ("gone", "wall that names the page") else pytest.param(night, marks=pytest.mark.extended)
        for night in BAD_NIGHTS
    ],
)
def test_removal_guard_keeps_pages_until_removals_are_allowed(fetcher, website, night):
    site = website(tree(40))
    fetcher.run(site.url)
    before = fetcher.pages
    site.routes |= {f"/n{number}": BAD_NIGHTS[night] for number in range(20, 40)} | {"/n19": "edited"}
    for _ in range(2):
        assert "--allow-removals" in fetcher.run(site.url, status=1).stderr
        assert fetcher.pages == before | {"/n19": "edited"}
    fetcher.run(site.url, "--allow-removals")
    assert not any("token39" in body for body in fetcher.pages.values())
    fetcher.run(site.url)


@pytest.mark.parametrize(("size", "removed"), [(5, 4), (10, 5), (40, 19), (100, 20)])
def test_removals_below_either_threshold_pass(fetcher, website, size, removed):
    site = website(tree(size))
    fetcher.run(site.url)
    site.routes |= {f"/n{number}": None for number in range(size - removed, size)}
    fetcher.run(site.url)
    assert len(fetcher.pages) == size - removed and kinds(fetcher)[-1] == "end"


def test_removal_guard_passes_site_wide_edit_and_recovery(fetcher, website):
    site = website(tree(30))
    fetcher.run(site.url)
    site.routes = {"/robots.txt": text("User-agent: *\nDisallow: /n"), "/": "home"}
    fetcher.run(site.url, status=1)
    site.routes = tree(30, "rewritten")
    assert "30 changed" in fetcher.run(site.url).stderr
    assert sum("rewritten" in body for body in fetcher.pages.values()) == 30


def test_removal_guard_ignores_pages_that_were_always_alike(fetcher, website):
    paths = [f"/p{number}" for number in range(30)]
    site = website({"/": anchors(*paths)} | {path: f"Old {path}" for path in paths})
    fetcher.run(site.url)
    site.routes |= {path: f"New {path}" for path in paths}
    assert "30 changed" in fetcher.run(site.url).stderr
    site.routes |= dict.fromkeys(paths, "Back soon")
    fetcher.run(site.url, status=1)


def test_removal_guard_reviews_idle_hosts_while_another_is_slow(fetcher, machine, website, cleanup):
    edited, broken, slow, answer = website(tree(25)), website(tree(25)), website({"/": "slow"}), threading.Event()
    cleanup.callback(answer.set)
    fetcher.run(edited.url, broken.url, slow.url)
    edited.routes |= {"/n23": "walrus", "/n24": None}
    broken.routes = {"/": "narwhal"}
    slow.routes["/"] = lambda _: answer.wait() and "slow"
    job = machine.start("fetch", *QUICK, "--to", fetcher.file.name)
    eventually(lambda: all(word in fetcher.file.read_text() for word in ("walrus", "narwhal", '"gone"')), timeout=50)
    answer.set()
    assert "24 of the 25 pages" in job.wait(1).stderr and fetcher.file.read_text().count('"gone"') == 1


def test_removal_guard_holds_across_page_limited_runs(fetcher, website):
    site = website(tree(30))
    fetcher.run(site.url)
    before = fetcher.pages
    site.routes = dict.fromkeys(site.routes, "Please log in")
    fetcher.run(site.url, "--max-pages", 16)
    fetcher.run(site.url, "--max-pages", 16, status=1)
    assert fetcher.pages == before


def test_every_keeps_refreshing_until_stopped(fetcher, machine, website):
    site = website({"/": "first"})
    job = machine.start("fetch", site.url, *QUICK, "--every", "1s", "--to", fetcher.file)
    eventually(lambda: site.fetched)
    site.routes = {"/": anchors("/new"), "/new": "second"}
    eventually(lambda: b"second" in fetcher.file.read_bytes())
    job.process.send_signal(signal.SIGTERM)
    job.wait(timeout=15)


def test_interrupted_crawl_resumes_without_starting_over(fetcher, machine, website):
    site = website(tree(150), latency=0.03)
    job = machine.start("fetch", site.url, "--delay", 0, "--per-host", 2, "--to", fetcher.file)
    eventually(lambda: len(site.fetched) > 60)
    job.process.send_signal(signal.SIGINT)
    job.wait(128 + signal.SIGINT, timeout=15)
    fetcher.run(site.url)
    assert len(fetcher.pages) == 150 and len(site.fetched) < 200
