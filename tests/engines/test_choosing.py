"""Checks the naming of engines, and the errors for wrong names."""

import sys

import pytest

from crawlbus_indexer.engines import check_installed
from crawlbus_indexer.engines.access import ServerAccess, ServerUnavailableError
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.errors import CrawlbusError, SettingError
from support.waiting import unused_port
from support.website import Answer


@pytest.mark.parametrize(
    ("typed", "engine", "user", "password"),
    [
        ("tantivy", "tantivy", "", ""),
        ("HTTP://Search.Test:9200/", "http://search.test:9200", "", ""),
        ("https://ann:p%40ss@search.test/Os/", "https://search.test/Os", "ann", "p@ss"),
        ("https://ann:a/b#c?d@e:f@[::1]:9200", "https://[::1]:9200", "ann", "a/b#c?d@e:f"),
        ("https://ann@search.test", "https://search.test", "ann", ""),
    ],
)
def test_credentials_are_taken_out_of_the_url(typed, engine, user, password):
    settings = IndexerSettings(typed)
    assert (settings.engine, settings.access.user, settings.access.password) == (engine, user, password)
    assert not password or password not in f"{settings} {settings.access}"


@pytest.mark.parametrize(
    "typed",
    ["opensearch", "search.test:9200", "ftp://a:s3cret@b", "http://", "http://a:s3cret@b:x", "http://b?k=s3cret", ""],
)
def test_invalid_engine_error_hides_password(typed):
    with pytest.raises(SettingError, match="OpenSearch") as caught:
        IndexerSettings(typed)
    assert "s3cret" not in str(caught.value)


def test_credentials_are_not_sent_to_other_servers(monkeypatch):
    monkeypatch.setenv("CRAWLBUS_ENGINE_PASSWORD", "from-environment")
    access = IndexerSettings("https://ann@new.test").access
    assert access.for_server("https://new.test") == ServerAccess("ann", "from-environment")
    assert access.for_server("https://old.test") == ServerAccess()
    assert IndexerSettings(engine_password="given").access.for_server("https://old.test").password == "given"


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("tantivy", "tantivy", "tantivy"), ("http://a", "opensearchpy", "opensearch")]
)
def test_missing_library_is_named_with_its_extra(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CrawlbusError, match=rf'pip install "\.\[{extra}\]"'):
        check_installed(name)


def test_closed_port_is_not_damage(make_harness):
    with pytest.raises(
        ServerUnavailableError, match=r"Cannot reach OpenSearch at http://127.0.0.1:\d+ \(connection refused"
    ):
        make_harness(f"http://127.0.0.1:{unused_port()}")


@pytest.mark.parametrize("answer", ["<p>Welcome", Answer(status=404), Answer('{"error": "no"}', 404), Answer("[]")])
def test_non_opensearch_server_is_reported(make_harness, website, answer):
    with pytest.raises(CrawlbusError, match="Check the URL"):
        make_harness(website(fallback=answer).url)
