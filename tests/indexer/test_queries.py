import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus_indexer.query import planner
from indexer.corpus import names, page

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
        "lang:en": [A, B, D],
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
def test_query_syntax(shared_corpus, query, expected):
    assert shared_corpus.find(query) == expected


PIECES = ["OR", "NOT", "AND", "fox", "he", "title:", "site:", "lang:", "type:", "author:", *'"“‘’()-*_.:/ 周\0\ud800']


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.just(" ") | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_is_a_query(shared_corpus, query):
    results = shared_corpus.search(query)
    assert len(results.hits) == results.total


@pytest.mark.parametrize("unit", ["(", "NOT ", "-(", "title:", "fox OR ", "f* ", "a.", "周", '"', "fox_", "aB", "é"])
def test_huge_query_is_truncated(shared_corpus, unit):
    assert shared_corpus.search(f"heron OR {unit * 100_000}").total >= 1


def test_query_token_limit(shared_corpus):
    assert shared_corpus.find("fox " * 64 + "hen") == shared_corpus.find("fox")
    assert shared_corpus.find("fox " * 63 + "hen") == [B]


def test_prefix_expands_to_shortest_words(corpus, monkeypatch):
    monkeypatch.setattr(planner, "MAX_EXPANSIONS", 2)
    corpus.add(*(page(word, word) for word in ("cartography", "car", "cart")))
    assert corpus.find("car*") == ["car", "cart"]


def test_partial_matches_are_flagged_and_obey_filters(shared_corpus):
    assert not shared_corpus.search("red hen").partial
    results = shared_corpus.search("red hen zeppelin")
    assert (results.partial, names(results)) == (True, [B, A])
    assert names(shared_corpus.search("fox zeppelin -hen site:docs.example")) == [A]
    nothing = shared_corpus.search("zeppelin dirigible")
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
def test_did_you_mean(shared_corpus, query, suggestion):
    assert shared_corpus.search(query).suggestion == suggestion


def test_ambiguous_operator_suggests_quotes(corpus):
    corpus.add(page("a", "a NOT NULL column"), page("b", "a table"))
    results = corpus.search("NOT null")
    assert (names(results), results.suggestion) == ([B], '"NOT null"')
    assert corpus.search("column NOT NULL").suggestion == 'column "NOT NULL"'


def test_suggestions_ignore_gone_pages(corpus):
    corpus.add(page("a", "cable книга"), page("b", "table one"), page("c", "table two"))
    assert [corpus.search(typo).suggestion for typo in ("xable", "кнега")] == ["table", "книга"]
    corpus.add(page("b", "one"), page("c", "two"))
    assert corpus.search("xable").suggestion == "cable"


def test_synonyms(corpus):
    corpus.add(page("a", "used car"), page("b", "used automobiles"), page("c", "motor vehicle"), page("d", "motor"))
    synonyms = [["car", "automobile", "motor vehicle"]]
    assert corpus.find("cars", synonyms=synonyms) == corpus.find("motor vehicle", synonyms=synonyms) == [A, B, C]
    assert corpus.ranked("used car", synonyms=synonyms) == [A, B]
    assert corpus.find('"car"', synonyms=synonyms) == corpus.find("car") == [A]
