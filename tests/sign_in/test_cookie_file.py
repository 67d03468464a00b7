"""Cookies as curl and browsers export them, and as users then save them."""

import json

import pytest

from crawlbus_fetcher.downloader.auth.cookie_file import read_export
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.downloader.sessions import CookieStore
from crawlbus_shared.errors import ConfigError
from support.portal import cookies

ROW = "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tabc"
NETSCAPE = f"# Netscape HTTP Cookie File\n\n.bank.test\tTRUE\t/\tFALSE\t0\tbank\tx\n{ROW}\n"
COOKIE = {"domain": "127.0.0.1", "name": "session", "value": "abc"}
FILES = {
    "clean": NETSCAPE.encode(),
    "no first line": ROW.encode(),
    "CRLF and BOM": NETSCAPE.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": NETSCAPE.replace("\n", "\r").encode(),
    "UTF-16": NETSCAPE.encode("utf-16"),
    "spaces": NETSCAPE.expandtabs().encode(),
    "no expiry": NETSCAPE.replace("\t0\t", "\t\t").encode(),
    "far expiry": NETSCAPE.replace("\t0\t", "\t13390000000000000\t").encode(),
    "port": NETSCAPE.replace("127.0.0.1", "127.0.0.1:8080").encode(),
    "extension": json.dumps([COOKIE | {"hostOnly": True, "expirationDate": 4e9, "sameSite": None}]).encode(),
    "Playwright": json.dumps({"cookies": [COOKIE | {"expires": -1}], "origins": []}).encode(),
}


@pytest.fixture
def signed_in(portals, tmp_path):
    portal, site, _ = portals()
    portal.sessions["abc"] = 100
    return portal, site, tmp_path / "cookies.txt"


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_only_the_host_s_cookies_are_sent(signed_in, client, content):
    _, site, file = signed_in
    file.write_bytes(content)
    assert client(site, cookie_file=file).get("/n1").status == 200
    assert cookies(site.visits[-1]) == {"session": "abc"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROW.replace("\t0\t", "\t1000\t"), "have expired"),
        (ROW.replace("127.0.0.1", "other.test"), "no cookie for 127.0.0.1"),
        (ROW.replace("abc", "old"), "has ended"),
        (ROW.replace("/\tFALSE", "/\tTRUE"), "has ended"),  # a Secure cookie stays off plain http
    ],
)
def test_useless_export_says_why(signed_in, client, content, message):
    _, site, file = signed_in
    file.write_text(content)
    with pytest.raises(DownloadError, match=message):
        client(site, cookie_file=file).get()


@pytest.mark.parametrize(("content", "message"), [("session=hush", "line 1"), ('[{"value": "hush"}]', "domain")])
def test_other_file_is_refused_without_being_quoted(signed_in, client, content, message):
    _, site, file = signed_in
    file.write_text(content)
    with pytest.raises(ConfigError, match=message) as caught:
        client(site, cookie_file=file)
    assert "hush" not in str(caught.value)


def test_new_export_is_read_without_a_restart(signed_in, client):
    portal, site, file = signed_in
    file.write_text(ROW)
    reader = client(site, cookie_file=file)
    reader.get()
    portal.sessions = {"def": 100}
    file.write_text(ROW.replace("abc", "def"))
    assert reader.get("/n1").status == 200


def test_scripts_get_only_the_cookies_without_http_only(tmp_path):
    (file := tmp_path / "cookies.txt").write_text(f"{ROW}\n127.0.0.1\tFALSE\t/\tFALSE\t0\tmy theme\tdark\n")
    read_export(file).copy_to(jar := CookieStore(), "127.0.0.1")
    assert jar.for_scripts("http://127.0.0.1/") == ["my theme=dark; Path=/"]
