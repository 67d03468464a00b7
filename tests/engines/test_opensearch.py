"""A real server that is busy, away or guarded, as a proxy in front of it makes it."""

import json
import ssl

import pytest
import trustme

from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.access import Access, ServerAwayError
from crawlbus_indexer.engines.opensearch import writer
from crawlbus_indexer.engines.protocol import CorruptIndexError, Words
from crawlbus_shared.errors import ConfigError, CrawlbusError
from engines.rig import EVERYTHING, document

pytestmark = pytest.mark.extended

_BUSY = {"type": "rejected_execution_exception", "reason": "rejected execution of the write queue"}


def pages(count, words=1):
    return [document(key, "word " * words) for key in range(count)]


def test_bulk_requests_are_bounded_in_bytes(rigs, proxy):
    front = proxy()
    rig = rigs(front.url)
    rig.commit(pages(30, words=50_000))
    assert len(front.bulk_sizes) == 2 and max(front.bulk_sizes) <= writer.MAX_BULK_BYTES
    rig.check_audit()


@pytest.mark.parametrize("status", [429, 503, None])
def test_a_refused_request_is_sent_again(rigs, proxy, status):
    front = proxy()
    rig = rigs(front.url)
    front.on_bulk = lambda body, forward: (status, b"later") if len(front.bulk_sizes) <= 3 else forward(body)
    rig.commit(pages(40))
    assert len(front.bulk_sizes) > 3
    rig.check_audit()


def test_only_the_refused_items_are_sent_again(rigs, proxy):
    def accept_three(body, forward):
        lines = iter(body.splitlines(keepends=True))
        actions = [line if b'"delete"' in line else line + next(lines) for line in lines]
        sent.append(len(actions))
        answer = json.loads(forward(b"".join(actions[-3:]))[1])
        refused = [{"index": {"status": 429, "error": _BUSY}}] * len(actions[:-3])
        return 200, json.dumps({"errors": bool(refused), "items": refused + answer["items"]}).encode()

    front, sent = proxy(), []
    rig = rigs(front.url)
    rig.commit([document(100), document(101)])
    front.on_bulk = accept_three
    rig.commit(pages(8), dropped=[100, 101])
    assert sent == [10, 7, 4, 1]
    rig.check_audit()


def test_a_lost_answer_leaves_no_double(rigs, proxy):
    front = proxy()
    rig = rigs(front.url)
    front.on_bulk = lambda body, forward: (None, forward(body)) if len(front.bulk_sizes) == 1 else forward(body)
    rig.commit(pages(5))
    rig.check_audit()


def test_a_full_disk_is_waited_for_and_is_no_damage(rigs, opensearch, task, monkeypatch):
    monkeypatch.setattr(writer, "_PATIENCE_SECONDS", 0.5)
    rig = rigs(opensearch.url)
    (index,) = opensearch.indices(task)
    opensearch.ask("PUT", f"/{index}/_settings", {"index.blocks.read_only_allow_delete": True})
    with pytest.raises(ServerAwayError, match="disk usage"):
        rig.commit(pages(3))
    opensearch.ask("PUT", f"/{index}/_settings", {"index.blocks.read_only_allow_delete": None})
    rig.commit(pages(3))
    rig.check_audit()


def test_requests_shrink_to_what_a_proxy_allows(rigs, proxy):
    front = proxy()
    rig = rigs(front.url)
    front.on_bulk = lambda body, forward: (413, b"too large") if len(body) > 3000 else forward(body)
    rig.commit(pages(40, words=100))
    rig.check_audit()
    with pytest.raises(CrawlbusError, match=r"too large.*crawlbus remove http://site.test/7"):
        rig.commit([document(6), document(7, "word " * 1000)])


def test_a_rejected_page_is_named(rigs, opensearch):
    rig = rigs(opensearch.url)
    with pytest.raises(CrawlbusError, match=r"rejects a page .*crawlbus remove http://site.test/2"):
        rig.commit([document(1), document(2, stamp=2**63)])


def test_a_deleted_index_is_noticed_and_not_made_anew(rigs, opensearch, task):
    rig = rigs(opensearch.url)
    opensearch.ask("DELETE", f"/{next(iter(opensearch.indices(task)))}")
    for step in (lambda: rig.commit(pages(1)), lambda: rig.commit(dropped=[1]), lambda: rig.reader.count(EVERYTHING)):
        with pytest.raises(CorruptIndexError):
            step()
    assert opensearch.indices(task) == {}


def test_publishing_deletes_only_the_owners_other_indices(rigs, opensearch, task, tmp_path):
    rigs(opensearch.url)
    load_engine(opensearch.url, owner=f"{task}-neighbour").create(tmp_path)
    kept = rigs(opensearch.url)
    kept.engine.publish(kept.folder)
    aliases = opensearch.indices(task)
    assert len(aliases) == 2 and sum("neighbour" in name for name in aliases) == 1
    assert [name for name in aliases if f"crawlbus-{task}" in aliases[name] and "neighbour" not in name]
    kept.commit(pages(1))


def test_a_commit_survives_a_kill_of_the_server(rigs, opensearch):
    rig = rigs(opensearch.url)
    rig.commit(pages(20))
    opensearch.kill()
    try:
        with pytest.raises(ServerAwayError, match="connection refused"):
            rig.reader.count(EVERYTHING)
    finally:
        opensearch.start()
    rig.check_audit()


def test_each_lack_in_signing_in_has_its_own_message(rigs, proxy):
    front = proxy(credentials="ann:pä:ss", prefix="/search")
    for access, message in [
        (Access(), "needs a user and a password"),
        (Access("ann"), "needs the password of 'ann'"),
        (Access("ann", "wrong-one"), "does not accept the password of 'ann'"),
    ]:
        with pytest.raises(CrawlbusError, match=message) as caught:
            rigs(front.url, access=access)
        assert "wrong-one" not in str(caught.value)
    rig = rigs(front.url, access=Access("ann", "pä:ss"))
    rig.commit(pages(1))
    assert rig.keys(Words("text", ("word",))) == [0]


def test_only_a_given_authority_is_trusted(rigs, proxy, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    front, path = proxy(tls=tls), tmp_path / "ca.pem"
    with pytest.raises(CrawlbusError, match=r"not trusted.*engine_ca_file"):
        rigs(front.url)
    with pytest.raises(ConfigError, match="No such file"):
        rigs(front.url, access=Access(ca_file=str(path)))
    path.write_text("no certificate")
    with pytest.raises(ConfigError, match="holds no certificate"):
        rigs(front.url, access=Access(ca_file=str(path)))
    with pytest.raises(CrawlbusError, match="Check that it serves https"):
        rigs(proxy().url.replace("http", "https"))
    for encoding in ("ascii", "utf-8-sig", "utf-16"):
        path.write_text(authority.cert_pem.bytes().decode(), encoding, newline="\r\n")
        rigs(front.url, access=Access(ca_file=str(path))).check()
