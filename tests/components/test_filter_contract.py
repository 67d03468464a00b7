"""What every filter promises."""

import copy

import pytest

from components.driving import page
from crawlbus.config.registry import COMPONENTS
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop

HOME = "https://example.org/"
ODD_URLS = [HOME + "%" * 50, HOME + "?" + "&=" * 3000, HOME + "a/" * 3000, "http://[::1]:8/", HOME + "9" * 5000]

# By name: settings, an item that passes, and one that is dropped.
CASES = {
    "scope": ({}, Link(HOME + "a", HOME), Link("https://other.example/", HOME)),
    "length": ({"max": 30}, Link(HOME + "a", HOME), Link(HOME + "a" * 30, HOME)),
    "paths": ({}, Link(HOME + "a", HOME), Link(HOME + "wp-login.php", HOME)),
    "traps": ({}, Link(HOME + "a", HOME), Link(HOME + "a/b/" * 20, HOME)),
    "content-type": ({"allow": ["text/*"]}, page("/a"), page("/b", content_type="application/pdf")),
    "size": ({"max": 100}, page("/a", size=100), page("/b", size=101)),
}
each_filter = pytest.mark.parametrize("name", CASES)


@pytest.fixture
def build(bench):
    bench.tables["fetcher"] = {"allow_host": ["example.org"]}
    return lambda name, **settings: bench.build("filters", name, **settings)[-1]


def test_every_built_in_filter_is_covered():
    assert CASES.keys() == COMPONENTS["filters"].keys()


@each_filter
def test_filter_is_deterministic_and_explains_a_drop(build, bench, name):
    settings, good, bad = CASES[name]
    judge, before = build(name, **settings), copy.deepcopy((good, bad))
    refusal = judge(bad)
    assert isinstance(refusal, Drop) and refusal.reason in ("scope", "filtered")
    assert len(refusal.detail.split()) > 3
    assert [judge(good), judge(bad), judge(good)] == [good, refusal, good]
    assert (good, bad) == before
    assert not list(bench.folder.iterdir())


@each_filter
def test_default_settings_accept_unusual_items(build, name):
    judge, is_for_links = build(name), isinstance(CASES[name][1], Link)
    for url in ODD_URLS:
        item = Link(url, ODD_URLS[-1], 3) if is_for_links else page(url, content_type="", text="\ud800")
        assert isinstance(judge(item), type(item) | Drop)


def test_content_types_ignore_case_and_parameters_and_deny_wins(build):
    judge = build("content-type", allow=["Text/*", "application/pdf"], deny=["text/plain"])
    types = ["TEXT/HTML; charset=utf-8", "application/pdf", "text/plain", "application/json"]
    assert [isinstance(judge(page("/", content_type=it)), Drop) for it in types] == [False, False, True, True]


def test_a_page_without_a_size_is_judged_by_its_text(build):
    judge = build("size", min=5)
    assert [isinstance(judge(page("/", text=text)), Drop) for text in ("four", "fives")] == [True, False]


@pytest.mark.parametrize(("name", "settings"), [("content-type", {"allow": ["pdf"]}), ("size", {"min": 9, "max": 1})])
def test_settings_that_could_pass_nothing_are_refused(build, name, settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        build(name, **settings)
