"""HTTP and SOCKS proxies, and the variables that name them."""

import subprocess

import pytest

from crawlbus_fetcher.downloader.proxies import Proxies
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_shared.errors import SettingError
from support.waiting import accepts_connections, eventually, unused_port


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_proxy_from_environment(client, website, proxy, monkeypatch, variable):
    (address, heads), site, near = proxy, website({"/": "direct"}), website({"/": "direct"})
    monkeypatch.setenv(variable, address)
    monkeypatch.setenv("NO_PROXY", f"example.org, {near.host}")
    assert client()(site.url + "/?a=b").body == b"proxied"
    assert heads[0].startswith(f"GET {site.url}/?a=b HTTP/1.1")
    assert client()(near.url + "/").body == client(proxy="")(site.url + "/").body == b"direct"


def test_tunnel_separates_proxy_and_host_credentials(client, secure_site, ca_file, proxy):
    (address, heads), site = proxy, secure_site()
    get = client({site.host: HostSettings(headers={"X-Key": "hush"})}, proxy=address, ca_file=ca_file)
    assert [get(site.url + "/").body for _ in range(2)] == [b"inside"] * 2
    assert len(heads) == 1 and "hush" not in heads[0]
    assert (site.visits[0].headers["X-Key"], site.visits[0].headers["Proxy-Authorization"]) == ("hush", None)


def test_wrong_proxy_password(client, secure_site, proxy):
    with pytest.raises(DownloadError, match=r"407.*password") as failure:
        client(proxy=proxy[0].replace("p%40ss", "hush"))(secure_site().url + "/")
    assert "hush" not in str(failure.value)


@pytest.mark.parametrize(
    ("entry", "name", "is_exempt"),
    [
        ("*", "a.test", True),
        ("a.test", "www.a.test", True),
        (".A.test", "a.test", True),
        ("*.a.test", "b.a.test", True),
        ("a.test", "ba.test", False),
        ("a.test:81", "a.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("[::1]:80", "::1", True),
        ("::1", "::1", True),
        ("a.test:80", "a.test.", True),
    ],
)
def test_no_proxy(monkeypatch, entry, name, is_exempt):
    monkeypatch.setenv("no_proxy", f"other.test,{entry},")
    assert (Proxies("proxy.test:3128").choose("http", name, 80) is None) == is_exempt


@pytest.fixture
def socks(cleanup):
    """Start microsocks for ann with the password p@ss. It connects from 127.0.0.2."""
    port = unused_port()
    command = f"microsocks -i 127.0.0.1 -p {port} -b 127.0.0.2 -u ann -P p@ss".split()
    cleanup.callback(cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).kill)
    eventually(lambda: accepts_connections(port))
    return f"socks5://ann:p%40ss@127.0.0.1:{port}"


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_socks_proxy_makes_the_connection(client, raw_server, socks, monkeypatch, scheme):
    url = raw_server(lambda peer, _: peer.sendall(b"HTTP/1.1 200\nno colon\n\n" + peer.getpeername()[0].encode()))
    monkeypatch.setenv("ALL_PROXY", socks.replace("socks5", scheme))
    assert client()(url).body == b"127.0.0.2"


def test_https_through_socks(client, secure_site, ca_file, socks):
    get, site = client(proxy=socks, ca_file=ca_file), secure_site()
    assert [get(site.url + "/").body for _ in range(2)] == [b"inside"] * 2


def test_socks_failures_are_explained(client, website, socks, raw_server):
    site = website({"/": "inside"})
    not_socks = raw_server(lambda peer, _: peer.sendall(b"HTTP/1.1 400 Bad\r\n\r\n")).replace("http", "socks5")
    for proxy, url, message in [
        (socks.replace("p%40ss", "hush"), site.url, "SOCKS proxy.*password"),
        (socks, f"http://127.0.0.1:{unused_port()}", "SOCKS proxy.*refused"),
        (not_socks, site.url, "did not answer in SOCKS5"),
        (f"socks5://127.0.0.1:{unused_port()}", site.url, "proxy is out of reach"),
    ]:
        with pytest.raises(DownloadError, match=message) as failure:
            client(proxy=proxy)(url + "/")
        assert "hush" not in str(failure.value)
    assert site.visits == []


@pytest.mark.parametrize("proxy", ["socks4://a.test", "socks5://", f"socks5://{'a' * 256}:b@a.test", "ftp://a.test"])
def test_unsupported_proxy_is_refused(client, proxy):
    with pytest.raises(SettingError, match="not an http, https or socks5 proxy"):
        client(proxy=proxy)
