"""Small hosts, feeds, and removals that a rule causes."""

import pytest

from support.command import QUICK
from support.website import anchors, tree


@pytest.mark.parametrize(("size", "removed"), [(5, 5), (9, 5), (25, 13)])
def test_loss_of_over_half_of_a_small_host_is_held(fetcher, website, size, removed):
    site = website(tree(size))
    fetcher.run(site.url)
    site.routes |= dict.fromkeys(list(site.routes)[-removed:])
    assert f"{removed} of the {size} pages" in fetcher.run(site.url, status=1).stderr
    assert len(fetcher.pages) == size


def test_loss_to_a_sign_in_form_is_blamed_on_the_credentials(fetcher, website):
    site = website(tree(9))
    fetcher.run(site.url)
    form = "<title>Sign in</title><form method=post><input name=user><input type=password name=password></form>"
    site.routes |= dict.fromkeys(list(site.routes)[1:], form)
    assert "check the host's credentials" in fetcher.run(site.url, status=1).stderr
    assert len(fetcher.pages) == 9


def test_loss_by_a_new_exclusion_is_blamed_on_it(machine, website):
    site = website(tree(9))
    machine.crawl(site.url)
    for _ in range(2):
        said = machine.crawl(site.url, "--exclude", "/n", status=1).stderr
        assert "8 of the 9 pages" in said and "your settings, as it matches the exclude pattern '/n'" in said
        assert "Could not fetch" not in said
    assert "--allow-removals" in machine.run("why", site.url + "/n1").stdout
    assert len(machine.hits("common")) == 9
    machine.run("crawl", *QUICK, "--allow-removals")
    assert machine.hits("common") == ["/"]


def test_loss_by_a_new_page_filter_is_blamed_on_it(fetcher, website):
    site = website(tree(9))
    fetcher.run(site.url)
    said = fetcher.run(site.url, "-D", "fetcher.filters=size", "-D", "filters.size.min=9999", status=1).stderr
    assert "your settings, as its size" in said and "Could not fetch" not in said
    fetcher.run(site.url)
    assert len(fetcher.pages) == 9


@pytest.mark.parametrize("is_upgrade", [True, False])
def test_built_in_rule_passes_only_after_an_upgrade(fetcher, machine, website, is_upgrade):
    views = [f"/p{number}?action=history" for number in range(8)]
    site = website({"/": anchors(*views)}, fallback=lambda visit: visit.path)
    if is_upgrade:
        machine.save("sitecustomize.py", "import crawlbus_shared\ncrawlbus_shared.__version__ = '0.0.1'")
    fetcher.run(site.url, "-D", "filters.paths.enabled=false")
    machine.save("sitecustomize.py", "")
    said = fetcher.run(site.url, status=0 if is_upgrade else 1).stderr
    assert "a wiki's editor, history" in said and ("new in this version" in said) == is_upgrade
    assert len(fetcher.pages) == (1 if is_upgrade else 9)


FEED = """
from crawlbus import Batch, Link

class Feed:
    endless = True

    def __init__(self, url: str):
        self._links, self._is_done = [Link(url), Link(url.rpartition("/")[0])], False

    async def read(self):
        links, self._links = self._links, []
        self._is_done = not links
        return Batch(links) if links else None

    async def is_drained(self):
        return self._is_done
"""


@pytest.fixture
def feed(fetcher, machine):
    """Feeds a URL along with the home page, since a feed of only a missing page fails."""
    machine.save("feed.py", FEED)

    def run(url, status=0):
        source = f'[fetcher]\nsources = ["feed"]\n[sources.feed]\ntype = "feed:Feed"\nurl = "{url}"'
        return fetcher.run("-c", machine.save("feed.toml", source), "--until-done", status=status)

    return run


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(None, marks=pytest.mark.extended),
        lambda visit: f"<title>{visit.path}!</title>Please sign in to read this",
    ],
)
def test_small_feeds_add_up_until_the_next_refresh(fetcher, website, feed, answer):
    site = website(tree(8))
    fetcher.run(site.url)
    site.routes |= {f"/n{number}": answer for number in range(3, 8)}
    for number in range(3, 7):
        feed(f"{site.url}/n{number}")
    assert "Feeds have already removed or replaced 4" in feed(f"{site.url}/n7", status=1).stderr
    assert "token7" in fetcher.pages["/n7"]
    fetcher.run(site.url)
    assert "token7" not in fetcher.pages.get("/n7", "")


@pytest.mark.extended
def test_page_that_comes_back_is_no_loss(fetcher, website, feed):
    site = website(healthy := tree(6))
    fetcher.run(site.url)
    for path, is_gone in [("/n1", True), ("/n1", False), *((f"/n{number}", True) for number in range(2, 6))]:
        site.routes[path] = None if is_gone else healthy[path]
        feed(site.url + path)
    assert sorted(fetcher.pages) == ["/", "/n1"]


def test_a_loss_by_two_rules_is_not_all_blamed_on_one(fetcher, website):
    site = website(tree(9))
    fetcher.run(site.url)
    said = fetcher.run(site.url, "--exclude", "/n[5-8]", "--exclude", "/n[34]", status=1).stderr
    assert "6 of the 9 pages" in said and "/n[5-8]" in said and "for 4 of them" in said


def test_loss_of_a_small_site_is_not_hidden_by_its_large_neighbour(fetcher, machine, website):
    paths = [f"/wiki/p{number}" for number in range(6)]
    site = website(tree(20) | {"/wiki/": "index" + anchors(*paths)} | {path: f"text of {path}" for path in paths})
    config = machine.save("sites.toml", f'[sites.main]\nurl = "{site.url}"\n[sites.wiki]\nurl = "{site.url}/wiki/"')
    fetcher.run("-c", config)
    site.routes |= dict.fromkeys(paths)
    assert "The site 'wiki' would lose 6 of its 7 pages" in fetcher.run("-c", config, status=1).stderr
    assert len(fetcher.pages) == 27
    site.routes = tree(14) | {"/wiki/": "index"} | {path: f"text of {path}" for path in paths}
    fetcher.run("-c", config)
    assert len(fetcher.pages) == 21
