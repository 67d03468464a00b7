from itertools import permutations

import pytest

from crawlbus import Failed, Gone
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import removals, writer
from crawlbus_indexer.catalog.stats import explain_url
from crawlbus_indexer.status import index_status
from indexer.corpus import SITE, page, url_of


@pytest.fixture
def corpus(make_corpus):
    """These verdicts are the catalog's, whatever the engine."""
    return make_corpus()


def gone(name, version=10**9):
    return Gone(url=url_of(name), version=version, reason="not-found")


def why(corpus, name):
    explanation = explain_url(corpus.workspace, url_of(name))
    return explanation.reason, explanation.detail


def test_highest_version_wins_in_any_order(corpus):
    for number, order in enumerate(permutations(range(4))):
        name = f"p{number}"
        reports = [
            page(name, f"old {name}", version=1),
            gone(name, 2),
            page(name, f"new {name}", version=3),
            Failed(url=url_of(name), version=4),
        ]
        for place in order * 2:
            writer.record(corpus.catalog, [reports[place]])
    corpus.add()
    assert (len(corpus.find("new")), corpus.find("old")) == (24, [])


def test_late_report_does_not_restore_gone_page(corpus):
    corpus.add(page("a", "fox", version=1)).add(gone("a", 3)).add(page("a", "fox", version=2))
    assert (corpus.everything(), why(corpus, "a")[0]) == ([], "not-found")


def test_unchanged_page_is_not_reindexed(corpus):
    corpus.add(page("a", "fox"))
    writer.record(corpus.catalog, [page("a", "fox")])
    assert corpus.catalog.backlog().pages == 0


def test_spellings_of_a_url_are_one_page(corpus):
    corpus.add(page("HTTP://DOCS.example:80/x/../a#top", "old"), page("a", "new"))
    assert (corpus.everything(), corpus.find("new")) == (["a"], ["a"])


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
def test_duplicates_give_exactly_one_hit(make_corpus, pages, shown):
    for order in (pages, pages[::-1]):
        corpus = make_corpus()
        for name, text, canonical in order:
            writer.record(corpus.catalog, [page(name, text, canonical=canonical)])
        assert corpus.add().everything() == shown


@pytest.mark.parametrize("copy", [{"text": "fox"}, {"text": "fox, to print", "canonical": "a"}])
def test_duplicate_is_shown_when_original_is_gone(corpus, copy):
    corpus.add(page("a", "fox"), page("copy", **copy))
    reason, detail = why(corpus, "copy")
    assert reason == "duplicate" and detail.endswith(SITE + "a")
    maintenance.remove(corpus.workspace, [url_of("a")])
    assert corpus.find("fox") == ["copy"]
    maintenance.remove(corpus.workspace, [url_of("a")], undo=True)
    assert corpus.find("fox") == ["a"]
    assert corpus.add(gone("a")).find("fox") == ["copy"]


def test_canonical_link_through_redirect(make_corpus):
    moved = Gone(url=url_of("v"), version=1, reason="redirect", target=url_of("w"))
    for order in permutations([page("copy", "fox, to print", canonical="v"), moved, page("w", "fox", canonical="v")]):
        corpus = make_corpus()
        for report in order:
            writer.record(corpus.catalog, [report])
        assert corpus.add().everything() == ["w"]
    assert corpus.add(Gone(url=url_of("v"), version=2, reason="not-found")).everything() == ["copy", "w"]


def test_changed_duplicate_is_shown_again(corpus):
    corpus.add(page("a", "fox"), page("copy", "fox")).add(page("a", "hen"))
    assert (corpus.find("fox"), corpus.find("hen")) == (["copy"], ["a"])


def test_removed_page_stays_out_until_undo(corpus):
    corpus.add(page("a", "fox"))
    assert maintenance.remove(corpus.workspace, [url_of("a"), url_of("b")]) == [url_of("a"), url_of("b")]
    assert maintenance.remove(corpus.workspace, [url_of("a")]) == []
    corpus.add(page("a", "newer fox"), page("b", "hen"))
    assert (corpus.everything(), why(corpus, "a")[0]) == ([], "removed")
    maintenance.remove(corpus.workspace, [url_of("a")], undo=True)
    assert corpus.find("newer") == ["a"]


def test_gone_page_leaves_results_before_commit(corpus):
    corpus.add(page("a", "fox one"), page("b", "fox two"), page("c", "fox three"))
    writer.record(corpus.catalog, [gone("a")])
    removals.set_removed(corpus.catalog, [url_of("b")], True)
    assert (corpus.find("fox"), index_status(corpus.workspace)["documents"]) == (["c"], 1)


def test_odd_values_are_stored(corpus):
    odd = "half \ud800 a pair \0"
    corpus.add(page("a\ud800", odd, odd, language=odd, fields={odd: odd}, images=10**30, depth=10**30, via=odd))
    assert corpus.search("pair").total == 1
