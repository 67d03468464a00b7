"""robots.txt: its rules, and what its status means."""

import pytest

from crawlbus_fetcher.robots.parser import RobotsRules
from support.website import Answer, anchors, moved, text

ALL = "User-agent: *\n"


@pytest.mark.parametrize(
    ("content", "allowed", "refused"),
    [
        (ALL + "Disallow:", "/ /a", ""),
        (ALL + "Disallow: /", "/robots.txt", "/ /a"),
        (ALL + "Disallow: /a", "/A /b/a", "/a /ab /a/b /a?c"),
        (ALL + "Disallow: /a\nAllow: /a/b\nDisallow: /a/b/c", "/a/b", "/a /a/b/c"),
        (ALL + "Disallow: /a\nAllow: /a", "/a", ""),
        (ALL + "Disallow: /*.pdf$\nDisallow: /*?*s=", "/a.pdf?x /a.pdfs /s=", "/a.pdf /d/a.pdf /?a&s=1"),
        (ALL + "Disallow: /\nAllow: /$", "/", "/a /?a"),
        (ALL + "Disallow: /é\nDisallow: /%7ea\nDisallow: /x%2fy", "/x/y", "/%C3%A9 /~a /x%2Fy"),
        (ALL + "Disallow: /a%2A\nDisallow: /b%24", "/ab /b", "/a* /b$"),
        (ALL + "Disallow: /" + "*a" * 50 + "b", "/" + "a" * 2000, "/" + "a" * 2000 + "b"),
        (ALL + "Disallow: /\nUser-agent: CrawlBus/9\nDisallow: /a", "/", "/a"),
        (ALL + "Disallow: /\nUser-agent: crawlbus\n", "/", ""),
        ("User-agent: crawl\nUser-agent: crawlbus-news\nUser-agent: crawlbus2\nDisallow: /", "/", ""),
        (
            "User-agent: crawlbus\nDisallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: crawlbus\nDisallow: /c",
            "/b",
            "/a /c",
        ),
        ("User-agent: crawlbus\n\nHost: x\nSitemap: /s\nUser-agent: x\nDisallow: /a", "/", "/a"),
        ("Disallow: /a\n" + ALL + "Disallow: /b", "/a", "/b"),
        ("\ufeff USER-AGENT : * # all\r\tdisallow:/a#why\r\nDisallow /b", "/", "/a /b"),
        ("<html><body>Not found</body></html>", "/", ""),
    ],
)
def test_rules(content, allowed, refused):
    for encoding in ("utf-8", "utf-16"):
        rules = RobotsRules(content.lstrip("\ufeff" * (encoding == "utf-16")).encode(encoding), "crawlbus/1.0 (+about)")
        paths = f"{allowed} {refused}".split()
        assert [path for path in paths if rules.allows(f"http://site.test{path}")] == allowed.split()


@pytest.mark.parametrize(
    ("content", "seconds"),
    [
        (ALL + "Crawl-delay: 0.5", 0.5),
        (ALL + "Crawl-delay: 1,5 s", 1.5),
        (ALL + "Crawl-delay: soon\nCrawl-delay: -1\nCrawl-delay: nan", None),
        (ALL + "Crawl-delay: 9\nUser-agent: crawlbus\nCrawl-delay: 2", 2),
        (ALL + "Crawl-delay: 1\nUser-agent: other\nCrawl-delay: 9", 1),
    ],
)
def test_crawl_delay(content, seconds):
    assert RobotsRules(content.encode(), "crawlbus").crawl_delay == seconds


def test_robots_txt_status_codes(fetch, website):
    rules = ALL + "Disallow: /shut\n"
    elsewhere = website({"/rules": text(rules)})
    hops = {f"/{hop}": moved(f"/{hop + 1}") for hop in range(1, 5)} | {"/5": text(rules)}
    cut_in_a_rule = rules.ljust(512 * 1024 - len("\nDisallow: /"), "#") + "\nDisallow: /elsewhere"
    everything, some = ["/", "/open", "/shut"], ["/", "/open"]
    cases = [
        *((Answer(rules, status), everything) for status in (400, 401, 403, 404, 410, 302)),
        *((Answer(rules, status), []) for status in (429, 500, 503)),
        (Answer(rules, headers={"Content-Length": "999", "Connection": "close"}), []),
        (Answer(rules, content_type="image/png"), some),
        (moved("/1"), some),
        (moved(elsewhere.url + "/rules"), some),
        (moved("/robots.txt"), everything),
        (text(cut_in_a_rule), some),
    ]
    sites = [website({"/robots.txt": answer, "/": anchors("/open", "/shut"), **hops}, "page") for answer, _ in cases]
    fetch(*(site.url for site in sites), "--retries", 0)
    assert [sorted(set(site.fetched) - set(hops)) for site in sites] == [paths for _, paths in cases]
    assert [visit.path for visit in sites[-1].visits].count("/robots.txt") == 1
