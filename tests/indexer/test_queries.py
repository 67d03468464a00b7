import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus_indexer.query import planner
from indexer.shelf import names, page

OTHER = "https://www.other.example:8443/birds/owl.pdf"
PAGES = [
    page("a", "red fox", "Red", language="en-GB", fields={"Author": "Ada Byron"}),
    page("b", "fox red hen, says Ada", "Other things", language="en"),
    page("c", "blue heron", "Blue bird", language="de"),
    page("d", "warning: overheated, see std::vector or tar -x; don't mail ops@example.org about ABC-123"),
    page(OTHER, "owl and fox", content_type="application/pdf"),
]
A, B, C, D = "abcd"


@pytest.mark.parametrize(
    ("query", "expected"),
    {
        "fox red": [A, B],
        "fox AND hen": [B],
        '"red fox"': [A],
        "“red fox”": [A],
        "„red fox“": [A],
        "«red fox»": [A],
        "‘red fox’": [A],
        '"red fox': [A],
        '"things fox"': [],
        "hen OR heron": [B, C],
        "fox hen OR heron": [B],
        "(fox hen) OR heron": [B, C],
        "(hen OR heron": [B, C],
        "red -hen": [A],
        "red NOT hen": [A],
        'red -"red fox"': [B],
        "fox -(hen OR owl)": [A],
        "NOT fox": [C, D],
        "NOT NOT hen": [B],
        "he*": [B, C],
        "HERO*": [C],
        "zz*": [],
        "title:red": [A],
        "TITLE:thing": [B],
        'title:"blue bird"': [C],
        'title:"bird blue"': [],
        "title:(red OR blue)": [A, C],
        "title:bl*": [C],
        "red -title:red": [B],
        "author:ada": [A],
        'author:"ada byron"': [A],
        "fox site:docs.example": [A, B],
        "fox -site:docs.example": [OTHER],
        "site:other.example": [OTHER],
        "site:www.other.example:8443": [OTHER],
        "site:www.other.example:80": [],
        "site:https://WWW.other.example:8443/birds/": [OTHER],
        "site:www.other.example/bird": [],
        "site:ther.example": [],
        "site:docs.example:80/a": [A],
        "lang:en": [A, B],
        "lang:EN-gb": [A],
        "lang:de OR type:pdf": [C, OTHER],
        "fox type:html": [A, B],
        "type:application/pdf": [OTHER],
        "warning: overheated": [D],
        "warning:overheated": [D],
        "std::vector": [D],
        "tar -x": [D],
        "don’t": [D],
        "ops@example.org": [D],
        "abc-123": [D],
        "overheated)))": [D],
        "vector OR": [D],
        "heron's": [C],
        "*": [],
        "": [],
    }.items(),
)
def test_language(stocked, query, expected):
    assert stocked.find(query) == expected


PIECES = ["OR", "NOT", "AND", "fox", "he", "title:", "site:", "lang:", "type:", "author:", *'"“‘’()-*_.:/ 周\0\ud800']


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.just(" ") | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_is_a_query(stocked, query):
    results = stocked.search(query)
    assert len(results.hits) == results.total


@pytest.mark.parametrize("unit", ["(", "NOT ", "-(", "title:", "fox OR ", "f* ", "a.", "周", '"', "fox_", "aB", "é"])
def test_a_huge_query_is_cut(stocked, unit):
    assert stocked.search(f"heron OR {unit * 100_000}").total >= 1


def test_only_the_first_words_count(stocked):
    assert stocked.find("fox " * 64 + "hen") == stocked.find("fox")
    assert stocked.find("fox " * 63 + "hen") == [B]


def test_a_prefix_stands_for_the_shortest_words(shelf, monkeypatch):
    monkeypatch.setattr(planner, "MAX_EXPANSIONS", 2)
    shelf.add(*(page(word, word) for word in ("cartography", "car", "cart")))
    assert shelf.find("car*") == ["car", "cart"]


def test_partial_matches_are_flagged_and_obey_filters(stocked):
    assert not stocked.search("red hen").partial
    results = stocked.search("red hen zeppelin")
    assert (results.partial, names(results)) == (True, [B, A])
    assert names(stocked.search("fox zeppelin -hen site:docs.example")) == [A]
    nothing = stocked.search("zeppelin dirigible")
    assert (nothing.partial, nothing.total) == (False, 0)


@pytest.mark.parametrize(
    ("query", "suggestion"),
    {
        "herron": "heron",
        "overhaeted": "overheated",
        "overhetted": "overheated",
        'title:blue "blue herno" -fox': 'title:blue "blue heron" -fox',
        "heron": None,
        "d’herron": "d’heron",
        "warning -overheated -std::vector": 'warning "-overheated" "-std::vector"',
        "-heron": '"-heron"',
        "-zeppelin": None,
        "NOT fox": None,
        "fox -hen": None,
        "heron -title:blue": None,
        'heron -"blue heron"': None,
        "lang:en -hen": None,
        "zeppelin": None,
    }.items(),
)
def test_did_you_mean(stocked, query, suggestion):
    assert stocked.search(query).suggestion == suggestion


def test_an_operator_that_may_be_a_word_brings_a_suggestion(shelf):
    shelf.add(page("a", "a NOT NULL column"), page("b", "a table"))
    results = shelf.search("NOT NULL")
    assert (names(results), results.suggestion) == ([B], '"NOT NULL"')
    assert shelf.search("column NOT NULL").suggestion == 'column "NOT NULL"'


def test_suggestions_come_from_pages_that_are_there(shelf):
    shelf.add(page("a", "cable книга"), page("b", "table one"), page("c", "table two"))
    assert [shelf.search(typo).suggestion for typo in ("xable", "кнега")] == ["table", "книга"]
    shelf.add(page("b", "one"), page("c", "two"))
    assert shelf.search("xable").suggestion == "cable"


def test_synonyms(shelf):
    shelf.add(page("a", "used car"), page("b", "used automobiles"), page("c", "motor vehicle"), page("d", "motor"))
    synonyms = [["car", "automobile", "motor vehicle"]]
    assert shelf.find("cars", synonyms=synonyms) == shelf.find("motor vehicle", synonyms=synonyms) == [A, B, C]
    assert shelf.ranked("used car", synonyms=synonyms) == [A, B]
    assert shelf.find('"car"', synonyms=synonyms) == shelf.find("car") == [A]
