"""Runs queries on OpenSearch. A term's first digit is its impact, so scoring needs no script and no statistics."""

from collections.abc import Iterator, Sequence
from typing import Any

from crawlbus_indexer.engines.opensearch.server import Server
from crawlbus_indexer.engines.protocol import (
    MAX_IMPACT,
    AllOf,
    AnyOf,
    Boost,
    Keys,
    Match,
    Phrase,
    Ranking,
    Terms,
    Words,
)

Json = dict[str, Any]

_MAX_PAGE_SIZE = 10_000  # the most hits that OpenSearch gives at once
_IMPACTS = range(1, MAX_IMPACT + 1)
_MAX_CLAUSES = 400  # in one list of a query; the server allows 1,024 in all, but does not count functions
_BASE_SCORE = 1  # a document that matches no function would score 1, not 0


class OpenSearchReader:
    def __init__(self, server: Server, index: str) -> None:
        self._server, self._index = server, index

    def refresh(self) -> None:
        """Does nothing, since each request sees the latest commit."""

    def count(self, match: Match) -> int:
        return int(self._search({"query": _query(match), "size": 0})["total"]["value"])

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        functions = [{"weight": _BASE_SCORE}, *(function for boost in boosts for function in _functions(boost))]
        scoring = {"query": _query(match), "functions": functions, "score_mode": "sum", "boost_mode": "replace"}
        total, rows = self._sorted({"function_score": scoring}, ["_score", "key"], limit)
        scores = {key: round(score) - _BASE_SCORE for score, key in rows}  # a commit between pages may repeat a key
        return Ranking(total, sorted(((score, key) for key, score in scores.items()), key=lambda hit: -hit[0]))

    def verify(self) -> list[tuple[int, int]]:
        return [(key, stamp) for key, stamp in self._sorted({"match_all": {}}, ["key", "stamp"], 2**63)[1]]

    def close(self) -> None:
        self._server.close()

    def _sorted(self, query: Json, order: list[str], limit: int) -> tuple[int, list[list[Any]]]:
        """Returns the number of matches, and the sort values of the first `limit` of them."""
        rows: list[list[Any]] = []
        while True:
            size = min(limit - len(rows), _MAX_PAGE_SIZE)
            after = {"search_after": rows[-1]} if rows else {}
            found = self._search({"query": query, "sort": order, "size": size, "stored_fields": "_none_", **after})
            rows += (hit["sort"] for hit in found["hits"])
            if len(found["hits"]) < size or len(rows) >= limit:
                return found["total"]["value"], rows

    def _search(self, request: Json) -> Any:
        path = f"/{self._index}/_search?allow_partial_search_results=false"
        return self._server.require(self._server.request("POST", path, request | {"track_total_hits": True}), "hits")


def _query(match: Match) -> Json:
    match match:
        case Terms(terms):
            return _with_impacts(terms, _IMPACTS)
        case Words(field, words):
            return {"terms": {field: words}}
        case Phrase(field, words):
            return {"match_phrase": {field: " ".join(words)}}
        case Keys(keys):
            return {"terms": {"key": sorted(keys)}}
        case AnyOf(options):
            return {"bool": {"should": _limit_clauses(options, 1)}} if options else {"match_none": {}}
        case AllOf(required, excluded):
            musts = _limit_clauses(required, len(required)) or [{"match_all": {}}]
            return {"bool": {"filter": musts, "must_not": _limit_clauses(excluded, 1)}}


def _limit_clauses(matches: Sequence[Match], needed: int) -> list[Json]:
    """Returns a clause for each match or, if they are too many, one slower clause that counts the matches."""
    queries = [*map(_query, matches)]
    if sum(map(_clauses, matches)) <= _MAX_CLAUSES:
        return queries
    functions = [{"weight": _BASE_SCORE}, *({"filter": query, "weight": 1} for query in queries)]
    counting = {"functions": functions, "score_mode": "sum", "boost_mode": "replace", "min_score": _BASE_SCORE + needed}
    return [{"function_score": counting}]


def _clauses(match: Match) -> int:
    match match:
        case AnyOf(options):
            return 1 + sum(map(_clauses, options))
        case AllOf(required, excluded):
            return 1 + sum(map(_clauses, required + excluded))
    return 1


def _functions(boost: Boost) -> Iterator[Json]:
    if not isinstance(boost.match, Terms):
        yield {"filter": _query(boost.match), "weight": boost.points}
    elif len(terms := boost.match.terms) == 1:
        yield from ({"filter": _with_impacts(terms, [impact]), "weight": boost.points * impact} for impact in _IMPACTS)
    else:  # the highest impact is the number of thresholds that some term reaches
        yield from ({"filter": _with_impacts(terms, _IMPACTS[n:]), "weight": boost.points} for n in range(MAX_IMPACT))


def _with_impacts(terms: Sequence[str], impacts: Sequence[int]) -> Json:
    return {"terms": {"terms": [f"{impact}{term}" for term in terms for impact in impacts]}}
