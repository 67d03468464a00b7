import random

import pytest

from crawlbus_fetcher.parsers.base import Document, Refresh
from crawlbus_fetcher.parsers.links import LinkResolver
from crawlbus_shared.urls import normalize


def pairs(page):
    return [(link.url.removeprefix("http://site.test"), link.text) for link in page.links]


def test_links_of_every_kind_come_in_document_order(read):
    html = """<nav><a href="menu">Menu</a></nav><iframe src="inner" title="Map"></iframe>
        <map><area href="/zone" alt="Zone"></map><a href="../up" rel="nofollow"> Go\n<b>up</b></a>
        <a href="pic"><img alt="A heron"></a><a href="pic"><img alt="Its nest"></a><frame src="left">"""
    assert pairs(read(html)) == [
        ("/docs/menu", "Menu"),
        ("/docs/inner", "Map"),
        ("/zone", "Zone"),
        ("/up", "Go up"),
        ("/docs/pic", "A heron"),
        ("/docs/pic", "Its nest"),
        ("/docs/left", ""),
    ]


def test_bad_repeated_and_own_links_are_left_out(read):
    hrefs = ["http://[bad", "mailto:a@site.test", "javascript:go()", "#top", "", "page#part", " a\n", "./a#b", "b\\c"]
    html = "".join(f'<a href="{href}">x</a>' for href in hrefs) + "<template><a href={{url}}>x</a></template>"
    assert pairs(read(html)) == [("/docs/a", "x"), ("/docs/b/c", "x")]


def test_the_first_base_counts_even_for_earlier_links(read):
    html = '<a href="a">x</a><base target="_top"><base href="/lib/"><base href="/other/">'
    assert pairs(read(html)) == [("/lib/a", "x")]


def test_query_links_are_not_cached_across_pages(read):
    for name in ("one", "two"):
        page = read('<a href="?p=2&copy=1">x</a><a href=" ?q">y</a>', url=f"http://site.test/{name}?from=/a/b")
        assert pairs(page) == [(f"/{name}?p=2&copy=1", "x"), (f"/{name}?q", "y")]


def test_fast_path_agrees_with_normalize():
    rng = random.Random(1)
    parts = ["../", "../", "./", "a", "B-1", "_", ".", "..", "/", "/", "x.html", "é", "%2e", "?q", ";", "c:", " "]
    pages = ["http://h.test/", "http://h.test/a/b/c?d=/e/", "https://h.test:8/a//b/", "HTTP://H.test/a/%7e/../b"]
    for _ in range(20_000):
        page, href = rng.choice(pages), "".join(rng.choices(parts, k=rng.randrange(1, 7)))
        assert LinkResolver(page).resolve(href) == normalize(href, page), (page, href)


def test_scanner_is_reset_between_pages(read):
    for broken in ("<svg><pre><template><title>One", "<b>" * 1000 + "<script>", "<a href=x><h1 id=y>"):
        read(broken)
        page = read("<title>Two</title><pre>a\nb</pre><script>c</script>")
        assert (page.title, page.text, page.links, page.sections) == ("Two", "a\nb", [], [])


def test_link_text_is_bounded(read):
    assert read("<a href=a>" + "word " * 1000).links[0].text == " ".join(["word"] * 40)


@pytest.mark.parametrize(
    ("meta", "headers", "noindex", "nofollow"),
    [
        ('<META NAME="ROBOTS" CONTENT="NONE">', [], True, True),
        ('<meta name=robots content="noindex follow">', [], True, False),
        ('<meta name=robots content=index><meta name=CrawlBus content="nofollow">', [], False, True),
        ("<meta name=crawl content=none><meta name=crawlbus2 content=none>", [], False, False),
        ('<meta name=robots content="max-image-preview: none">', [], False, False),
        ("", ["NoIndex, nofollow"], True, True),
        ("", ["other: noindex, nofollow"], False, False),
        ("", ["other: noindex", "nofollow"], False, True),
        ("", ["other: nofollow, crawlbus: noindex"], True, False),
        ("", ["unavailable_after: Fri, 25 Jun 2100 15:00:00 GMT, noindex"], True, False),
        ("", ["crawlbus/1.0: noindex"], True, False),
        ("", ["*: nofollow"], False, True),
        ("", ["360Spider: noindex, nofollow"], False, False),
    ],
)
def test_robots_directives(parse, meta, headers, noindex, nofollow):
    document = parse(meta + "<a href=next>next</a>", robots_tags=headers)
    assert (document.noindex is not None, not document.page.links) == (noindex, nofollow)


def test_noindex_header_applies_to_plain_text(parse):
    assert parse("text", "text/plain", robots_tags=["noindex"]).noindex == "The X-Robots-Tag header says noindex."


@pytest.mark.parametrize("value", ["0; URL=/new", "0;url='/new'", "0, /new", " 0.5 url = /new ", "5;url=/new"])
def test_refresh_with_a_notice_is_a_redirect(parse, value):
    notice = "<p>This page has moved."
    assert parse(f'<meta http-equiv=Refresh content="{value}">{notice}') == Refresh("http://site.test/new")
    assert parse(notice, refresh=value) == Refresh("http://site.test/new")


@pytest.mark.parametrize(
    "html",
    [
        '<meta http-equiv=refresh content="0;url=/new">' + "A long article. " * 100,
        '<meta http-equiv=refresh content="8;url=/new">Slide one',
        '<meta http-equiv=refresh content="900;url=/new">You are redirected when your session ends',
        '<noscript><meta http-equiv=refresh content="0;url=/new"></noscript>Welcome',
    ],
)
def test_a_refresh_on_a_real_page_is_a_link(read, html):
    assert pairs(read(html)) == [("/new", "")]


@pytest.mark.parametrize("value", ["30", "0;url=page", "0;url=javascript:go()", "soon;url=/new", "0;url="])
def test_refresh_without_a_target_is_ignored(parse, value):
    assert isinstance(parse(f'<meta http-equiv=refresh content="{value}">'), Document)


@pytest.mark.parametrize(
    ("charset", "href", "target"),
    [
        ("utf-8", "/é?q=é", "/%C3%A9?q=%C3%A9"),
        ("utf-16", "/é?q=é", "/%C3%A9?q=%C3%A9"),
        ("windows-1252", "/é?q=é&r=1#é", "/%C3%A9?q=%E9&r=1"),
        ("windows-1251", "/s?q=сова", "/s?q=%F1%EE%E2%E0"),
        ("shift_jis", "/s?q=東京", "/s?q=%93%8C%8B%9E"),
        ("windows-1252", "/s?q=&#26481;", "/s?q=%26%2326481;"),
    ],
)
def test_a_query_is_sent_in_the_encoding_of_its_page(read, charset, href, target):
    page = read(f'<a href="{href}">x</a>'.encode(charset), f"text/html; charset={charset}")
    assert [link.url for link in page.links] == [f"http://site.test{target}"]


@pytest.mark.parametrize(
    ("header", "path"),
    [
        ('</main>; rel="canonical"', "/main"),
        ("</s.css>; rel=preload, <a,b>; REL=Canonical", "/docs/a,b"),
        ('</main>; title="<a>, b"; rel="alternate canonical"', "/main"),
        ('</next>; rel="next"; title="canonical"', None),
        ("<http://[oops>; rel=canonical", None),
    ],
)
def test_a_header_may_name_the_canonical_url(read, header, path):
    assert read("words", "text/plain", link=header).canonical == (path and f"http://site.test{path}")
