"""Faults that only a whole crawl shows."""

import gzip
import threading

import pytest

from support.website import Answer, anchors, moved, text


def test_redirect_to_equivalent_url(fetch, website):
    spellings = {
        "/th%C3%A9": "/th%c3%a9",
        "/~ann": "/%7Eann",
        "/shop": "/shop;jsessionid=A1B2",
        "/offer": "/offer?utm_source=site",
        "/empty": "/empty?",
    }
    routes = {ours: moved(theirs) for ours, theirs in spellings.items()} | dict.fromkeys(spellings.values(), "arrived")
    routes |= {"/robots.txt": text("User-agent: *\nDisallow: /shut?"), "/shut": moved("/shut?gclid=1")}
    site = website(
        {"/": anchors(*spellings, "/shut", "/spin"), **routes},
        lambda _: moved(f"/spin?utm_id={len(site.visits)}"),
    )
    reports = fetch(site.url)
    assert [reports[site.url + path].get("text") for path in spellings] == ["arrived"] * len(spellings)
    assert "loop" in reports[site.url + "/spin"]["detail"]
    assert "/shut?gclid=1" not in site.fetched


def test_pages_that_require_a_cookie(fetch, website):
    together = threading.Barrier(3, timeout=60)

    def direct(visit):
        if visit.headers["Cookie"]:
            return "inside"
        together.wait()
        return moved(visit.path, 302, Set_Cookie="seen=1")

    def by_way_of_a_gate(visit):
        if visit.path.startswith("/gate"):
            return moved(visit.path.partition("=")[2], 302, Set_Cookie="seen=1")
        return "inside" if visit.headers["Cookie"] else moved(f"/gate?to={visit.path}", 302)

    paths = ["/a", "/b", "/c"]
    sites = [website({"/": anchors(*paths)}, gate) for gate in (direct, by_way_of_a_gate)]
    reports = fetch(*(site.url for site in sites))
    assert [reports[site.url + path].get("text") for site in sites for path in paths] == ["inside"] * 6


def test_exceeded_limits_are_reported(fetch, website):
    listing = "<urlset><url><loc>ORIGIN/listed</loc></url></urlset>"
    long_path = "/" + "a" * 2048
    site = website(
        {
            "/": anchors("/fits", "/page", "/packed", "/file.pdf", "/film", "/r", long_path),
            "/fits": "a" * 5000,
            "/page": "a" * 5001,
            "/packed": Answer(gzip.compress(b"a" * 5001), headers={"Content-Encoding": "gzip"}),
            "/file.pdf": Answer(b"%PDF-" + bytes(9000), content_type="application/pdf"),
            "/film": Answer(iter(lambda: bytes(1000), None), content_type="video/mp4"),
            "/sitemap.xml": Answer(listing.ljust(8000), content_type="text/xml"),
            "/listed": "listed",
        },
        lambda visit: moved(visit.path + "r"),
    )
    limits = ["limits.page_bytes=5000", "limits.document_bytes=9000", "limits.redirects=2"]
    reports = fetch(site.url, *(part for limit in limits for part in ("-D", limit)))
    assert {url.removeprefix(site.url): report.get("reason", report["kind"]) for url, report in reports.items()} == {
        **dict.fromkeys(["/", "/fits", "/listed"], "page"),
        **dict.fromkeys(["/page", "/packed", "/file.pdf"], "too-large"),
        "/film": "unsupported",
        long_path: "filtered",
        "/r": "redirect",
        "/rr": "redirect",
        "/rrr": "failed",
    }


def test_page_metadata_in_headers(fetch, website):
    routes = {
        "/copy": Answer("words", content_type="text/plain", headers={"Link": "</main>; rel=canonical"}),
        "/ours": Answer("words", headers={"X-Robots-Tag": "otherbot: nofollow, CrawlBus: noindex"}),
        "/soon": Answer(headers={"Refresh": "0;url=/main"}),
        "/typed": Answer(
            "<p>café noir".encode("cp1252"), content_type="image/png", headers={"content-type": "text/html"}
        ),
    }
    site = website({"/": anchors(*routes), "/main": "words", **routes})
    reports = fetch(site.url)
    copy, ours, soon, typed = (reports[site.url + path] for path in routes)
    assert copy["canonical"] == soon["target"] == site.url + "/main"
    assert (ours["reason"], typed["text"]) == ("noindex", "café noir")


def test_204_and_206_are_not_indexed(fetch, website):
    routes = {
        "/nothing": Answer(status=204),
        "/part": Answer("words", 206, headers={"Content-Range": "bytes 0-4/90"}),
        "/whole": Answer("words", 206, headers={"Content-Range": "bytes 0-4/5"}),
    }
    site = website({"/": anchors(*routes), **routes})
    reports = fetch(site.url)
    nothing, part, whole = (reports[site.url + path] for path in routes)
    assert (nothing["reason"], part["kind"], whole["text"]) == ("unsupported", "failed", "words")


def test_sitemap_that_requires_a_cookie(fetch, website):
    def sitemap(visit):
        return text("ORIGIN/lone") if visit.headers["Cookie"] else moved(visit.path, 302, Set_Cookie="seen=1")

    site = website({"/": "home", "/sitemap.xml": sitemap, "/lone": "orphan"})
    assert fetch(site.url)[site.url + "/lone"]["text"] == "orphan"


@pytest.mark.extended
def test_endlessly_nested_sitemap_indexes(fetch, machine, website):
    def index(visit):
        entries = "".join(f"<sitemap><loc>{visit.path}{n}</loc></sitemap>" for n in range(4))
        return Answer(f"<sitemapindex>{entries}</sitemapindex>", content_type="text/xml")

    site = website({"/": "home", "/robots.txt": text("Sitemap: /s")}, index)
    fetch(site.url)
    assert len(site.fetched) < 1100 and "crawler trap" in machine.jobs[-1].stderr
