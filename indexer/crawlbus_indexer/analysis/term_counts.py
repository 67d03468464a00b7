"""Counts the terms of whole texts, for the index.

Python loops only over a text's distinct chunks, and analyses only those that it has not seen before.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import Analyzer, words_of_piece
from crawlbus_indexer.analysis.tokenizer import chunks_of

BREAK = "|"  # never a word, so no phrase runs from one text into the next
_MAX_CACHE_BYTES = 16_000_000  # bytes, roughly
_BYTES_PER_CHUNK = 160
_BYTES_PER_WORD = 20  # in Chinese a chunk is a sentence


class AnalyzedText(NamedTuple):
    words: str  # in order, with spaces between them
    length: int  # in words
    counts: dict[str, int]  # of terms


class TermCounter:
    """Counts terms, with a cache that lasts from page to page."""

    def __init__(self) -> None:
        self._terms: dict[Analyzer, dict[str, tuple[str, ...]]] = {}  # by chunk
        self._respelled: dict[str, tuple[str, ...]] = {}  # the words of chunks that need more than ASCII's lower case
        self._cache_bytes = 0

    def count(self, analyzer: Analyzer, texts: Iterable[str]) -> AnalyzedText:
        joined: list[str] = []
        counts: dict[str, int] = {}
        length = 0
        for text in filter(None, texts):
            for chunks in chunks_of(text):
                repeats = Counter(chunks)
                self._count_terms(analyzer, repeats, counts)
                spellings = {}
                for chunk in repeats.keys() & self._respelled.keys():
                    words = self._respelled[chunk]
                    spellings[chunk] = " ".join(words)
                    length += repeats[chunk] * (len(words) - 1)
                joined.append(" ".join(map(spellings.get, chunks, chunks) if spellings else chunks))
                length += len(chunks)
            joined.append(BREAK)
            length += 1
        # Lowering bytes touches only ASCII, and so leaves alone what is folded already.
        return AnalyzedText(" ".join(joined).encode().lower().decode(), length, counts)

    def _count_terms(self, analyzer: Analyzer, repeats: Counter[str], counts: dict[str, int]) -> None:
        if self._cache_bytes > _MAX_CACHE_BYTES:
            self._terms, self._respelled, self._cache_bytes = {}, {}, 0
        known = self._terms.setdefault(analyzer, {})
        for chunk, times in repeats.items():
            if (terms := known.get(chunk)) is None:
                terms = known[chunk] = analyzer.analyze(chunk)
                self._cache_words(chunk)
            for term in terms:
                counts[term] = counts.get(term, 0) + times

    def _cache_words(self, chunk: str) -> None:
        words = words_of_piece(chunk)
        if not chunk.isascii() or words != (chunk.lower(),):
            self._respelled[chunk] = words
        self._cache_bytes += _BYTES_PER_CHUNK + len(chunk) + _BYTES_PER_WORD * len(words)
