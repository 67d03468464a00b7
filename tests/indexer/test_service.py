"""Checks the search service's filters, which are values and not query text."""

from contextlib import closing

import pytest

from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from indexer.corpus import names, page

PAGES = [page("a", "red fox", language="en"), page("b", "fox", language="de"), page('say"%20hi/c', "owl")]


def search(corpus, query, **filters):
    with closing(SearchService(corpus.workspace, SearchSettings())) as service:
        return service.search(SearchRequest(query, filters=filters))


@pytest.mark.parametrize("query", ["fox", "fox) OR (fox", '"fox', "owl OR fox", "fox OR lang:de", ""])
def test_filter_applies_to_whole_query(shared_corpus, query):
    results = search(shared_corpus, query, lang="en")
    assert (results.query, names(results)) == (query, ["a"])


def test_filter_value_is_not_parsed(shared_corpus):
    assert names(search(shared_corpus, "owl", site='docs.example/say" hi')) == ["say%22%20hi/c"]
    assert names(search(shared_corpus, "fox", lang='en" OR "fox')) == []


def test_suggestion_holds_no_filter(shared_corpus):
    assert search(shared_corpus, "foxx", lang="en").suggestion == "fox"


def test_unknown_filter_is_refused():
    with pytest.raises(ValueError, match="colour"):
        SearchRequest("fox", filters={"colour": "red"})
