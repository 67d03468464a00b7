import pytest

from crawlbus_fetcher.filters.scope import same_site
from support.website import anchors, moved, tree


def test_seed_covers_its_directory_on_its_host(fetcher, website):
    elsewhere = website(fallback="other")
    site = website({"/guide/start": anchors("sub/a", "/guidebook/b", "/c", elsewhere.url + "/guide/d")}, "leaf")
    fetcher.run(site.url + "/guide/start")
    assert (site.fetched, elsewhere.visits) == (["/guide/start", "/guide/sub/a"], [])
    assert fetcher.reasons == {"/guidebook/b": "scope", "/c": "scope", "/guide/d": "scope"}


def test_include_widens_on_the_seeds_hosts_and_exclude_wins(fetcher, website):
    elsewhere = website(fallback="other")
    site = website({"/guide/": anchors("/news/a", "/news/old", "old", elsewhere.url + "/news/b")}, "leaf")
    fetcher.run(site.url + "/guide/", "--include", "/news/", "--exclude", "old$")
    assert (sorted(site.fetched), elsewhere.visits) == (["/guide/", "/news/a"], [])
    assert "'old$'" in fetcher.newest()["/news/old"]["detail"]


def test_wider_scope_requeues_refused_urls(fetcher, website):
    other = website({"/x/y": anchors("/z"), "/z": "far"})
    site = website({"/guide/": anchors("/news/a", other.url + "/x/y")}, "leaf")
    fetcher.run(site.url + "/guide/")
    fetcher.run(site.url + "/guide/", "--include", "/news/", "--allow-host", other.host)
    assert sorted(fetcher.pages) == ["/guide/", "/news/a", "/x/y", "/z"]


def test_new_seed_requeues_urls_linked_from_another_site(fetcher, website):
    other = website({"/": "no links", "/hidden": "found"})
    site = website({"/first": anchors(other.url + "/hidden")})
    fetcher.run(site.url + "/first")
    fetcher.run(other.url)
    assert sorted(other.fetched) == ["/", "/hidden"]
    assert site.fetched == ["/first"]


def test_wildcard_host_does_not_allow_private_addresses(fetcher, website):
    private = website(fallback="secret")
    site = website({"/": anchors(private.url + "/admin")})
    fetcher.run(site.url, "--allow-host", "127.0.0.*")
    assert private.visits == []
    assert "private" in fetcher.failures["/admin"]


def test_scope_follows_seed_redirect_in_every_run(fetcher, website):
    site = website({"/guide": moved("/guide/"), "/guide/": anchors("a", "/shop")}, "leaf")
    for _ in range(2):
        site.visits.clear()
        fetcher.run(site.url + "/guide")
        assert sorted(site.fetched) == ["/guide", "/guide/", "/guide/a"]


def test_off_site_seed_redirect_is_reported(fetcher, website):
    elsewhere = website(fallback="other")
    job = fetcher.run(website({"/": moved(elsewhere.url + "/new")}).url, status=1)
    assert elsewhere.url + "/new" in job.stderr and elsewhere.visits == []


def test_excluded_seed_is_reported(fetcher, website):
    site = website(fallback="page")
    assert "exclude" in fetcher.run(site.url + "/old", "--exclude", "old", status=1).stderr
    assert site.visits == []


@pytest.mark.parametrize(
    ("target", "same"),
    [
        ("https://example.org/", True),
        ("http://www.example.org/x", True),
        ("https://www.example.org:8443/", True),
        ("http://example.org:8080/", False),
        ("http://docs.example.org/", False),
    ],
)
def test_same_site(target, same):
    assert same_site("http://example.org/", target) is same


def test_raising_the_depth_limit(fetcher, website):
    site = website(tree(30))
    fetcher.run(site.url, "--depth", 0)
    assert [visit.path for visit in site.visits] == ["/robots.txt", "/"]
    fetcher.run(site.url, "--depth", 1)
    assert (len(fetcher.pages), set(fetcher.reasons.values())) == (5, {"depth"})
    fetcher.run(site.url)
    fetcher.run(site.url, "--depth", 1)
    assert len(fetcher.pages) == 30


def test_page_limit_is_exact_and_the_next_run_goes_on(fetcher, website):
    site = website(tree(40))
    assert "limit of 13 pages" in fetcher.run(site.url, "--max-pages", 13).stderr
    assert (len(site.fetched), len(fetcher.pages), fetcher.sent[-1]["kind"]) == (13, 13, "end")
    fetcher.run()
    assert sorted(site.fetched) == sorted(site.routes)


def test_no_seed_and_no_earlier_crawl_is_a_usage_error(machine):
    assert "URL" in machine.run("fetch", "--to", "out.jsonl", status=2).stderr
