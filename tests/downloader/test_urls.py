"""One spelling for each URL."""

import random

import pytest

from crawlbus_shared.urls import normalize, normalize_typed, route_of

BASE = "http://site.test/a/b?c=d"


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("", BASE),
        ("?e", "http://site.test/a/b?e"),
        (" \n../x/./y\t/../z#top ", "http://site.test/x/z"),
        ("../../../up", "http://site.test/up"),
        ("%2e%2E/dots", "http://site.test/dots"),
        ("sub\\page", "http://site.test/a/sub/page"),
        ("\\\\other.test\\p", "http://other.test/p"),
        ("http:same", "http://site.test/a/same"),
        ("https:other.test", "https://other.test/"),
        ("HTTP://Other.TEST:80", "http://other.test/"),
        ("https://other.test:443/P", "https://other.test/P"),
        ("//bücher.test:0081/", "http://xn--bcher-kva.test:81/"),
        ("//0x7f.1/", "http://127.0.0.1/"),
        ("//[0:0::1]/", "http://[::1]/"),
        ("//user:secret@other.test/@me", "http://other.test/@me"),
        ("/thé ö", "http://site.test/th%C3%A9%20%C3%B6"),
        ("/%7euser/%41%c3%a9", "http://site.test/~user/A%C3%A9"),
        ("/a%2fb//c?d=%26", "http://site.test/a%2Fb//c?d=%26"),
        ("/100%/%zz/%%34%31", "http://site.test/100%/%zz/%%341"),
        ("/p?", "http://site.test/p"),
        ("/p?b=2&&a=1&b=", "http://site.test/p?b=2&a=1&b="),
        ("/p?UTM_Source=a&id=7&fbclid=b&gclid", "http://site.test/p?id=7"),
        ("/p;jsessionid=A1B2?PHPSESSID=c3", "http://site.test/p"),
        ("/(S(lit3py55t21z5v55vlm25s55))/p.aspx", "http://site.test/p.aspx"),
        ("/p?sid=0123456789abcdef0123&t=5", "http://site.test/p?t=5"),
        (
            "/p?sid=42&session=keynote&sessionid=7&ref=v2",
            "http://site.test/p?sid=42&session=keynote&sessionid=7&ref=v2",
        ),
    ],
)
def test_spelling(href, url):
    assert normalize(href, BASE) == url


@pytest.mark.parametrize(
    "href",
    ["mailto:a@b.test", "javascript:x", "ftp://f.test/", "file:///x", "http://[oops", "//a b/", "//a:99999", "\ud800"],
)
def test_anything_else_is_no_url(href):
    assert normalize(href, BASE) is None


def test_normalising_twice_changes_nothing():
    starts = ["", "/", "?", "//", "http://h.test/", "HTTPS://u:p@É.test:443", "http://[::1]"]
    parts = [
        *"/\\.?&=#;%@: \t\n\0'\"<|^`{[+~aF2é東😀",
        *("..", "%2e", "%2E", "%25", "%2f", "%3F", "%41", "%7e", "%5f", "%c3", "%20", "%3B", "xn--", "/(", ")"),
        *("utm_source", "utm%5Fid=1", "sid=", "0123456789abcdef", ";jsessionid=1", ";jsession", "id=", "sessionid="),
        "/(S(lit3py55t21z5v55vlm25s55))",
    ]
    chance, urls = random.Random(20260101), set()
    for _ in range(30_000):
        href = chance.choice(starts) + "".join(chance.choices(parts, k=chance.randint(0, 9)))
        if url := normalize(href, BASE):
            assert normalize(url) == url, href
            assert url.isascii() and url == url.partition("#")[0] + route_of(url) and " " not in url
            urls.add(url)
    assert len(urls) > 10_000


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("docs.example.org/guide", "https://docs.example.org/guide"),
        ("\ufeff HTTP://example.org ", "http://example.org/"),
        ("localhost:8000", "http://localhost:8000/"),
        ("wiki/start", "http://wiki/start"),
        ("10.1.2.3:443", "https://10.1.2.3/"),
        ("ann@example.org", None),
        ("two words", None),
        ("ftp://example.org", None),
    ],
)
def test_a_typed_url_may_lack_its_scheme(typed, url):
    assert normalize_typed(typed) == url


def test_the_shortcut_for_plain_urls_agrees_with_the_url_parser():
    chance = random.Random(5)
    roots = ["http://a.test", "http://A.test", "https://a.test:443", "http://a.test:81", "http://0x7f.1", "http://a:b"]
    for _ in range(5000):
        url = chance.choice(roots) + "".join(chance.choices([*"///..aZ-_~é ", "%2e"], k=chance.randrange(8)))
        assert normalize(url) == normalize(url, BASE), url
