from itertools import permutations

import pytest

from crawlbus import Failed, Gone
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.catalog.stats import explain_url
from crawlbus_indexer.status import index_status
from indexer.shelf import SITE, page, url_of


@pytest.fixture
def shelf(shelves):
    """These verdicts are the catalog's, whatever the engine."""
    return shelves()


def gone(name, version=10**9):
    return Gone(url=url_of(name), version=version, reason="not-found")


def why(shelf, name):
    explanation = explain_url(shelf.workspace, url_of(name))
    return explanation.reason, explanation.detail


def test_the_highest_version_wins_in_any_order(shelf):
    for number, order in enumerate(permutations(range(4))):
        name = f"p{number}"
        reports = [
            page(name, f"old {name}", version=1),
            gone(name, 2),
            page(name, f"new {name}", version=3),
            Failed(url=url_of(name), version=4),
        ]
        for place in order * 2:
            writer.record(shelf.catalog, [reports[place]])
    shelf.add()
    assert (len(shelf.find("new")), shelf.find("old")) == (24, [])


def test_a_late_report_does_not_revive_a_page(shelf):
    shelf.add(page("a", "fox", version=1)).add(gone("a", 3)).add(page("a", "fox", version=2))
    assert (shelf.everything(), why(shelf, "a")[0]) == ([], "not-found")


def test_an_unchanged_page_costs_no_index_work(shelf):
    shelf.add(page("a", "fox"))
    writer.record(shelf.catalog, [page("a", "fox")])
    assert shelf.catalog.backlog().pages == 0


def test_spellings_of_a_url_are_one_page(shelf):
    shelf.add(page("HTTP://DOCS.example:80/x/../a#top", "old"), page("a", "new"))
    assert (shelf.everything(), shelf.find("new")) == (["a"], ["a"])


@pytest.mark.parametrize(
    ("pages", "shown"),
    [
        pytest.param([("copy", "fox", None), ("a", "fox", None)], ["a"], id="identical"),
        pytest.param([("long", "fox", "long"), ("a", "fox", None)], ["long"], id="identical, one is canonical"),
        pytest.param([("a", "fox, to print", "main"), ("main", "fox", None)], ["main"], id="canonical"),
        pytest.param([("a", "1", "b"), ("b", "2", "c"), ("c", "3", None)], ["c"], id="chain"),
        pytest.param([("a", "fox", "missing")], ["a"], id="missing"),
        pytest.param([("a", "fox", "http://elsewhere.example/a")], ["a"], id="out of scope"),
        pytest.param([("a", "1", "b"), ("b", "2", "a")], ["a", "b"], id="circle"),
        pytest.param([("a", "fox", "b"), ("b", "fox", "a")], ["a"], id="circle of twins"),
        pytest.param([("a", "fox", "b"), ("b", "", None)], ["a", "b"], id="empty target"),
        pytest.param([("a", "", None), ("b", "", None)], ["a", "b"], id="empty pages"),
        pytest.param([("", "1", ""), ("a", "2", ""), ("b", "3", "")], ["", "a", "b"], id="all name the front page"),
        pytest.param([("", "1", None), ("index.html", "2", "")], [""], id="index file"),
        pytest.param([("a/", "1", None), ("a/print", "2", "a/"), ("a/b", "3", "a/")], ["a/", "a/b"], id="print view"),
    ],
)
def test_copies_give_one_hit_and_no_page_vanishes(shelves, pages, shown):
    for order in (pages, pages[::-1]):
        shelf = shelves()
        for name, text, canonical in order:
            writer.record(shelf.catalog, [page(name, text, canonical=canonical)])
        assert shelf.add().everything() == shown


@pytest.mark.parametrize("copy", [{"text": "fox"}, {"text": "fox, to print", "canonical": "a"}])
def test_a_copy_stands_in_when_the_original_goes(shelf, copy):
    shelf.add(page("a", "fox"), page("copy", **copy))
    reason, detail = why(shelf, "copy")
    assert reason == "duplicate" and detail.endswith(SITE + "a")
    maintenance.remove(shelf.workspace, [url_of("a")])
    assert shelf.find("fox") == ["copy"]
    maintenance.remove(shelf.workspace, [url_of("a")], undo=True)
    assert shelf.find("fox") == ["a"]
    assert shelf.add(gone("a")).find("fox") == ["copy"]


def test_a_canonical_link_is_followed_through_a_redirect_while_that_lasts(shelves):
    moved = Gone(url=url_of("v"), version=1, reason="redirect", target=url_of("w"))
    for order in permutations([page("copy", "fox, to print", canonical="v"), moved, page("w", "fox", canonical="v")]):
        shelf = shelves()
        for report in order:
            writer.record(shelf.catalog, [report])
        assert shelf.add().everything() == ["w"]
    assert shelf.add(Gone(url=url_of("v"), version=2, reason="not-found")).everything() == ["copy", "w"]


def test_twins_part_when_one_changes(shelf):
    shelf.add(page("a", "fox"), page("copy", "fox")).add(page("a", "hen"))
    assert (shelf.find("fox"), shelf.find("hen")) == (["copy"], ["a"])


def test_a_removed_page_stays_out_until_it_is_let_back(shelf):
    shelf.add(page("a", "fox"))
    assert maintenance.remove(shelf.workspace, [url_of("a"), url_of("b")]) == [url_of("a"), url_of("b")]
    assert maintenance.remove(shelf.workspace, [url_of("a")]) == []
    shelf.add(page("a", "newer fox"), page("b", "hen"))
    assert (shelf.everything(), why(shelf, "a")[0]) == ([], "removed")
    maintenance.remove(shelf.workspace, [url_of("a")], undo=True)
    assert shelf.find("newer") == ["a"]


def test_a_page_leaves_the_results_before_the_engine_follows(shelf):
    shelf.add(page("a", "fox one"), page("b", "fox two"), page("c", "fox three"))
    writer.record(shelf.catalog, [gone("a")])
    writer.set_removed(shelf.catalog, [url_of("b")], True)
    assert (shelf.find("fox"), index_status(shelf.workspace)["documents"]) == (["c"], 1)


def test_odd_values_are_stored(shelf):
    odd = "half \ud800 a pair \0"
    shelf.add(page("a\ud800", odd, odd, language=odd, fields={odd: odd}, images=10**30, depth=10**30, via=odd))
    assert shelf.search("pair").total == 1
