"""Turns the text of one language into terms."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, filterfalse
from threading import Lock

import Stemmer

from crawlbus_indexer.analysis.punctuation import SYMBOL_MARK, find_compounds, find_symbols, symbol_terms
from crawlbus_indexer.analysis.tokenizer import (
    PIECE,
    Memo,
    find_tokens,
    lower,
    parts_in,
    slices_of,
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


def stemming_languages(declared: str, detected: str) -> tuple[str, ...]:
    """Chooses a page's stemmers. Detection can be wrong, so a detected language is used beside English."""
    return tuple(dict.fromkeys([stemming_language(declared or detected), stemming_language(declared)]))


class Analyzer:
    """Turns tokens into the terms of one language, or of each of several.

    A term is a stem with its language, as in `en:connect`, so that one language's rules never match another's.
    """

    def __init__(self, *languages: str) -> None:
        self.languages = languages
        self._stemmers = {f"{language}:": Stemmer.Stemmer(language, 0) for language in languages}
        self._stemming = Lock()  # a stemmer has state
        self._stems = Memo(self._stem)
        self._terms: Memo[tuple[str, ...]] = Memo(self.analyze)
        self._punctuated = Memo(lambda chunk: (*symbol_terms(chunk), *self.compound_terms(chunk)))
        self.terms_of_piece = self._terms.__getitem__

    def stems(self, token: str) -> tuple[str, ...]:
        """Returns the terms of a whole token: one, or two when leaving out its accents changes the stem."""
        return self._stems[token]

    def terms(self, text: str) -> Iterator[str]:
        """Yields the terms of every token, and of its parts."""
        return chain.from_iterable(map(self._terms.__getitem__, PIECE.findall(text)))

    def punctuated_terms(self, text: str) -> Iterator[str]:
        """Yields the terms of the operators and compounds, which `terms` leaves out."""
        chunks = filterfalse(str.isalnum, chain.from_iterable(map(str.split, slices_of(text))))
        return chain.from_iterable(map(self._punctuated.__getitem__, chunks))

    def compound_terms(self, text: str) -> tuple[str, ...]:
        return tuple([term for word, _, _ in find_compounds(text) for term in self._stem(word)])

    def locate(self, text: str, terms: set[str]) -> list[tuple[int, int]]:
        """Returns the start and end of each token, operator and compound that has one of these terms, in order."""
        spans = list(self._locate_tokens(text, terms))
        if not terms.isdisjoint(self.punctuated_terms(text)):
            spans += ((start, end) for term, start, end in self._find_punctuated(text) if term in terms)
        return sorted(spans)

    def _find_punctuated(self, text: str) -> Iterator[tuple[str, int, int]]:
        yield from ((SYMBOL_MARK + symbol, start, end) for symbol, start, end in find_symbols(text))
        yield from ((term, start, end) for word, start, end in find_compounds(text) for term in self._stem(word))

    def _locate_tokens(self, text: str, terms: set[str]) -> Iterator[tuple[int, int]]:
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
            return tuple(prefix + bare for prefix in self._stemmers)
        terms = []
        with self._stemming:
            for prefix, stemmer in self._stemmers.items():
                terms.append(prefix + (stem := stemmer.stemWord(bare) or bare))
                if bare != word and (other := unaccent(stemmer.stemWord(word))) not in ("", stem):
                    terms.append(prefix + other)
        return tuple(sorted(terms))


@cache
def analyzer_for(*languages: str) -> Analyzer:
    return Analyzer(*languages)


def words_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(_words.__getitem__, PIECE.findall(text))))


def words_of_piece(piece: str) -> tuple[str, ...]:
    tokens = tokens_of(piece)
    return tuple(words_in(piece) if tokens == [piece] else chain.from_iterable(map(_words.__getitem__, tokens)))


_words: Memo[tuple[str, ...]] = Memo(words_of_piece)
