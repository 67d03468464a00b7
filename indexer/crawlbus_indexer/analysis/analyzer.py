"""Turns the text of one language into terms."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from threading import Lock

import Stemmer

from crawlbus_indexer.analysis.tokenizer import (
    PIECE,
    Memo,
    find_tokens,
    lower,
    parts_in,
    tokens_of,
    unaccent,
    words_in,
)

_STEMMED = frozenset(
    "ar ca da de el en es eu fi fr ga hi hu hy id it lt ne nl no pt ro ru sr sv ta tr yi".split()  # noqa: SIM905
)
_ALIASES = {"nb": "no", "nn": "no"}


def stemming_language(tag: str) -> str:
    """Chooses the stemmer's language for a language tag.

    English also serves unknown languages: it leaves other scripts alone, and finds technical words.
    """
    primary = tag.partition("-")[0]
    primary = _ALIASES.get(primary, primary)
    return primary if primary in _STEMMED else "en"


class Analyzer:
    """Turns tokens into the terms of one language.

    A term is a stem with its language, as in `en:connect`, so that one language's rules never match another's.
    """

    def __init__(self, language: str) -> None:
        self._prefix = f"{language}:"
        self._stemmer = Stemmer.Stemmer(language, 0)
        self._stemming = Lock()  # a stemmer has state
        self._stems = Memo(self._stem)
        self._terms: Memo[tuple[str, ...]] = Memo(self.analyze)
        self.terms_of_piece = self._terms.__getitem__

    def stems(self, token: str) -> tuple[str, ...]:
        """Returns the terms of a whole token: one, or two when leaving out its accents changes the stem."""
        return self._stems[token]

    def terms(self, text: str) -> Iterator[str]:
        """Yields the terms of every token, and of its parts."""
        return chain.from_iterable(map(self._terms.__getitem__, PIECE.findall(text)))

    def locate(self, text: str, terms: set[str]) -> Iterator[tuple[int, int]]:
        """Yields the start and end of each token that has one of these terms."""
        for piece in PIECE.finditer(text):
            if not terms.isdisjoint(self._terms[piece[0]]):
                for token, start, end in find_tokens(piece[0]):
                    if not terms.isdisjoint(self._terms[token]):
                        yield piece.start() + start, piece.start() + end

    def analyze(self, piece: str) -> tuple[str, ...]:
        """Returns the terms of a piece without caching them, for a caller with a cache of its own."""
        tokens = tokens_of(piece)
        if tokens != [piece]:  # in Chinese a piece is a sentence, and only its tokens recur
            return tuple(chain.from_iterable(map(self._terms.__getitem__, tokens)))
        terms = self._stem(piece)
        for part in parts_in(piece):
            terms += self._stems[part]
        return terms

    def _stem(self, token: str) -> tuple[str, ...]:
        word = lower(token)
        bare = unaccent(word)
        if "_" in word:
            return (self._prefix + bare,)
        with self._stemming:
            stems = {self._stemmer.stemWord(bare) or bare}
            if bare != word:
                stems.add(unaccent(self._stemmer.stemWord(word)))
        return tuple(self._prefix + stem for stem in sorted(stems) if stem)


@cache
def analyzer_for(language: str) -> Analyzer:
    return Analyzer(language)


def words_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(_words.__getitem__, PIECE.findall(text))))


def words_of_piece(piece: str) -> tuple[str, ...]:
    tokens = tokens_of(piece)
    return tuple(words_in(piece) if tokens == [piece] else chain.from_iterable(map(_words.__getitem__, tokens)))


_words: Memo[tuple[str, ...]] = Memo(words_of_piece)
