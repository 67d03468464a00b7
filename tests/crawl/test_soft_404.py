import uuid
from itertools import pairwise

from support.website import anchors, moved, text


def missing(visit):
    return f"<title>Acme</title><h1>Page not found</h1><p>Sorry, {visit.path} is not here. Request {uuid.uuid4()}."


def probes(site):
    return [path for path in site.fetched if "crawlbus" in path]


def test_soft_404s(fetcher, website):
    article = "<title>Error 404: not found</title><p>When a visitor reports it, look at the proxy's rules first."
    soft = website({"/": anchors("/a", "/b.html", "/c?id=3", "/article"), "/article": article}, missing)
    redirecting = website(
        {"/r/": anchors("/r/dead"), "/r/oops": "<title>Seite nicht gefunden</title>Leider."}, moved("/r/oops", 302)
    )
    honest = website({"/h/": anchors("/h/404"), "/h/404": "<title>404 Not Found</title>The meaning of a status code."})
    plain = website({"/p/": anchors("/p/any")}, "<title>Tides</title>High water is at noon.")
    closed = website({"/x/": missing, "/robots.txt": text("User-agent: *\nAllow: /x/$\nDisallow: /")}, missing)
    fetcher.run(soft.url, redirecting.url + "/r/", honest.url + "/h/", plain.url + "/p/", closed.url + "/x/")
    not_found = [path for path, reason in fetcher.reasons.items() if reason == "not-found"]
    assert sorted(not_found) == ["/a", "/b.html", "/c?id=3", "/r/oops"]
    assert {"/article", "/h/404", "/p/any"} < fetcher.pages.keys()
    assert [len(probes(site)) for site in (soft, redirecting, honest, plain, closed)] == [1, 1, 1, 0, 0]


def test_the_probe_keeps_to_the_delay(fetcher, website):
    site = website({"/": anchors("/a", "/b", "/c")}, missing)
    fetcher.run(site.url, "--order", "depth", pace=("--delay", "0.2"))
    times = [visit.time for visit in site.visits]
    assert len(probes(site)) == 1 and min(later - earlier for earlier, later in pairwise(times)) >= 0.19
