"""Credentials, private authorities, proxies and private addresses."""

import base64
import select
import socket
import ssl

import pytest
import trustme

from crawlbus_fetcher.downloader.dns import is_public
from crawlbus_fetcher.downloader.proxies import Proxies
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_shared.errors import ConfigError, SettingError
from support.website import Answer, anchors, moved, text


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def secure_site(website, authority):
    def start(name="127.0.0.1", page="inside"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        return website({"/": page}, tls=context)

    return start


def test_tls_is_verified_unless_the_host_is_exempt(client, secure_site):
    site, exempt = secure_site(), secure_site()
    get = client({exempt.host: HostSettings(verify_tls=False)})
    assert get(exempt.url + "/").body == b"inside"
    with pytest.raises(DownloadError, match=r"not trusted.*http\.ca_file"):
        get(site.url + "/")
    assert site.visits == []


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda pem: ("Büro\n" + pem).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda pem: pem.encode("utf-16"),
        ssl.PEM_cert_to_DER_cert,
    ],
    ids=["PEM", "Windows", "UTF-16", "DER"],
)
def test_a_private_authority(client, secure_site, ca_file, save):
    ca_file.write_bytes(save(ca_file.read_text()))
    get = client(ca_file=ca_file)
    assert get(secure_site(page=Answer(iter([b"no ", b"length"]))).url + "/").body == b"no length"
    with pytest.raises(DownloadError, match="mismatch"):
        get(secure_site("other.test").url + "/")


def test_the_environment_may_name_the_authority(client, secure_site, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    assert client()(secure_site().url + "/").body == b"inside"


@pytest.mark.parametrize("content", [None, "", "words"])
def test_a_bad_ca_file_stops_the_run(client, tmp_path, content):
    if content is not None:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(ConfigError, match=r"http\.ca_file"):
        client(ca_file=tmp_path / "ca.pem")


def test_https_to_a_plain_server_says_so(client, raw_server):
    url = raw_server(lambda connection, _: connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    with pytest.raises(DownloadError, match="serves https"):
        client()(url.replace("http:", "https:"))


@pytest.fixture
def proxy(raw_server):
    """Answers plain requests itself and tunnels to loopback, for ann with the password p@ss."""
    heads = []

    def handle(connection, head):
        heads.append(head.decode())
        if base64.b64encode(b"ann:p@ss") not in head:
            connection.sendall(b"HTTP/1.1 407 Who\r\nConnection: close\r\n\r\n")
        elif head.startswith(b"GET"):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nproxied")
        else:
            with socket.create_connection(("127.0.0.1", int(head.split()[1].rpartition(b":")[2]))) as far:
                connection.sendall(b"HTTP/1.0 200 Connected\r\n\r\n")
                other = {connection: far, far: connection}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    return raw_server(handle).replace("//", "//ann:p%40ss@"), heads


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_from_the_environment(client, website, proxy, monkeypatch, variable):
    (address, heads), site, near = proxy, website({"/": "direct"}), website({"/": "direct"})
    monkeypatch.setenv(variable, address)
    monkeypatch.setenv("NO_PROXY", f"example.org, {near.host}")
    assert client()(site.url + "/?a=b").body == b"proxied"
    assert heads[0].startswith(f"GET {site.url}/?a=b HTTP/1.1")
    assert client()(near.url + "/").body == client(proxy="")(site.url + "/").body == b"direct"


def test_a_tunnel_keeps_each_partys_credentials_from_the_other(client, secure_site, ca_file, proxy):
    (address, heads), site = proxy, secure_site()
    get = client({site.host: HostSettings(headers={"X-Key": "hush"})}, proxy=address, ca_file=ca_file)
    assert [get(site.url + "/").body for _ in range(2)] == [b"inside"] * 2
    assert len(heads) == 1 and "hush" not in heads[0]
    assert (site.visits[0].headers["X-Key"], site.visits[0].headers["Proxy-Authorization"]) == ("hush", None)


def test_a_wrong_proxy_password_is_explained_and_not_shown(client, secure_site, proxy):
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
    ],
)
def test_no_proxy(monkeypatch, entry, name, is_exempt):
    monkeypatch.setenv("no_proxy", f"other.test,{entry},")
    assert (Proxies("proxy.test:3128").choose("http", name, 80) is None) == is_exempt


def test_which_addresses_are_public():
    private = "127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1"
    wrapped = "fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1:: ::10.0.0.1"
    assert not any(map(is_public, f"{private} {wrapped}".split()))
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14"]))


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "app.localhost", "[::ffff:7f00:1]"])
@pytest.mark.parametrize("by_proxy", [False, True])
def test_a_private_address_is_refused_under_any_name(client, website, proxy, name, by_proxy):
    site = website({"/": "inside"})
    with pytest.raises(DownloadError, match="private address"):
        client(proxy=proxy[0] if by_proxy else "")(site.url.replace("127.0.0.1", name) + "/", allow_private=False)
    assert site.visits == proxy[1] == []


def test_a_widened_scope_reaches_only_the_private_hosts_that_were_named(fetch, machine, website):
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


def test_credentials_reach_their_host_and_nothing_else(machine, website):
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


def test_a_table_with_port_443_keeps_its_credentials_off_plain_http():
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
def test_a_wrong_table_is_refused_without_quoting_its_secret(name, table):
    with pytest.raises(SettingError) as failure:
        Hosts({name: HostSettings(**table)})
    assert "hush" not in failure.value.problem
