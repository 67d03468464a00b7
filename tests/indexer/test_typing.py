"""Searches whose last word is unfinished, and those that a page's menus narrow and count."""

from contextlib import closing

import pytest

from crawlbus import Section
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from indexer.corpus import names, page


def search(corpus, query, **options):
    with closing(SearchService(corpus.workspace, SearchSettings())) as service:
        return service.search(SearchRequest(query, **options))


def typed(corpus, query, **options):
    results = search(corpus, query, typing=True, **options)
    return [] if results.partial and not results.question else sorted(names(results))


def test_last_word_is_completed_in_every_form(corpus):
    corpus.add(
        page("vpn", "Install WireGuard on the laptop", "Tunnels"),
        page("memory", "Raise work_mem, or call os.path.join. See ticket ABC-1234."),
        page("other", "Work is measured. The path is long. Install nothing. Größe of __init__ and maxRetryCount"),
    )
    expected = {
        "vpn": ["wireg", "install WIREG", '"install wireg', "title:tunn", "laptop (zebra OR wi", "tunnel"],
        "memory": ["work_m", "os.path.jo", "os.pa", "ABC-12"],
        "other": ["grö", "__ini", "maxRetryC", "measuring", "install -laptop pa"],
    }
    for name, queries in expected.items():
        assert [query for query in queries if typed(corpus, query) != [name]] == []
    for finished in ("wireg ", "wireg install", '"wireg"', "wireg.", "title:wireg", "install site:docs.ex"):
        assert typed(corpus, finished) == [], finished
    assert typed(corpus, "install -lap") == ["other", "vpn"]
    assert names(search(corpus, "how do I install wireg", typing=True))[0] == "vpn"
    assert search(corpus, "wireg").total == 0 and names(search(corpus, "wireg", may_complete=True)) == ["vpn"]


def test_every_start_of_a_query_can_be_searched(corpus):
    corpus.add(page("a", "l'école -Wall C++ v3.11.7 __init__ 検索 ｗｉｄｅ a::b x->>y"))
    query = """l'école (title:"C++ v3.11.7" OR __init__) -Wall 検索 ｗｉｄｅ a::b* ->> site:=docs.example lang:und"""
    with closing(SearchService(corpus.workspace, SearchSettings())) as service:
        for end in range(1, len(query) + 1):
            assert service.search(SearchRequest(query[:end], typing=True, sections=True)).total in (0, 1)


def test_completed_word_is_marked_and_not_corrected(corpus):
    results = search(corpus.add(page("vpn", "Install WireGuard"), page("b", "wired")), "wireg", typing=True)
    (hit,) = results.hits
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["WireGuard"] and results.suggestion is None
    assert search(corpus, "wiregaurd", typing=True).suggestion == "WireGuard"


def test_word_as_typed_comes_before_its_completions(corpus):
    corpus.add(page("a", "the maple tree"), page("b", "the map tree"), page("c", "the maple leaf"))
    assert names(search(corpus, "map", typing=True))[0] == "b"
    assert names(search(corpus, "map", may_complete=True)) == ["b"]


def test_rare_completion_is_found_where_common_ones_are_not(corpus):
    common = " ".join(f"con{number}" for number in range(100))
    corpus.add(*(page(f"p{n}", f"{common} n{n}") for n in range(60)), page("http://small.example/", "otter conundrum"))
    assert typed(corpus, "otter con") == typed(corpus, "con", filters={"site": "small.example"}) != []


def test_more_sections_have_all_the_words(corpus):
    parts = {"Install": "otter feed", "Usage": "otter alone " + "x " * 200, "Feeding": "an otter eats", "End": "no"}
    text = "".join(f"{title}\n{body}\n" for title, body in parts.items())
    sections = [Section(title=title, anchor=title.lower(), start=text.index(title), level=2) for title in parts]
    corpus.add(page("a", text, sections=sections))
    (hit,) = search(corpus, "otter feed", sections=True).hits
    assert {found.url.partition("#")[2] for found in (hit.section, *hit.more_sections)} == {"install", "feeding"}
    assert search(corpus, "otter feed").hits[0].more_sections is None


@pytest.mark.parametrize("query", ["otter marmot", "otter ->>"])
def test_narrowing_never_loosens_the_query(corpus, query):
    corpus.add(page("both", "otter marmot ->>"), *(page(f"http://b.example/{n}", f"otter {n}") for n in range(3)))
    narrowed = search(corpus, query, filters={"site": "b.example"})
    assert (search(corpus, query).total, narrowed.total, narrowed.partial) == (1, 0, False)


def test_counts_are_the_totals_of_the_narrowed_searches(corpus):
    corpus.add(
        *(page(f"{v}/{p}", f"otter {p} guide", language="en") for v in ("1.0", "2.0") for p in ("feed", "wash")),
        page("https://sub.docs.example/", "otter fluss", language="de"),
        page("http://docs.example:8000/", "otter", content_type="application/pdf"),
    )
    choices = {"site": ["=docs.example", "sub.docs.example", "docs.example:8000"], "lang": ["en", "de", "und"]}
    results = search(corpus, "otter", choices=choices)
    assert results.total == 4 and [list(counts.values()) for counts in results.counts.values()] == [[2, 1, 1]] * 2
    for kind, counts in search(corpus, "otter", choices=choices, filters={"lang": "en"}).counts.items():
        assert counts == {it: search(corpus, "otter", filters={"lang": "en", kind: it}).total for it in counts}


def test_many_sites_are_counted_with_a_chosen_one_that_overlaps_them(corpus):
    hosts = {f"h{number}.example": number % 3 for number in range(25)}
    corpus.add(*(page(f"http://{host}/{n}", f"otter {host} {n}") for host in hosts for n in range(hosts[host])))
    results = search(corpus, "otter", choices={"site": [*hosts, "example"]}, filters={"site": "example"})
    assert results.counts["site"] == hosts | {"example": 24}


def test_a_long_menu_has_no_counts_for_too_many_matches(corpus, monkeypatch):
    monkeypatch.setattr("crawlbus_indexer.search.counting.MAX_LISTED", 24)
    hosts = [f"h{number}.example" for number in range(25)]
    corpus.add(*(page(f"http://{host}/", f"otter {host}", language="en") for host in hosts))
    results = search(corpus, "otter", choices={"site": hosts, "lang": ["en", "de"]})
    assert results.counts == {"site": {}, "lang": {"en": 25, "de": 0}}
