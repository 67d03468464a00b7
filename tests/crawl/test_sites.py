"""The settings that are resolved for a URL."""

import pytest

from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.site_tables import SiteTable, SiteTables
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


def named_sites(hosts=None, settings=None, **tables):
    configured = SiteTables({name: SiteTable(**keys) for name, keys in tables.items()})
    return Sites(settings or FetcherSettings(), Hosts(hosts), configured=configured)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://a.test/", "all"),
        ("https://a.test/docs/page", "docs"),
        ("http://a.test/docs/page", "docs"),
        ("https://a.test/docs-old/page", "all"),
        ("https://a.test/docs/api/page", "api"),
        ("https://a.test/guide/other.html", "guide"),
        ("https://a.test:8443/docs/page", ""),
        ("https://a.test/docs", "docs"),
        ("https://a.test/docs?lang=de", "docs"),
        ("https://a.test/docs/api?next=/docs/", "api"),
        ("https://a.test/Docs/API/page", "api"),
    ],
)
def test_longest_matching_url_decides(url, name):
    urls = {"all": "", "docs": "docs/", "api": "docs/api", "guide": "guide/index.html"}
    assert named_sites(**{n: {"url": f"https://a.test/{path}"} for n, path in urls.items()}).for_url(url).name == name


def test_letter_case_decides_only_between_sites_that_differ_in_it():
    sites = named_sites(lower={"url": "https://a.test/docs/"}, upper={"url": "https://a.test/DOCS/"})
    assert [sites.for_url(f"https://a.test/{path}/a").name for path in ("docs", "DOCS")] == ["lower", "upper"]


def test_site_table_overrides_host_and_fetcher():
    host = HostSettings(content="main", ignore=".ad", disregard=["noindex"])
    table = {"url": "https://a.test/docs/", "depth": 1, "ignore": "", "disregard": []}
    sites = named_sites({"a.test": host}, FetcherSettings(depth=4), docs=table)
    own, other = sites.for_url("https://a.test/docs/a"), sites.for_url("https://a.test/a")
    assert (own.max_depth, own.content, own.ignore, own.disregard) == (1, "main", None, ())
    assert (other.max_depth, other.content, other.ignore, other.disregard) == (4, "main", ".ad", ("noindex",))
