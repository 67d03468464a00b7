"""Credentials, host tables and private addresses."""

import base64

import pytest

from crawlbus_fetcher.downloader.dns import is_public
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_shared.errors import SettingError
from support.website import Answer, anchors, moved, text


def test_is_public():
    private = "127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1"
    wrapped = "fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1:: ::10.0.0.1"
    assert not any(map(is_public, f"{private} {wrapped}".split()))
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14"]))


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "app.localhost", "[::ffff:7f00:1]"])
@pytest.mark.parametrize("by_proxy", [False, True])
def test_private_address_is_refused(client, website, proxy, name, by_proxy):
    site = website({"/": "inside"})
    with pytest.raises(DownloadError, match="private address"):
        client(proxy=proxy[0] if by_proxy else "")(site.url.replace("127.0.0.1", name) + "/", allow_private=False)
    assert site.visits == proxy[1] == []


def test_wide_scope_reaches_only_named_private_hosts(fetch, machine, website):
    allowed, tabled, linked, redirected, listed = (website({"/": "inside"}) for _ in range(5))
    sly = website({"/robots.txt": moved(linked.url.replace("127.0.0.1", "localhost") + "/robots.txt")})
    site = website(
        {
            "/": anchors(allowed.url, tabled.url, linked.url, "/out"),
            "/out": moved(redirected.url),
            "/robots.txt": text(f"Sitemap: {listed.url}/map.xml"),
        }
    )
    config = machine.save("c.toml", f'[hosts."{tabled.host}"]')
    reports = fetch(site.url, sly.url, "--allow-host", "*", "--allow-host", allowed.host, "-c", config)
    assert allowed.fetched == tabled.fetched == ["/"]
    assert linked.visits == redirected.visits == listed.visits == []
    assert "private address" in reports[linked.url + "/"]["detail"]


def test_credentials_do_not_leak(machine, website):
    secrets = ["pass-hush", "key-hush", "cookie-hush", "session-hush", "seed-hush"]
    basic = base64.b64encode("änn:pass-hush".encode()).decode()
    other, signed = website({"/": "public", "/landing": "public"}), website({"/": "signed"})
    echo = {"Set-Cookie": "s=session-hush", "X-Seen": "key-hush", "X-Basic": basic}
    site = website(
        {
            "/robots.txt": moved(other.url + "/robots.txt"),
            "/": Answer(anchors("/out", "/denied", "/broken", other.url), headers=echo),
            "/out": moved(other.url.replace("//", "//ann:pass-hush@") + "/landing", 307),
            "/denied": Answer("key-hush is wrong", 401),
            "/broken": Answer("x", headers={"Content-Length": "1, 2", "X-Seen": "key-hush"}),
        }
    )
    machine.env["PASSWORD"] = "pass-hush"
    config = f"""
        [fetcher]
        storages = ["index", "lines", "archive"]
        [storages]
        lines = {{ type = "jsonl", path = "out/pages.jsonl" }}
        archive = {{ type = "warc", path = "out/pages.warc" }}
        [hosts."{site.host}"]
        username = "änn"
        password = "${{PASSWORD}}"
        headers = {{ X-Api-Key = "key-hush" }}
        cookies = {{ team = "cookie-hush" }}
    """
    seeds = site.url, other.url, signed.url.replace("//", "//bob:seed-hush@")
    machine.run("crawl", *seeds, "--delay", 0, "--retries", 0, "-c", machine.save("c.toml", config))

    for visit in site.visits:
        assert (visit.headers["Authorization"], visit.headers["X-Api-Key"]) == (f"Basic {basic}", "key-hush")
    assert site.visits[-1].headers["Cookie"] == "s=session-hush; team=cookie-hush"
    assert signed.visits[0].headers["Authorization"] == "Basic " + base64.b64encode(b"bob:seed-hush").decode()
    assert "/landing" in other.fetched
    assert not any(visit.headers[name] for visit in other.visits for name in ("Authorization", "X-Api-Key", "Cookie"))
    written = [path for path in machine.folder.rglob("*") if path.is_file() and path.name != "c.toml"]
    everything = b"".join(path.read_bytes() for path in written)
    assert b"WARC/1." in everything
    assert [secret for secret in (*secrets, basic) if secret.encode() in everything] == []


def test_port_443_credentials_are_not_sent_over_http():
    hosts = Hosts({"Wiki.test:443": HostSettings(username="ann"), "bücher.test": HostSettings(username="bob")})
    origins = ["https://wiki.test", "http://wiki.test", "https://wiki.test:8443", "https://sub.wiki.test"]
    assert [hosts.at_origin(origin).username for origin in origins] == ["ann", None, None, None]
    assert hosts.at_origin("http://xn--bcher-kva.test").username == "bob"


def test_synonyms_and_selectors():
    hosts = Hosts({"b.test:443": HostSettings(synonyms=["B2.test:81"], ignore=".ad"), "a.test": HostSettings(delay=1)})
    assert hosts.resolve("http://b2.test:81/p?q") == "https://b.test/p?q"
    assert hosts.resolve("http://b2.test/p") == "http://b2.test/p"
    assert hosts.selectors() == [("b.test:443", None, ".ad")]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("https://ann:hush@a.test/", {}),
        ("*.a.test", {}),
        ("a.test", {"password": "hush"}),
        ("a.test", {"username": "ann:hush"}),
        ("a.test", {"headers": {"X-Key: hush": ""}}),
        ("a.test", {"headers": {"X-Key": "hush\r\nHost: b"}}),
        ("a.test", {"headers": {"Content-Length": "1"}}),
        ("a.test", {"cookies": {"a": "hush; b=2"}}),
        ("a.test", {"content": "div >"}),
    ],
)
def test_invalid_host_table_hides_secret(name, table):
    with pytest.raises(SettingError) as failure:
        Hosts({name: HostSettings(**table)})
    assert "hush" not in failure.value.problem
