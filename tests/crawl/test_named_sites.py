"""Crawling the sites of `[sites.NAME]` tables: their rules, their schedules, and their retirement."""

import json

from support.command import QUICK
from support.waiting import eventually
from support.website import Answer, anchors, moved, text, tree


def sites(machine, extra="", **tables):
    lines = [extra, "[sites]"]
    for name, keys in tables.items():
        lines += [f"[sites.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    return "-c", machine.save("sites.toml", "\n".join(lines))


def folder_page(visit):
    folder, _, name = visit.path.strip("/").partition("/")
    return f"<p>{folder} {name}</p><div>clutter</div>" + ("" if name else anchors("a", "old"))


def names(fetcher):
    return {path: r.get("site", {}).get("name") for path, r in fetcher.newest().items() if r["kind"] == "page"}


def test_rules_apply_to_their_own_site_and_changes_reach_stored_pages(fetcher, machine, website):
    host = website(fallback=lambda visit: Answer(folder_page(visit), headers={"ETag": '"1"'}))
    docs, blog = {"url": f"{host.url}/docs/"}, {"url": f"{host.url}/blog/"}
    fetcher.run(*sites(machine, docs=docs | {"exclude": ["old"], "content": "p"}, blog=blog))
    assert names(fetcher) == {
        "/docs/": "docs",
        "/docs/a": "docs",
        "/blog/": "blog",
        "/blog/a": "blog",
        "/blog/old": "blog",
    }
    assert (fetcher.pages["/docs/a"], fetcher.pages["/blog/a"]) == ("docs a", "blog a\nclutter")
    assert "of the site 'docs' (sites.toml:5)" in fetcher.newest()["/docs/old"]["detail"]

    fetcher.run(*sites(machine, manual=docs | {"title": "Manual"}, blog=blog | {"depth": 0}))
    assert names(fetcher) == {"/docs/": "manual", "/docs/a": "manual", "/docs/old": "manual", "/blog/": "blog"}
    assert fetcher.sent[-1]["sites"] == [{"name": "manual", "title": "Manual"}, {"name": "blog"}]

    fetcher.run()
    assert names(fetcher) == {"/docs/": "manual", "/docs/a": "manual", "/docs/old": "manual", "/blog/": "blog"}


def test_retired_site_goes_behind_the_guard_with_no_request(fetcher, machine, website):
    kept, other = website({"/kept": "kept"}), website({"/other": "other"})
    listed = "<urlset><url><loc>ORIGIN/n1</loc></url></urlset>"
    retired = website(tree(8) | {"/start": moved("/"), "/sitemap.xml": Answer(listed, content_type="text/xml")})
    fetcher.run(f"{other.url}/other", *sites(machine, a={"url": f"{kept.url}/kept"}, b={"url": f"{retired.url}/start"}))
    assert names(fetcher)["/n7"] == "b"
    retired.visits.clear()

    held = fetcher.run(*sites(machine, a={"url": f"{kept.url}/kept"}), status=1)
    assert "its site 'b' is no longer in sites.toml" in held.stderr and len(fetcher.pages) == 10
    assert f"Retiring {retired.url}/start" in held.stderr
    fetcher.run("--allow-removals")
    assert (sorted(fetcher.pages), retired.visits) == (["/kept", "/other"], [])

    fetcher.run(*sites(machine, b={"url": f"{retired.url}/start"}))
    assert sorted(fetcher.pages) == sorted([*tree(8), "/other"])


def test_retiring_on_a_shared_host(fetcher, machine, website):
    listed = "<urlset><url><loc>ORIGIN/news/a</loc></url></urlset>"
    host = website({"/feed.xml": Answer(listed, content_type="text/xml"), "/docs/api/": "api"}, folder_page)
    urls = {"docs": "/docs/", "api": "/docs/api/", "blog": "/blog/", "news": "/feed.xml"}
    fetcher.run(*sites(machine, **{name: {"url": host.url + path} for name, path in urls.items()}))
    assert (names(fetcher)["/news/a"], names(fetcher)["/docs/api/"]) == ("news", "api")
    host.visits.clear()
    fetcher.run(*sites(machine, docs={"url": f"{host.url}/docs/"}), "--allow-removals")
    assert names(fetcher) == dict.fromkeys(["/docs/", "/docs/a", "/docs/old", "/docs/api/"], "docs")
    assert [visit.path for visit in host.visits if visit.path.startswith(("/blog", "/news", "/feed"))] == []
    fetcher.run(*sites(machine), "--allow-removals")
    assert fetcher.pages == {}


def test_slow_site_does_not_delay_the_schedule_of_another(machine, website):
    often, seldom, slow = website({"/": "larva"}), website({"/": "stone"}), website(tree(2000), latency=0.5)
    tables = {"often": {"url": often.url, "every": "0.5s"}, "seldom": {"url": seldom.url, "every": "1d"}}
    config = sites(machine, **tables, slow={"url": slow.url})
    job = machine.start("fetch", *config, *QUICK, "--to", "out.jsonl", "--log-format", "json")
    eventually(lambda: len(often.fetched) >= 4)
    assert seldom.fetched == ["/"] and "The crawl is done" not in job.stderr
    job.process.terminate()
    job.wait()


def test_sites_of_one_host_keep_their_schedules_and_follow_edits(machine, website):
    news = {f"/news/{n}": f"story number{n}" for n in range(6)}
    host = website(news | {"/news/": anchors(*news, "/docs/"), "/docs/": "stone" + anchors("a"), "/docs/a": "rock"})
    down = website({"/": Answer(status=500)})
    tables = {"news": {"url": f"{host.url}/news/", "every": "0.5s"}, "docs": {"url": f"{host.url}/docs/"}}
    config = sites(machine, **tables, down={"url": down.url, "every": "0.5s"})
    job = machine.start("fetch", *config, *QUICK, "--every", "1d", "--retries", 0, "--to", "out.jsonl")
    eventually(lambda: "The site 'down' has no page" in job.stderr, 60)
    host.routes |= {"/news/": anchors(*news, "new"), "/news/new": "hatched", "/news/1": "rewritten", "/news/2": None}
    down.routes["/"] = "recovered"
    output = machine.folder / "out.jsonl"
    eventually(lambda: all(w in output.read_text() for w in ("hatched", "rewritten", "not-found", "recovered")), 60)
    assert [path for path in host.fetched if path.startswith("/docs/")] == ["/docs/", "/docs/a"]
    job.process.terminate()
    job.wait()


def test_disregard_opens_one_site_and_the_others_name_the_key(fetcher, machine, website):
    closed = '<meta name=robots content="none">shut' + anchors("a")
    rules = text("User-agent: *\nCrawl-delay: 0.01\nDisallow: /")
    host = website({"/robots.txt": rules, "/mine/": closed, "/mine/a": "leaf", "/theirs/": closed})
    failing = website({"/robots.txt": Answer(status=503), "/": "up"})
    everything = ["robots.txt", "noindex", "nofollow"]
    mine, theirs = {"url": f"{host.url}/mine/", "disregard": everything}, {"url": f"{host.url}/theirs/"}
    assert 'disregard = ["robots.txt"]' in fetcher.run(*sites(machine, theirs=theirs), status=1).stderr
    by_host = f'[hosts."{failing.host}"]\ndisregard = ["robots.txt"]'
    job = fetcher.run(failing.url, *sites(machine, by_host, mine=mine, theirs=theirs))
    assert sorted(fetcher.pages) == ["/", "/mine/", "/mine/a"] and "/theirs/" not in host.fetched
    assert "The site 'theirs' has no page" in job.stderr and 'disregard = ["robots.txt"]' in job.stderr


def test_guard_names_disregard_when_pages_turn_noindex(fetcher, website):
    host = website(tree(8))
    fetcher.run(host.url)
    host.routes = {path: f"<meta name=robots content=noindex>{page}" for path, page in host.routes.items()}
    assert 'disregard = ["noindex"]' in fetcher.run(status=1).stderr
