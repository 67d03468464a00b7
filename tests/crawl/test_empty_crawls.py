"""A crawl that gets no page fails and says why, and a sign-in page is never taken for content."""

import time

from support.command import QUICK
from support.website import Answer, anchors, moved, tree

FORM = "<title>Sign in</title><form method=post><input name=u><input type=password name=p></form>" + anchors("/help")
NOINDEX = "<meta name=robots content=noindex>"


def slowly(page):
    """Answers late enough for the sitemap to be read first."""
    return lambda _: time.sleep(1) or page


def test_pages_that_all_say_noindex(machine, website):
    site = website({"/": NOINDEX + "home" + anchors("/a", "http://elsewhere.test/"), "/a": NOINDEX + "leaf"})
    said = machine.crawl(site.url, status=1).stderr
    assert "No page was indexed (2 noindex)" in said and 'disregard = ["noindex"]' in said
    assert "failed" in (status := machine.run("status").stdout) and "No page was indexed" in status


def test_pages_that_are_all_filtered_or_removed(machine, website):
    site, flags = website({"/": "more than a byte"}), ("-D", "indexer.filters=size", "-D", "filters.size.max=1")
    said = machine.crawl(site.url, *flags, status=1).stderr
    assert "No page was indexed (1 filtered)" in said and "filter size" in said
    machine.run("remove", site.url)
    assert "warning: The index is empty" in machine.crawl(site.url).stderr


def test_every_way_from_a_seed_to_a_sign_in_page(fetcher, website):
    sitemap = "<urlset><url><loc>ORIGIN/help</loc></url></urlset>"
    ways = [
        {"/docs/": FORM},
        {"/docs/": NOINDEX + FORM},
        {"/docs/": moved("/gate", 302), "/gate": slowly(FORM)},
        {"/docs/": moved("/login?next=/docs/", 302), "/login?next=/docs/": "<button>Use your badge</button>"},
        {"/docs/": moved("http://sso.elsewhere.test/authorize?client_id=7", 302)},
    ]
    sites = [website(routes | {"/sitemap.xml": sitemap, "/help": "help"}) for routes in ways]
    for _ in range(2):
        error = fetcher.run(*(site.url + "/docs/" for site in sites), status=1).stderr.partition("error: ")[2]
        lines = error.splitlines()
        assert [any(f"{site.url}/docs/: " in line and "sign-in page" in line for line in lines) for site in sites] == [
            True
        ] * len(sites), error
        assert fetcher.pages == {} and not any("/help" in site.fetched for site in sites)


def test_a_wall_keeps_the_pages_of_a_tiny_site_unless_they_say_noindex(fetcher, website):
    site = website({"/": "home" + anchors("/a", "/private"), "/a": "leaf", "/private": "salaries"})
    fetcher.run(site.url)
    site.routes = {"/": FORM, "/a": FORM, "/private": NOINDEX + FORM}
    fetcher.run(site.url, status=1)
    assert (sorted(fetcher.pages), sorted(fetcher.failures)) == (["/", "/a"], ["/", "/a"])
    assert fetcher.pages["/a"] == "leaf"


def test_a_host_that_shuts_the_crawler_out_behind_an_open_seed(fetcher, website):
    paths = [f"/p{number}" for number in range(6)]
    home, denied = {"/": "home" + anchors(*paths)}, dict.fromkeys(paths, Answer(status=403))
    site = website(home | denied | {"/p0": Answer(status=401), "/p1": FORM})
    assert f"{site.host} gave only its seeds, and denied access to 6 pages" in fetcher.run(site.url, status=1).stderr
    site.routes = home | denied | {"/p0": "public"}
    fetcher.run(site.url)
    site.routes = home | {path: f"text of {path}" for path in paths}
    fetcher.run(site.url)
    site.routes = home | denied
    assert "401 or 403 for 6 of its 7 pages" in fetcher.run(site.url, status=1).stderr
    assert len(fetcher.pages) == 7


def test_a_site_that_is_down_among_healthy_ones_is_named(machine, website):
    def said():
        return machine.run("crawl", *config, *QUICK, "--retries", 0).stderr, machine.run("status").stdout

    shared, other = website({"/up/": "up", "/app/": "app"}), website(tree(3))
    urls = {"up": f"{shared.url}/up/", "app": f"{shared.url}/app/", "other": other.url}
    config = "-c", machine.save("sites.toml", "".join(f'[sites.{n}]\nurl = "{url}"\n' for n, url in urls.items()))
    said()
    shared.routes["/app/"], other.routes = Answer(status=502), dict.fromkeys(tree(3), Answer(status=500))
    for output in said():
        assert f"{other.host} failed for every URL" in output and "answered 500). Its old pages stay" in output
        assert f"The seed of the site 'app' failed ({shared.url}/app/: the server answered 502)." in output
        assert f"{shared.host} failed" not in output
    shared.routes["/app/"], other.routes = "app", tree(3)
    assert not any("the server answered" in output for output in said())


def test_a_blank_seed_is_named(fetcher, website):
    site = website({"/": "", "/text": "words"})
    said = fetcher.run(site.url, site.url + "/text").stderr
    assert f"The seed {site.url}/ has no text and no links" in said and f"{site.url}/text" not in said


def test_a_seed_in_other_letter_case_than_its_links(fetcher, website):
    site = website({"/Docs/": "home" + anchors("/blog/", "/docs/a")})
    assert f"{site.url}/docs/a is not crawled, since the seed" in fetcher.run(site.url + "/Docs/").stderr


def test_a_page_whose_address_only_looks_like_a_sign_in_page(fetcher, website):
    target = "/manual/start?returnto=x"
    site = website({"/old/": moved(target), target: "word " * 100 + anchors("/manual/next"), "/manual/next": "next"})
    fetcher.run(site.url + "/old/")
    assert sorted(fetcher.pages) == ["/manual/next", target]


def test_a_seed_that_moves_up_for_now_gets_the_pages_of_the_sitemap(fetcher, website):
    routes = {"/docs/": moved("/start", 302), "/start": slowly("home" + anchors("/linked")), "/linked": "one"}
    site = website(routes | {"/sitemap.xml": "<urlset><url><loc>ORIGIN/listed</loc></url></urlset>", "/listed": "two"})
    for _ in range(2):
        fetcher.run(site.url + "/docs/")
        assert sorted(fetcher.pages) == ["/linked", "/listed", "/start"]


def test_a_sitemap_past_the_limit_is_named(fetcher, website):
    sitemap = "<urlset>" + "<url><loc>ORIGIN/a</loc></url>" * 100 + "</urlset>"
    site = website({"/": "home", "/sitemap.xml": sitemap})
    said = fetcher.run(site.url, "-D", "limits.document_bytes=1000", "-D", "limits.page_bytes=900").stderr
    assert f"The sitemap {site.url}/sitemap.xml is not read" in said and "limits." in said
