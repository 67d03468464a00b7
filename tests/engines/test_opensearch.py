"""Checks a real server behind a proxy that makes it busy, unavailable or protected."""

import json
import ssl

import pytest
import trustme

from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.access import ServerAccess, ServerUnavailableError
from crawlbus_indexer.engines.opensearch import writer
from crawlbus_indexer.engines.protocol import CorruptIndexError, Words
from crawlbus_shared.errors import ConfigError, CrawlbusError
from engines.harness import EVERYTHING, document

pytestmark = pytest.mark.extended

_BUSY = {"type": "rejected_execution_exception", "reason": "rejected execution of the write queue"}


def pages(count, words=1):
    return [document(key, "word " * words) for key in range(count)]


def test_bulk_requests_are_bounded_in_bytes(make_harness, proxy):
    front = proxy()
    harness = make_harness(front.url)
    harness.commit(pages(30, words=50_000))
    assert len(front.bulk_sizes) == 2 and max(front.bulk_sizes) <= writer.MAX_BULK_BYTES
    harness.check_contents()


@pytest.mark.parametrize("status", [429, 503, None])
def test_refused_request_is_sent_again(make_harness, proxy, status):
    front = proxy()
    harness = make_harness(front.url)
    front.on_bulk = lambda body, forward: (status, b"later") if len(front.bulk_sizes) <= 3 else forward(body)
    harness.commit(pages(40))
    assert len(front.bulk_sizes) > 3
    harness.check_contents()


def test_only_the_refused_items_are_sent_again(make_harness, proxy):
    def accept_three(body, forward):
        lines = iter(body.splitlines(keepends=True))
        actions = [line if b'"delete"' in line else line + next(lines) for line in lines]
        sent.append(len(actions))
        answer = json.loads(forward(b"".join(actions[-3:]))[1])
        refused = [{"index": {"status": 429, "error": _BUSY}}] * len(actions[:-3])
        return 200, json.dumps({"errors": bool(refused), "items": refused + answer["items"]}).encode()

    front, sent = proxy(), []
    harness = make_harness(front.url)
    harness.commit([document(100), document(101)])
    front.on_bulk = accept_three
    harness.commit(pages(8), dropped=[100, 101])
    assert sent == [10, 7, 4, 1]
    harness.check_contents()


def test_lost_response_creates_no_duplicate(make_harness, proxy):
    front = proxy()
    harness = make_harness(front.url)
    front.on_bulk = lambda body, forward: (None, forward(body)) if len(front.bulk_sizes) == 1 else forward(body)
    harness.commit(pages(5))
    harness.check_contents()


def test_full_disk_is_retried_and_is_not_damage(make_harness, opensearch, task, monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_TIMEOUT", 0.5)
    harness = make_harness(opensearch.url)
    (index,) = opensearch.indices(task)
    opensearch.ask("PUT", f"/{index}/_settings", {"index.blocks.read_only_allow_delete": True})
    with pytest.raises(ServerUnavailableError, match="disk usage"):
        harness.commit(pages(3))
    opensearch.ask("PUT", f"/{index}/_settings", {"index.blocks.read_only_allow_delete": None})
    harness.commit(pages(3))
    harness.check_contents()


def test_requests_shrink_to_what_a_proxy_allows(make_harness, proxy):
    front = proxy()
    harness = make_harness(front.url)
    front.on_bulk = lambda body, forward: (413, b"too large") if len(body) > 3000 else forward(body)
    harness.commit(pages(40, words=100))
    harness.check_contents()
    with pytest.raises(CrawlbusError, match=r"too large.*crawlbus remove http://site.test/7"):
        harness.commit([document(6), document(7, "word " * 1000)])


def test_rejected_page_is_named(make_harness, opensearch):
    harness = make_harness(opensearch.url)
    with pytest.raises(CrawlbusError, match=r"rejects a page .*crawlbus remove http://site.test/2"):
        harness.commit([document(1), document(2, stamp=2**63)])


def test_deleted_index_is_reported_and_not_recreated(make_harness, opensearch, task):
    harness = make_harness(opensearch.url)
    opensearch.ask("DELETE", f"/{next(iter(opensearch.indices(task)))}")
    for step in (
        lambda: harness.commit(pages(1)),
        lambda: harness.commit(dropped=[1]),
        lambda: harness.reader.count(EVERYTHING),
    ):
        with pytest.raises(CorruptIndexError):
            step()
    assert opensearch.indices(task) == {}


def test_publishing_deletes_only_the_owners_other_indices(make_harness, opensearch, task, tmp_path):
    make_harness(opensearch.url)
    load_engine(opensearch.url, owner=f"{task}-neighbour").create(tmp_path)
    kept = make_harness(opensearch.url)
    kept.engine.publish(kept.folder)
    aliases = opensearch.indices(task)
    assert len(aliases) == 2 and sum("neighbour" in name for name in aliases) == 1
    assert [name for name in aliases if f"crawlbus-{task}" in aliases[name] and "neighbour" not in name]
    kept.commit(pages(1))


def test_commit_survives_a_kill_of_the_server(make_harness, opensearch):
    harness = make_harness(opensearch.url)
    harness.commit(pages(20))
    opensearch.kill()
    try:
        with pytest.raises(ServerUnavailableError, match="connection refused"):
            harness.reader.count(EVERYTHING)
    finally:
        opensearch.start()
    harness.check_contents()


def test_authentication_error_messages(make_harness, proxy):
    front = proxy(credentials="ann:pä:ss", prefix="/search")
    for access, message in [
        (ServerAccess(), "needs a user and a password"),
        (ServerAccess("ann"), "needs the password of 'ann'"),
        (ServerAccess("ann", "wrong-one"), "does not accept the password of 'ann'"),
    ]:
        with pytest.raises(CrawlbusError, match=message) as caught:
            make_harness(front.url, access=access)
        assert "wrong-one" not in str(caught.value)
    harness = make_harness(front.url, access=ServerAccess("ann", "pä:ss"))
    harness.commit(pages(1))
    assert harness.keys(Words("text", ("word",))) == [0]


def test_only_configured_ca_is_trusted(make_harness, proxy, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    front, path = proxy(tls=tls), tmp_path / "ca.pem"
    with pytest.raises(CrawlbusError, match=r"not trusted.*engine_ca_file"):
        make_harness(front.url)
    with pytest.raises(ConfigError, match="No such file"):
        make_harness(front.url, access=ServerAccess(ca_file=str(path)))
    path.write_text("no certificate")
    with pytest.raises(ConfigError, match="holds no certificate"):
        make_harness(front.url, access=ServerAccess(ca_file=str(path)))
    with pytest.raises(CrawlbusError, match="Check that it serves https"):
        make_harness(proxy().url.replace("http", "https"))
    for encoding in ("ascii", "utf-8-sig", "utf-16"):
        path.write_text(authority.cert_pem.bytes().decode(), encoding, newline="\r\n")
        make_harness(front.url, access=ServerAccess(ca_file=str(path))).check()
