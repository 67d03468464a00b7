"""HTTPS: whom the downloader trusts, and bodies that end with the connection."""

import ssl

import pytest
import trustme

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_shared.errors import ConfigError
from support.website import Answer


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
def test_ca_file_formats(client, secure_site, ca_file, save):
    ca_file.write_bytes(save(ca_file.read_text()))
    get = client(ca_file=ca_file)
    assert get(secure_site(page=Answer(iter([b"no ", b"length"]))).url + "/").body == b"no length"
    with pytest.raises(DownloadError, match="mismatch"):
        get(secure_site("other.test").url + "/")


def test_ssl_cert_file_variable(client, secure_site, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    assert client()(secure_site().url + "/").body == b"inside"


@pytest.mark.parametrize("content", [None, "", "words"])
def test_invalid_ca_file_is_refused(client, tmp_path, content):
    if content is not None:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(ConfigError, match=r"http\.ca_file"):
        client(ca_file=tmp_path / "ca.pem")


def test_https_to_plain_http_server(client, raw_server):
    url = raw_server(lambda connection, _: connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    with pytest.raises(DownloadError, match="serves https"):
        client()(url.replace("http:", "https:"))


@pytest.mark.parametrize("size", [600_000, 1_000_000, 1_500_000, 9_000_000])
@pytest.mark.parametrize("has_length", [True, False])
def test_large_body_is_whole_when_the_server_closes(client, secure_site, ca_file, size, has_length):
    page = Answer(iter([b"x" * size]), headers={"Content-Length": str(size)} if has_length else {})
    assert len(client(ca_file=ca_file)(secure_site(page=page).url + "/", limit=size).body) == size


def test_rsa_key_exchange_needs_verify_tls_off(client, website, authority, ca_file):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-GCM-SHA256")
    site = website({"/": "inside"}, tls=context)
    with pytest.raises(DownloadError, match="verify_tls = false"):
        client(ca_file=ca_file)(site.url + "/")
    assert client({site.host: HostSettings(verify_tls=False)})(site.url + "/").body == b"inside"
