"""OAuth tokens, Digest, NTLM and client certificates, and mistakes in their keys."""

import base64
import hashlib
import json
import re
import ssl
import threading
import time
from urllib.request import parse_http_list, parse_keqv_list

import pytest
import spnego
from cryptography.hazmat.primitives import serialization

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_shared.errors import ConfigError, SettingError
from support.portal import posted
from support.website import Answer

PATHS = [f"/{number}" for number in range(10)]


@pytest.fixture
def oauth(website):
    """A site that wants a token, the list of the valid ones, their issuer, and the keys for it."""
    valid = []

    def issue(visit):
        sent = posted(visit)
        if sent != {"grant_type": "client_credentials", "scope": "read all", "client_id": "a", "client_secret": "hush"}:
            return Answer('{"error": "invalid_client"}', 401)
        valid.append(f"token{len(issuer.visits)}")
        return json.dumps({"access_token": valid[-1], "token_type": "Bearer", "expires_in": issuer.lifetime})

    issuer = website({"/token": issue})
    issuer.lifetime = 3600
    site = website(
        fallback=lambda visit: "in" if visit.headers.get("Authorization", "")[7:] in valid else Answer("", 401)
    )
    keys = {"token_url": f"{issuer.url}/token", "client_id": "a", "client_secret": "hush", "scope": "read all"}
    return site, valid, issuer, keys


def test_revoked_token_is_renewed_once(oauth, client):
    site, valid, _, keys = oauth
    reader = client(site, **keys)
    for _ in range(2):
        assert [each.body for each in reader.get_all(PATHS)] == [b"in"] * len(PATHS) and len(valid) == 1
        valid.clear()


def test_expired_token_is_not_sent(oauth, client):
    site, _, issuer, keys = oauth
    issuer.lifetime, reader = 1, client(site, **keys)
    reader.get()
    time.sleep(1)
    first, count = site.visits[-1].headers["Authorization"], len(site.visits)
    assert reader.get().status == 200
    assert first not in [visit.headers["Authorization"] for visit in site.visits[count:]]


def test_wrong_client_secret(oauth, client):
    site, _, issuer, keys = oauth
    errors = client(site, **keys | {"client_secret": "wrong"}).get_all(PATHS)
    assert all("invalid_client" in error.detail for error in errors)
    assert len(issuer.visits) == 2  # in a header, and in the body


def digest_guard(visit):
    def sha(*parts):
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    if sent := parse_keqv_list(parse_http_list(visit.headers.get("Authorization", "")[7:])):
        parts = sha("ann", "docs", "hush"), "once", sent["nc"], sent["cnonce"], "auth", sha("GET", visit.path)
        if sent["response"] == sha(*parts) and visit.path != "/private":
            return "in"
    return Answer(
        "", 401, headers={"WWW-Authenticate": 'Digest realm="docs", nonce="once", qop="auth", algorithm=SHA-256'}
    )


def test_digest_goes_on_after_a_forbidden_page(website, client):
    reader = client(website(fallback=digest_guard), auth="digest", username="ann", password="hush")
    assert [reader.get(path).status for path in ("/a?b=%20c", "/private", "/b")] == [200, 401, 200]


def test_wrong_digest_password_is_tried_once(website, client):
    site = website(fallback=digest_guard)
    errors = client(site, auth="digest", username="ann", password="wrong").get_all(PATHS)
    assert all("refused the password" in error.detail for error in errors)
    assert sum("Authorization" in visit.headers for visit in site.visits) == 1


def test_ntlm_keeps_each_handshake_on_its_connection(website, client, tmp_path, monkeypatch):
    (tmp_path / "accounts").write_text("CORP:ann:hush\n")
    monkeypatch.setenv("NTLM_USER_FILE", str(tmp_path / "accounts"))
    connection = threading.local()  # the server has a thread for each

    def guard(visit):
        if not hasattr(connection, "context"):
            connection.context = spnego.server(protocol="ntlm", options=spnego.NegotiateOptions.use_ntlm)
        token = visit.headers.get("Authorization", "")[5:]
        reply = connection.context.step(base64.b64decode(token)) if token else None
        offer = {"WWW-Authenticate": f"NTLM {base64.b64encode(reply or b'').decode()}".strip()}
        return "in" if connection.context.complete else Answer("who?", 401, headers=offer)

    reader = client(website(fallback=guard), auth="ntlm", username="CORP\\ann", password="hush")
    assert [each.body for each in reader.get_all(PATHS * 2)] == [b"in"] * 20


@pytest.fixture
def certificate_site(website, authority, server_tls):
    server_tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(server_tls)
    return website({"/": "in"}, tls=server_tls)


@pytest.mark.parametrize(("encoding", "newline"), [("ascii", "\n"), ("utf-8-sig", "\r\n")])
def test_certificate_and_key_in_one_file(certificate_site, client, authority, ca_file, tmp_path, encoding, newline):
    pem = authority.issue_cert("ann@example.org").private_key_and_cert_chain_pem.bytes().decode()
    (tmp_path / "own.pem").write_text(pem, encoding, newline=newline)
    assert client(certificate_site, ca_file=ca_file, client_cert=tmp_path / "own.pem").get().body == b"in"
    with pytest.raises(DownloadError):
        client(certificate_site, ca_file=ca_file).get()


@pytest.mark.parametrize("message", ["another certificate", "has a passphrase", "no private key", "No such file"])
def test_unusable_key_stops_the_run(certificate_site, client, authority, tmp_path, message):
    own, certificate, key = authority.issue_cert("ann@example.org"), tmp_path / "own.pem", tmp_path / "own.key"
    own.cert_chain_pems[0].write_to_path(certificate)
    locked = serialization.load_pem_private_key(own.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"hush")
    )
    keys = {"another certificate": authority.private_key_pem.bytes(), "has a passphrase": locked, "no private key": b""}
    if message in keys:
        key.write_bytes(keys[message])
    with pytest.raises(ConfigError, match=message):
        client(certificate_site, client_cert=certificate, client_key=key)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"login": "/login", "username": "a", "password": "b"}, "whole URL"),
        ({"login": "https://a:b@a.test/"}, "cannot hold a user name"),
        ({"login": "https://a.test/", "username": "a", "password": ""}, "needs password"),
        ({"login": "https://a.test/", "username": "a", "password": "b", "auth": "digest"}, "either auth or login"),
        ({"auth": "ntlm"}, "needs username and password"),
        ({"token_url": "https://a.test/", "client_id": "a"}, "needs client_secret"),
        ({"scope": "read"}, "needs token_url"),
        ({"client_key": "a.key"}, "needs client_cert"),
    ],
)
def test_incomplete_table(keys, message):
    with pytest.raises(SettingError, match=re.escape(message)):
        HostSettings(**keys)
