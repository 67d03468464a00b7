"""Which cookies are kept, and where they are sent."""

import httpx
import pytest

from crawlbus_fetcher.downloader.sessions import CookieStore
from support.website import moved


@pytest.mark.parametrize(
    ("lines", "path", "sent"),
    [
        (["a=1"], "/dir/other", "a=1"),
        (["a=1"], "/directory", None),
        (["a=1; Path=/", "b=2; path=/dir"], "/dir", "b=2; a=1"),
        (["a=1", "a=2"], "/dir/", "a=2"),
        (["a=1", "a=; Max-Age=0"], "/dir/", None),
        (["a=1; Expires=Thu, 01-Jan-1970 00:00:01 GMT"], "/dir/", None),
        (["a=1; Expires=Thu, 01 Jan 1970 00:00:01 GMT; Max-Age=999"], "/dir/", "a=1"),
        (["a=1; Expires=never"], "/dir/", "a=1"),
        (["a=1; Expires=Wed, 01 Foo 2020 00:00:00 GMT; Max-Age=soon; Domain; Path=dir"], "/dir/", "a=1"),
        (["a=1", "a=1; Expires=Wed, 31 Dec 1969 23:59:59 GMT"], "/dir/", None),
        (["a=1; Version=1; Port=1; Path=/"], "/", "a=1"),
        (["a=" + "x" * 4095, "b=" + "y" * 4095], "/dir/", f"a={'x' * 4095}; b={'y' * 4095}"),
        (["a=\xc3\xa0"], "/dir/", "a=\xc3\xa0"),
        (["a=1; Secure"], "/dir/", None),
        (['a="x, é=y"', "bare"], "/dir/", 'a="x, é=y"; bare'),
        (["a=" + "x" * 5000], "/dir/", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_cookie_attributes(get, website, lines, path, sent):
    answers = iter(moved("/", Set_Cookie=line) for line in lines)
    site = website({"/dir/set": lambda _: next(answers)})
    for _ in lines:
        get(site.url + "/dir/set")
    get(site.url + path)
    assert site.visits[-1].headers["Cookie"] == sent


def test_oldest_cookies_are_evicted(get, website):
    site = website(fallback=lambda visit: moved("/", Set_Cookie=f"{visit.path[1:]}={'x' * 300}; Domain=127.0.0.1"))
    other = website()
    for number in range(60):
        get(f"{site.url}/c{number}")
    get(other.url + "/")
    sent = site.visits[-1].headers["Cookie"]
    assert "c58=" in sent and len(sent) < 8000
    assert other.visits[0].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("setter", "domain", "reader", "is_sent"),
    [
        ("a.site.test", "site.test", "b.site.test", True),
        ("a.site.test:8443", ".SITE.test", "site.test", True),
        ("site.test", "site.test", "x.b.site.test", True),
        ("a.site.test", "a.site.test", "b.site.test", False),
        ("a.site.test", "b.site.test", "b.site.test", False),
        ("a.site.test", "site.test", "other-site.test", False),
        ("a.site.test", "other.test", "other.test", False),
        ("a.site.test", "test", "a.site.test", False),
        ("a.co.uk", "co.uk", "b.co.uk", False),
        ("a.co.uk", "co.uk", "a.co.uk", False),
        ("a.github.io", "github.io", "b.github.io", False),
        ("site.test", "", "a.site.test", False),
        ("site.test", "", "site.test:8080", False),
        ("wiki", "wiki", "wiki", True),
        ("10.0.0.1", "10.0.0.1", "10.0.0.1", True),
        ("10.0.0.1", "0.1", "10.0.0.1", False),
        ("[::1]:81", "", "[::1]:81", True),
    ],
)
def test_cookie_domain(setter, domain, reader, is_sent):
    store = CookieStore()
    store.store(f"https://{setter}/", httpx.Headers({"Set-Cookie": f"a=1; Secure; Domain={domain}"}))
    assert store.header(f"https://{reader}/", {}) == ("a=1" if is_sent else "")


def test_store_reports_only_changes():
    store, lines = CookieStore(), ["a=1", "a=1", "a=2", "a=; Max-Age=0", "a=; Max-Age=0"]
    headers = [httpx.Headers({"Set-Cookie": f"{line}; Domain=site.test"}) for line in lines]
    assert [store.store("http://a.site.test/", each) for each in headers] == [True, False, True, True, False]


def test_least_recently_used_jars_are_evicted():
    store = CookieStore()
    for number in range(2001):
        store.store(f"http://h{number}.test/", httpx.Headers({"Set-Cookie": "a=1"}))
    assert (store.has_any("http://h0.test/"), store.has_any("http://h1.test/")) == (False, True)


def test_a_jar_in_use_is_not_evicted():
    store = CookieStore()
    for number in range(2001):
        store.store(f"http://h{number}.test/", httpx.Headers({"Set-Cookie": "a=1"}))
        assert store.header("http://h0.test/", {}) == "a=1"
