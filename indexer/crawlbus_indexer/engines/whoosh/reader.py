"""Runs queries, with sets of document numbers, one segment at a time."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from pathlib import Path

from crawlbus_indexer.engines.protocol import (
    AllOf,
    AnyOf,
    Boost,
    CorruptIndexError,
    Keys,
    Match,
    Phrase,
    Ranking,
    Terms,
    Words,
)
from crawlbus_indexer.engines.whoosh.segments import (
    PREFIXES,
    Postings,
    SegmentReader,
    checksum,
    decode_positions,
)
from crawlbus_indexer.engines.whoosh.toc import latest_commit, read_toc

_NO_POSTINGS = Postings((), (), ())
_MANY_TERMS = 24  # from here, it pays to find out which zones and languages a segment has


def check_files(folder: Path) -> None:
    """Compares each file of the latest commit with its checksum."""
    commit = latest_commit(folder)
    try:
        for segment in read_toc(folder, commit).segments:
            for name, (_, expected) in segment.checksums.items():
                if checksum(folder / name) != expected:
                    raise CorruptIndexError(f"{name} has the wrong checksum")
    except FileNotFoundError:
        if latest_commit(folder) == commit:  # otherwise a commit has just replaced the file
            raise


class WhooshReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._commit: int | None = None
        self._readers: dict[str, SegmentReader] = {}
        self._searches: list[_SegmentSearch] = []
        self.refresh()

    def refresh(self) -> None:
        while (latest := latest_commit(self._folder)) != self._commit:
            try:
                self._open(latest)
            except FileNotFoundError:
                if latest_commit(self._folder) == latest:  # otherwise a commit has just replaced the file
                    raise
        self._searches = [_SegmentSearch(reader) for reader in self._readers.values()]

    def count(self, match: Match) -> int:
        return sum(len(search.matching(match)) for search in self._searches)

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        scored: list[tuple[int, int]] = []
        for search in self._searches:
            scored += search.score(search.matching(match), boosts)
        return Ranking(len(scored), [(-negated_score, key) for negated_score, key in heapq.nsmallest(limit, scored)])

    def verify(self) -> list[tuple[int, int]]:
        check_files(self._folder)
        return [(row.key, row.stamp) for reader in self._readers.values() for row in reader.rows()]

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def _open(self, commit: int) -> None:
        segments = {s.segment_id(): s for s in read_toc(self._folder, commit).segments}
        for name in self._readers.keys() - segments:
            self._readers.pop(name).close()
        for name, segment in segments.items():
            if name not in self._readers:
                self._readers[name] = SegmentReader(self._folder, segment)
            self._readers[name].segment = segment
        self._commit = commit


class _SegmentSearch:
    """Searches one segment, and caches the postings that it has read until the next refresh."""

    def __init__(self, reader: SegmentReader) -> None:
        self._reader = reader
        self._deleted = reader.deleted
        self._read: dict[tuple[str, str], Postings] = {}
        self._lists: dict[tuple[str, ...], list[Postings]] = {}  # by terms

    def matching(self, match: Match) -> set[int]:
        found = self._evaluate(match, None)
        found -= self._deleted
        return found

    def score(self, documents: set[int], boosts: Sequence[Boost]) -> Iterable[tuple[int, int]]:
        """Returns the negated score and the key of each document, which sort best first."""
        negated_scores = dict.fromkeys(documents, 0)
        for boost in boosts if documents else ():
            points = boost.points
            if isinstance(boost.match, Terms):
                impacts = self._impacts(boost.match.terms, documents)
                for number in documents.intersection(impacts):
                    negated_scores[number] -= points * impacts[number]
            else:
                for number in self._evaluate(boost.match, documents):
                    negated_scores[number] -= points
        return zip(negated_scores.values(), map(self._reader.keys.__getitem__, negated_scores), strict=True)

    def _impacts(self, terms: tuple[str, ...], documents: set[int]) -> dict[int, int]:
        """Returns the highest impact of the terms, for at least those of the documents that have one."""
        lists = self._lists_of(terms)
        if len(lists) == 1:
            return dict(zip(lists[0].documents, lists[0].weights, strict=True))
        highest: dict[int, int] = {}
        for found in lists:
            for number, impact in zip(found.documents, found.weights, strict=True):
                if number in documents and impact > highest.get(number, 0):
                    highest[number] = impact
        return highest

    def _lists_of(self, terms: tuple[str, ...]) -> list[Postings]:
        """Returns the postings of those terms that the segment has."""
        if (lists := self._lists.get(terms)) is None:
            likely: Iterable[str] = terms
            if len(terms) >= _MANY_TERMS:
                groups = _by_prefix(terms).items()
                likely = [term for prefix, group in groups if self._reader.has_prefix(prefix) for term in group]
            lists = self._lists[terms] = [found for t in likely if (found := self._postings("terms", t)).documents]
        return lists

    def _evaluate(self, match: Match, within: set[int] | None) -> set[int]:
        """Returns a new set of the documents that match, among those `within` or among all."""
        match match:
            case Terms(terms):
                return _union((found.documents for found in self._lists_of(terms)), within)
            case Words(field, words):
                return _union((self._postings(field, word).documents for word in words), within)
            case Phrase(field, words):
                return self._phrase(field, words, within)
            case Keys(keys):
                numbers = range(len(self._reader.keys))
                return _union([compress(numbers, map(keys.__contains__, self._reader.keys))], within)
            case AnyOf(options):
                found: set[int] = set()
                for option in options:
                    found |= self._evaluate(option, within if within is None else within - found)
                return found
            case AllOf():
                return self._all_of(match, within)

    def _all_of(self, match: AllOf, within: set[int] | None) -> set[int]:
        for required in sorted(match.required, key=lambda other: not isinstance(other, Terms)):
            within = self._evaluate(required, within)
            if not within:
                return within
        found = set(range(len(self._reader.keys)) if within is None else within)
        for excluded in match.excluded:
            found -= self._evaluate(excluded, found)
        return found

    def _phrase(self, field: str, words: Sequence[str], within: set[int] | None) -> set[int]:
        for word in words:
            if within is not None and not within:
                break
            within = _union([self._postings(field, word).documents], within)
        if not within:
            return set()
        lists = sorted((len((found := self._postings(field, w)).documents), n, found) for n, w in enumerate(words))
        places = [(-n, dict(zip(found.documents, found.positions or (), strict=True))) for _, n, found in lists]
        return {number for number in within if _consecutive(number, places)}

    def _postings(self, field: str, term: str) -> Postings:
        if (field, term) not in self._read:
            self._read[field, term] = self._reader.postings(PREFIXES[field] + term.encode()) or _NO_POSTINGS
        return self._read[field, term]


@lru_cache(maxsize=16)  # every segment asks for the same
def _by_prefix(terms: tuple[str, ...]) -> dict[bytes, list[str]]:
    """Groups terms by what comes before their stem, which is a zone's mark and a language."""
    groups = defaultdict(list)
    for term in terms:
        groups[PREFIXES["terms"] + term[: term.find(":") + 1].encode()].append(term)
    return groups


def _union(lists: Iterable[Iterable[int]], within: set[int] | None) -> set[int]:
    found: set[int] = set()
    for numbers in lists:
        found.update(numbers if within is None else within.intersection(numbers))
    return found


def _consecutive(number: int, places: list[tuple[int, dict[int, bytes]]]) -> bool:
    starts: set[int] | None = None
    for shift, positions in places:
        found = decode_positions(positions[number], shift)
        starts = set(found) if starts is None else starts.intersection(found)
        if not starts:
            return False
    return True
