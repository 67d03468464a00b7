"""Implements the engine on Tantivy. It cannot keep a number with a term, so each impact has a field of its own."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from crawlbus_indexer.engines.protocol import (
    MAX_IMPACT,
    AllOf,
    AnyOf,
    Boost,
    CorruptIndexError,
    Document,
    Keys,
    Match,
    Phrase,
    Ranking,
    Terms,
    Words,
)
from crawlbus_shared.files import sync_path

_IMPACT_FIELDS = {impact: f"terms{impact}" for impact in range(1, MAX_IMPACT + 1)}
_HEAP_BYTES = 50_000_000
_MAX_TERM_QUERIES = 1000  # up to here, separate term queries are quicker than a set
_MAX_CACHED_TERMS, _MAX_CACHED_COUNTS = 10_000, 500
_TIES_PER_PASS = 3000
_EVERYTHING = AllOf(())


def create(folder: Path) -> None:
    tantivy.Index(_schema(), str(folder))


def check_files(folder: Path) -> None:
    """Checks the metadata of the latest commit, and compares each of its files with its checksum."""
    meta = (folder / "meta.json").read_bytes()
    try:
        _check_metadata(folder)
        for segment in json.loads(meta)["segments"]:
            name = segment["segment_id"].replace("-", "")
            # Tantivy opens a segment that has lost its positions, and fails only on a phrase.
            paths = {folder / f"{name}.pos", *(path for path in folder.glob(f"{name}.*") if path.suffix != ".del")}
            if deletes := segment.get("deletes"):  # any other such file is outdated, or was left by a killed commit
                paths.add(folder / f"{name}.{deletes['opstamp']}.del")
            for path in paths:
                _verify_checksum(path)
    except (CorruptIndexError, FileNotFoundError):
        if (folder / "meta.json").read_bytes() == meta:  # otherwise a commit has just replaced the file
            raise


def _check_metadata(folder: Path) -> None:
    """Checks meta.json, which has no checksum, by reading every document's key through it."""
    schema = _schema()
    try:
        index = tantivy.Index.open(str(folder))
        if index.schema != schema:
            raise CorruptIndexError("meta.json has the wrong schema")
        searcher = index.searcher()
        hits = searcher.search(Query.all_query(), searcher.num_docs + 1).hits
        searcher.fast_field_values("key", [address for _, address in hits])
    except BaseException as error:
        # These are Tantivy's two ways to refuse a file. The class of a panic cannot be imported.
        if isinstance(error, ValueError) or type(error).__module__ == "pyo3_runtime":
            raise CorruptIndexError(str(error)) from error
        raise


def _schema() -> tantivy.Schema:
    schema = tantivy.SchemaBuilder()
    schema.add_integer_field("key", indexed=True, fast=True)
    schema.add_integer_field("stamp", fast=True)
    schema.add_text_field("url", stored=True, tokenizer_name="raw", index_option="basic")
    for field in ("text", "title"):
        schema.add_text_field(field, tokenizer_name="whitespace")
    for field in _IMPACT_FIELDS.values():
        schema.add_text_field(field, tokenizer_name="whitespace", index_option="basic")
    return schema.build()


class TantivyWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")
        self._schema = index.schema
        self._writer = index.writer(_HEAP_BYTES, 1)
        self._writer.garbage_collect_files()  # a killed commit leaves files under the names that the next one needs

    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        keys = [*dropped, *(document.key for document in documents)]
        self._writer.delete_documents_by_query(Query.term_set_query(self._schema, "key", keys))
        for document in documents:
            self._writer.add_document(_convert(document))
        self._writer.commit()
        sync_path(self._folder)  # Tantivy does not sync the rename that publishes a commit

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        """Does nothing, since Tantivy merges in threads of its own."""

    def close(self) -> None:
        self._writer.wait_merging_threads()


def _convert(document: Document) -> tantivy.Document:
    converted = tantivy.Document()
    converted.add_integer("key", document.key)
    converted.add_integer("stamp", document.stamp)
    converted.add_text("url", document.url)
    converted.add_text("text", document.text)
    converted.add_text("title", document.title)
    for impact, terms in document.terms.items():
        converted.add_text(_IMPACT_FIELDS[impact], terms)
    return converted


class TantivyReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._meta = self._read_meta()
        self._index = tantivy.Index.open(str(folder))
        self._index.config_reader("manual")
        self._schema = self._index.schema
        self._searcher = self._index.searcher()
        self._queries_of = lru_cache(_MAX_CACHED_TERMS)(self._find_term)
        self._count_terms = lru_cache(_MAX_CACHED_COUNTS)(self._count)

    def refresh(self) -> None:
        if (meta := self._read_meta()) != self._meta:
            self._index.reload()
            self._searcher, self._meta = self._index.searcher(), meta
            self._queries_of.cache_clear()
            self._count_terms.cache_clear()

    def count(self, match: Match) -> int:
        if (match := _simplify(match)) == _EVERYTHING:
            return self._searcher.num_docs
        return self._count_terms(match) if isinstance(match, Terms) else self._count(match)

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        clauses = [(Occur.Should, self._scorer(boost)) for boost in boosts]
        clauses.append((Occur.Must, Query.const_score_query(self._query(_simplify(match)), 0)))
        wanted = 2 * limit + 100
        total, hits = self._search(clauses, wanted)
        best, remaining = hits[:limit], total
        # Tantivy breaks ties by age. Of the unseen pages that tie with the last hit, only a lower key can replace it.
        while best and remaining > len(hits) and hits[-1][0] <= best[-1][0]:
            lower = Query.range_query(self._schema, "key", tantivy.FieldType.Integer, 0, best[-1][1])
            wanted += _TIES_PER_PASS
            remaining, hits = self._search([*clauses, (Occur.Must, Query.const_score_query(lower, 0))], wanted)
            best = sorted({*best, *hits})[:limit]
        return Ranking(total, [(-score, key) for score, key in best])

    def verify(self) -> list[tuple[int, int]]:
        check_files(self._folder)
        hits = self._searcher.search(Query.all_query(), self._searcher.num_docs + 1).hits
        addresses = [address for _, address in hits]
        return list(zip(self._values("key", addresses), self._values("stamp", addresses), strict=True))

    def close(self) -> None:
        """Unmaps the files, by dropping the last references to them."""
        vars(self).clear()  # the caches keep this reader in a reference cycle

    def _read_meta(self) -> bytes:
        return (self._folder / "meta.json").read_bytes()

    def _count(self, match: Match) -> int:
        return _total(self._searcher.search(self._query(match), 1, order_by_field="key"))

    def _search(self, clauses: list[tuple[Occur, Query]], limit: int) -> tuple[int, list[tuple[int, int]]]:
        """Returns the number of matches, and the negated score and the key of the best, in order."""
        result = self._searcher.search(Query.boolean_query(clauses), min(limit, self._searcher.num_docs + 1))
        hits = result.hits
        keys = self._values("key", [address for _, address in hits])
        return _total(result), sorted((-round(score), key) for (score, _), key in zip(hits, keys, strict=True))

    def _values(self, field: str, addresses: list[tantivy.DocAddress]) -> list[int]:
        return [int(value or 0) for value in self._searcher.fast_field_values(field, addresses)]

    def _query(self, match: Match) -> Query:
        match match:
            case Terms(terms):
                return _any(query for queries in self._by_impact(terms).values() for query in queries)
            case Words(field, words):
                return self._any_term(field, words)
            case Phrase(field, words):
                return Query.phrase_query(self._schema, field, list(words))
            case Keys(keys):
                return Query.term_set_query(self._schema, "key", list(keys))
            case AnyOf(options):
                return _any(map(self._query, options))
            case AllOf(required, excluded):
                musts = [(Occur.Must, query) for query in [*map(self._query, required)] or [Query.all_query()]]
                return Query.boolean_query([*musts, *((Occur.MustNot, self._query(other)) for other in excluded)])

    def _scorer(self, boost: Boost) -> Query:
        if not isinstance(boost.match, Terms):
            return Query.const_score_query(self._query(boost.match), boost.points)
        levels = [
            Query.const_score_query(_any(queries), boost.points * impact)
            for impact, queries in self._by_impact(boost.match.terms).items()
        ]
        return Query.disjunction_max_query(levels)

    def _by_impact(self, terms: Sequence[str]) -> dict[int, list[Query]]:
        if len(terms) > _MAX_TERM_QUERIES:
            return {impact: [self._any_term(field, terms)] for impact, field in _IMPACT_FIELDS.items()}
        found = defaultdict(list)
        for term in terms:
            for impact, query in self._queries_of(term):
                found[impact].append(query)
        return found

    def _find_term(self, term: str) -> list[tuple[int, Query]]:
        """Returns a query for each impact that a term has. Most terms have few or none, and every query costs time."""
        return [
            (impact, Query.term_query(self._schema, field, term, "basic"))
            for impact, field in _IMPACT_FIELDS.items()
            if self._searcher.doc_freq(field, term)
        ]

    def _any_term(self, field: str, terms: Sequence[str]) -> Query:
        if len(terms) > _MAX_TERM_QUERIES:
            return Query.term_set_query(self._schema, field, terms)
        return _any(Query.term_query(self._schema, field, term, "basic") for term in terms)


def _simplify(match: Match) -> Match:
    """Leaves out the requirements that every document meets, since Tantivy would walk through all of them."""
    if not isinstance(match, AllOf):
        return match
    required = tuple(one for one in map(_simplify, match.required) if one != _EVERYTHING)
    return required[0] if len(required) == 1 and not match.excluded else AllOf(required, match.excluded)


def _any(queries: Iterable[Query]) -> Query:
    options = list(queries)
    return options[0] if len(options) == 1 else Query.boolean_query([(Occur.Should, query) for query in options])


def _total(result: tantivy.SearchResult) -> int:
    return int(result.count)  # type: ignore[attr-defined]


def _verify_checksum(path: Path) -> None:
    """Checks a segment file, which ends with a JSON footer with its CRC, the footer's length and a magic number."""
    data = memoryview(path.read_bytes())
    length = int.from_bytes(data[-8:-4], "little")
    body, footer = data[: -8 - length], data[-8 - length : -8]
    try:
        expected = json.loads(bytes(footer))["crc"]
    except (ValueError, KeyError, TypeError):
        expected = None
    if zlib.crc32(body) != expected:
        raise CorruptIndexError(f"{path.name} has the wrong checksum")


open_writer = TantivyWriter
open_reader = TantivyReader
