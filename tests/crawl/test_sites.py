"""The settings that are resolved for a URL, and the hash of settings that is stored with each page."""

from types import SimpleNamespace

from crawlbus_fetcher.crawl import crawler
from crawlbus_fetcher.fields import ExtraField, ExtraFields
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Page
from crawlbus_shared.page_filters import Size


def test_host_table_overrides_fetcher_settings():
    hosts = Hosts({"a.test": HostSettings(delay=0, per_host=5, content="main")})
    sites = Sites(FetcherSettings(delay=3, per_host=2, depth=4), hosts)
    own, other = sites.for_url("https://a.test/page"), sites.for_url("https://a.test:8443/page")
    assert (own.delay, own.per_host, own.content, own.max_depth) == (0, 5, "main", 4)
    assert (other.delay, other.per_host, other.content, other.max_depth) == (3, 2, None, 4)


def test_credentials_for_port_443_do_not_apply_to_http():
    sites = Sites(hosts=Hosts({"a.test:443": HostSettings(username="crawler", delay=7)}))
    secure, plain = sites.for_url("https://a.test/"), sites.for_url("http://a.test/")
    assert (secure.access.username, plain.access.username, plain.delay) == ("crawler", None, 7)


def test_file_url_gets_the_general_settings():
    assert Sites(FetcherSettings(depth=1)).for_url("file:///page.html").max_depth == 1


def test_settings_hash_equals_the_released_one(monkeypatch):
    monkeypatch.setattr(crawler, "__version__", "1.0")
    hosts, fields = Hosts({"a.test": HostSettings(content="main")}), ExtraFields({"author": ExtraField(meta="author")})
    sites = Sites(FetcherSettings(user_agent="bot"), hosts, fields=fields)
    filters, storages = [SimpleNamespace(filter=Size(), takes=(Page,))], [SimpleNamespace(identity="index 1")]
    assert crawler.settings_hash(sites, filters, storages) == "4083b6369ada"
