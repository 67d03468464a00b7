"""Counts the terms of whole texts, for the index.

Python runs only for a chunk that it has not seen before. The loops over a text's words are all in compiled code.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import Analyzer, words_of_piece
from crawlbus_indexer.analysis.punctuation import symbol_terms
from crawlbus_indexer.analysis.tokenizer import PIECE, chunks_of, slices_of

BREAK = "|"  # never a word, so no phrase runs from one text into the next
_MAX_CACHE_BYTES = 48_000_000  # roughly
_BYTES_PER_CHUNK = 280
_BYTES_PER_TERM = 16  # in Chinese a chunk is a sentence
_words_of, _terms_of = itemgetter(0), itemgetter(1)


class AnalyzedText(NamedTuple):
    words: str  # in order, each followed by a space
    length: int  # in words
    counts: Counter[str]  # of terms, with those of operators and compounds
    vocabulary: str  # the same words with few repeats, and without BREAK


class _ChunkCache(dict[str, tuple[str, tuple[str, ...]]]):
    """Maps a chunk to its words, each followed by a space, and its terms."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.size = 0  # in bytes

    def __missing__(self, chunk: str) -> tuple[str, tuple[str, ...]]:
        if not chunk.isalnum() and all(map(str.isalnum, pieces := PIECE.findall(chunk))):
            known = list(map(self.__getitem__, pieces))  # as in a qualified name, whose pieces recur
            words, terms = "".join(map(_words_of, known)), tuple(chain.from_iterable(map(_terms_of, known)))
        else:
            words, terms = " ".join([*words_of_piece(chunk), ""]), self._analyzer.analyze(chunk)
        if not chunk.isalnum():
            terms += self._analyzer.compound_terms(chunk)
        self.size += _BYTES_PER_CHUNK + len(chunk) + len(words) + _BYTES_PER_TERM * len(terms)
        self[chunk] = analyzed = words, terms
        return analyzed


class TermCounter:
    """Counts terms, with a cache that lasts from page to page."""

    def __init__(self) -> None:
        self._caches: dict[Analyzer, _ChunkCache] = {}

    def count(self, analyzer: Analyzer, texts: Iterable[str]) -> AnalyzedText:
        joined: list[str] = []
        counts, vocabulary = Counter[str](), set[str]()
        for text in filter(None, texts):
            for part in slices_of(text):
                chunks = list(map(self._cache_for(analyzer).__getitem__, chunks_of(part)))
                counts.update(chain(chain.from_iterable(map(_terms_of, chunks)), symbol_terms(part)))
                words = list(map(_words_of, chunks))
                vocabulary.update(words)
                joined.append("".join(words))
            joined.append(f"{BREAK} ")
        text = "".join(joined)
        return AnalyzedText(text, text.count(" "), counts, "".join(vocabulary))

    def _cache_for(self, analyzer: Analyzer) -> _ChunkCache:
        if sum(cache.size for cache in self._caches.values()) > _MAX_CACHE_BYTES:
            self._caches.clear()
        if analyzer not in self._caches:
            self._caches[analyzer] = _ChunkCache(analyzer)
        return self._caches[analyzer]
