"""The settings that are resolved for a URL."""

from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites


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
