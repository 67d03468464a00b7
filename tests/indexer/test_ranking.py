"""Checks that each signal decides between two pages that are otherwise alike. benchmarks/ranking.py has the sum."""

import random

import pytest

from crawlbus import Gone, Outlink, Section
from indexer.corpus import ENGINES, page, url_of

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
def test_signal(shared_corpus, signal):
    number = list(SIGNALS).index(signal)
    better, worse = shared_corpus.search(SIGNALS[signal][0]).hits
    assert (better.url, worse.url) == (url_of(f"b{number}"), url_of(f"w{number}")) and better.score > worse.score


def test_url_affects_rank(corpus):
    corpus.add(page("billing/refunds.html", "about refunds"), page("other", "more refunds"))
    assert corpus.ranked("refunds") == ["billing/refunds.html", "other"]
    assert corpus.find("billing refunds") == ["billing/refunds.html"]
    assert corpus.find("billing") == []


def test_link_text_affects_rank_until_link_is_gone(corpus):
    menu = page("menu", "go", links=[Outlink(url_of("b/index.html"), "Fox")])
    corpus.add(page("a", "the fox, the fox"), page("b/", "the fox"), menu)
    assert corpus.ranked("fox") == ["b/", "a"]
    assert corpus.ranked("fox", weights={"links": 0}) == ["a", "b/"]
    assert corpus.add(Gone(url=url_of("menu"), version=10**9)).ranked("fox") == ["a", "b/"]


def test_directory_page_ranks_below_listed_page(corpus):
    entries = [Outlink(url_of(f"p{number}"), "entry") for number in range(600)]
    corpus.add(page("a-z", text("fox"), links=entries, **section("fox", "fox")), page("a", text("a fox"), "Fox"))
    assert corpus.ranked("fox") == ["a", "a-z"]


def test_weights(corpus):
    corpus.add(page("a", "one", "Ada"), page("b", "two", fields={"Author": "Ada"}))
    assert corpus.ranked("ada") == ["a", "b"]
    assert corpus.ranked("ada", weights={"author": 10}) == ["b", "a"]
    assert sorted(corpus.ranked("ada", weights=dict.fromkeys(["title", "text", "url", "headings"], 0))) == ["a", "b"]


def test_unknown_weight_logs_warning(make_corpus, caplog):
    make_corpus().add(page("a", "fox")).ranked("fox", weights={"titel": 2, "title": 2})
    (warning,) = caplog.messages
    assert "weights.titel" in warning


def test_results_are_independent_of_engine_and_history(make_corpus):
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
        direct, winding = make_corpus(engine).add(*final), make_corpus(engine)
        for start in range(0, len(history), 35):
            winding.add(*history[start : start + 35])
        queries = ["w1", "w2 w3", '"w4 w5"', "w1*", "w6 OR w7 -w8", "w9 w10 zeppelin"]
        results += ([corpus.search(query, limit=60) for query in queries] for corpus in (direct, winding))
    assert all(result.total for result in results[0])
    assert results == [results[0]] * 4
