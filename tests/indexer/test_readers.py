"""What a reader gets equals what an index of only their pages would give."""

from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from crawlbus import Failed, Outlink
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from indexer.corpus import names, page, url_of
from support.opensearch import OpenSearch

NAMES = ["a", "bb", "cc", "ddd", "eeee", "fffff"]
WORDS = ["salary", "salaries", "salad", "holiday", "work_mem", "maxRetryCount"]
QUERIES = [
    *("salary", "salery", "sal*", "salary holiday", '"salad holiday"', "-salad", "salad OR holiday", "work_men"),
    *("retryCount", "what is the salary", "title:salad", "lang:fi", "owner:salad", "type:html"),
]
UNFINISHED = ["s", "salar", "holiday sa", "work_m", "maxRe", '"salad h', "what is the sal"]
AS_TYPED = {"typing": True, "sections": True, "choices": {"lang": ["en", "fi", "und"], "site": ["=docs.example"]}}
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
readers = st.sampled_from([[], [], ["hr"], ["HR"], ["hr", "it"], ["it"]])
contents = st.fixed_dictionaries(
    {
        "text": texts,
        "title": st.sampled_from(["", "salad"]),
        "readers": readers,
        "language": st.sampled_from(["en", "fi"]),
        "fields": st.sampled_from([{}, {"owner": "salad"}]),
        "links": st.lists(st.builds(Outlink, st.sampled_from(NAMES).map(url_of), texts), max_size=2),
    }
)


def search(corpus, queries, groups, **options):
    with closing(SearchService(corpus.workspace, SearchSettings())) as service:
        return [service.search(SearchRequest(query, groups=groups, **options)) for query in queries]


def found(corpus, query, *groups):
    (results,) = search(corpus, [query], frozenset(groups))
    assert results.total == len(results.hits)
    return names(results)


@pytest.fixture(params=["whoosh", "tantivy", pytest.param("opensearch", marks=pytest.mark.extended)])
def any_engine(request, cleanup):
    return cleanup.enter_context(closing(OpenSearch())).url if request.param == "opensearch" else request.param


@seed(19)
@settings(max_examples=10, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(contents, min_size=len(NAMES), max_size=len(NAMES)))
def test_results_equal_those_of_an_index_of_the_readers_own_pages(make_corpus, any_engine, chosen):
    pages = [page(name, **content) for name, content in zip(NAMES, chosen, strict=True)]
    whole = make_corpus(any_engine).add(*pages)
    for groups in frozenset(), frozenset({"hr", "staff"}):
        own = [replace(it, readers=[]) for it in pages if not it.readers or groups & set(it.readers)]
        alone = make_corpus(any_engine).add(*own)
        assert search(whole, QUERIES, groups) == search(alone, QUERIES, None)
        assert search(whole, UNFINISHED, groups, **AS_TYPED) == search(alone, UNFINISHED, None, **AS_TYPED)


def test_a_page_gives_way_only_to_a_copy_that_the_asker_can_read(corpus):
    corpus.add(
        page("a", "leave", readers=["hr"]),
        page("bb", "leave", readers=["it"]),
        page("ccc", "leave"),
        page("open", "travel rules", canonical="closed"),
        page("closed", "travel costs", readers=["hr"]),
    )
    assert [found(corpus, "leave", *groups) for groups in ([], ["it"], ["it", "hr"])] == [["ccc"], ["bb"], ["a"]]
    assert found(corpus, "travel") == ["open"]


def test_restricted_versions_are_neither_chosen_nor_listed(corpus):
    versions = {"1.0": [], "2.0": [], "3.0": ["staff"]}
    corpus.add(*(page(f"{v}/{p}", f"all about {p} here", readers=r) for v, r in versions.items() for p in ("x", "vpn")))
    (anyone,), (staff,) = (search(corpus, ["vpn"], frozenset(groups)) for groups in ([], ["staff"]))
    assert (names(anyone), [other.version for other in anyone.hits[0].versions]) == (["2.0/vpn"], ["1.0"])
    assert (names(staff), [other.version for other in staff.hits[0].versions]) == (["3.0/vpn"], ["2.0", "1.0"])


@pytest.mark.parametrize("is_fetched", [True, False])
def test_new_readers_hold_before_the_index_follows(corpus, is_fetched):
    corpus.add(old := page("a", "salary"))
    failure = Failed(url=old.url, version=old.version + 1, readers=["hr"])
    writer.record(corpus.catalog, [page("a", "salary", readers=["hr"]) if is_fetched else failure])
    assert found(corpus, "salary") == []
    corpus.add().catalog.verify()
    assert (found(corpus, "salary"), found(corpus, "salary", "hr"), corpus.find("salary")) == ([], ["a"], ["a"])
    assert found(corpus.add(page("a", "salary", version=old.version + 9)), "salary") == ["a"]


def test_of_two_reports_with_one_version_the_restricted_one_holds(make_corpus):
    """As when a WARC file is read again with new readers, or an open page is redelivered after a failure."""
    pages = [page(f"p{n}", f"salary {n}", version=1) for n in range(12)]
    corpus = make_corpus().add(*pages)
    corpus.add(*(replace(it, readers=["hr"]) for it in pages[:6]))
    corpus.add(*(Failed(url=it.url, version=2, readers=["hr"]) for it in pages[6:]))
    assert found(corpus, "salary") == found(corpus.add(*pages), "salary") == []
