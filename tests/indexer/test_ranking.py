"""Each signal decides between two pages that are otherwise alike. benchmarks/ranking.py measures their sum."""

import random

import pytest

from crawlbus import Gone, Outlink, Section
from indexer.shelf import ENGINES, page, url_of

FILLER = " ".join(f"word{number}" for number in range(60))


def text(*lines):
    return "\n".join([FILLER, *lines, FILLER])


def section(title, anchor="s"):
    return {"sections": [Section(title, anchor, len(FILLER) + 1, 2)]}


# The query, what the better page has, and what the worse page has.
SIGNALS = {
    "title": ("quota", {"text": text("a quota"), "title": "Quota"}, {"text": text("a quota, a quota")}),
    "heading": ("disk", {"text": text("On disk"), **section("On disk")}, {"text": text("On disk.")}),
    "anchor": (
        "swap",
        {"text": text("On swap."), **section("On swap", "swap")},
        {"text": text("On swap"), **section("On swap")},
    ),
    "definition": ("trim", {"text": text("trim(string)")}, {"text": text("see trim")}),
    "exact form": ("vacuuming", {"text": text("on vacuuming")}, {"text": text("on vacuums")}),
    "capitals": ("ONLY", {"text": text("the ONLY")}, {"text": text("the only")}),
    "phrase": ("hot standby", {"text": text("a hot standby")}, {"text": text("a standby hot")}),
    "accents": (
        "donnees",
        {"text": text("Les données"), "language": "fr", **section("Les données", "données")},
        {"text": text("Les données, les données"), "language": "fr", **section("Les données")},
    ),
}
PAGES = [
    page(f"{'bw'[rank]}{number}", **features)
    for number, (_, *pair) in enumerate(SIGNALS.values())
    for rank, features in enumerate(pair)
]


@pytest.mark.parametrize("signal", SIGNALS)
def test_signal(stocked, signal):
    number = list(SIGNALS).index(signal)
    better, worse = stocked.search(SIGNALS[signal][0]).hits
    assert (better.url, worse.url) == (url_of(f"b{number}"), url_of(f"w{number}")) and better.score > worse.score


def test_the_url_counts(shelf):
    shelf.add(page("billing/refunds.html", "about refunds"), page("other", "more refunds"))
    assert shelf.ranked("refunds") == ["billing/refunds.html", "other"]
    assert shelf.find("billing refunds") == ["billing/refunds.html"]
    assert shelf.find("billing") == []


def test_link_texts_count_while_the_links_are_there(shelf):
    menu = page("menu", "go", links=[Outlink(url_of("b/index.html"), "Fox")])
    shelf.add(page("a", "the fox, the fox"), page("b/", "the fox"), menu)
    assert shelf.ranked("fox") == ["b/", "a"]
    assert shelf.ranked("fox", weights={"links": 0}) == ["a", "b/"]
    assert shelf.add(Gone(url=url_of("menu"), version=10**9)).ranked("fox") == ["a", "b/"]


def test_a_directory_of_the_site_comes_after_the_page_that_it_lists(shelf):
    entries = [Outlink(url_of(f"p{number}"), "entry") for number in range(600)]
    shelf.add(page("a-z", text("fox"), links=entries, **section("fox", "fox")), page("a", text("a fox"), "Fox"))
    assert shelf.ranked("fox") == ["a", "a-z"]


def test_weights(shelf):
    shelf.add(page("a", "one", "Ada"), page("b", "two", fields={"Author": "Ada"}))
    assert shelf.ranked("ada") == ["a", "b"]
    assert shelf.ranked("ada", weights={"author": 10}) == ["b", "a"]
    assert sorted(shelf.ranked("ada", weights=dict.fromkeys(["title", "text", "url", "headings"], 0))) == ["a", "b"]


def test_a_misspelt_weight_is_pointed_out(shelves, caplog):
    shelves().add(page("a", "fox")).ranked("fox", weights={"titel": 2, "title": 2})
    (warning,) = caplog.messages
    assert "weights.titel" in warning


def test_neither_engine_nor_history_changes_a_result(shelves):
    chance, words = random.Random(1), [f"w{number}" for number in range(12)]

    def any_page(number, version):
        links = [Outlink(url_of(f"p{chance.randrange(60)}"), chance.choice(words)) for _ in range(3)]
        body = " ".join(chance.choices(words, k=8))
        return page(f"p{number}", body, chance.choice(words), version, links=links)

    final = [any_page(number, 2) for number in range(60)]
    results = []
    for engine in ENGINES:
        history = [*final, *(any_page(number, 1) for number in range(70))]
        history += [Gone(url=url_of(f"p{number}"), version=2) for number in range(60, 70)]
        chance.shuffle(history)
        direct, winding = shelves(engine).add(*final), shelves(engine)
        for start in range(0, len(history), 35):
            winding.add(*history[start : start + 35])
        queries = ["w1", "w2 w3", '"w4 w5"', "w1*", "w6 OR w7 -w8", "w9 w10 zeppelin"]
        results += ([shelf.search(query, limit=60) for query in queries] for shelf in (direct, winding))
    assert all(result.total for result in results[0])
    assert results == [results[0]] * 4
