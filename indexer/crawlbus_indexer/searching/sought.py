"""What one query looks for in the pages that it has matched."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from os.path import commonprefix
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import analyzer_for
from crawlbus_indexer.analysis.words import PIECE, Memo, is_unspaced
from crawlbus_indexer.query.planner import Concept

_MAX_LABEL = 300  # characters


class Sought(NamedTuple):
    needle: str  # what every inflection of the word starts with
    weight: float
    concept: Concept


class Likeness(NamedTuple):
    """Of a short text, such as a title, to the query."""

    held: int = 0  # a bit for each of the sought words that it has
    fit: float = 0  # 1 when it says all of the query and nothing else
    spelling: float = 0  # the share of the query that it spells as typed


_UNLIKE = Likeness()


class Wording:
    """The query as it applies to pages of one language."""

    def __init__(self, importance: Mapping[Concept, float], language: str) -> None:
        self.analyzer = analyzer_for(language)
        total = sum(importance.values())
        sought = [Sought(_needle(concept, language), weight / total, concept) for concept, weight in importance.items()]
        self.sought = sorted(sought, key=lambda word: -word.weight)  # the weights add up to 1
        self._needles = [word.needle for word in self.sought]
        self._bits: dict[str, int] = {}
        for number, word in enumerate(self.sought):
            for term in word.concept.terms:
                self._bits[term] = self._bits.get(term, 0) | 1 << number
        self._held_by_piece = Memo(self._held_by)
        self._shares: dict[int, float] = {}
        self.compare = Memo(self._compare).__getitem__

    def share(self, held: int) -> float:
        """How much of the query these words are."""
        if held not in self._shares:
            self._shares[held] = sum(word.weight for number, word in enumerate(self.sought) if held >> number & 1)
        return self._shares[held]

    def _held_by(self, piece: str) -> int:
        held = 0
        for term in self.analyzer.terms_of_piece(piece):
            held |= self._bits.get(term, 0)
        return held

    def _compare(self, label: str) -> Likeness:
        if label.isascii() and not any(map(label.lower().__contains__, self._needles)):
            return _UNLIKE
        pieces = PIECE.findall(label, 0, _MAX_LABEL)
        each = list(map(self._held_by_piece.__getitem__, pieces))
        if not (held := reduce(or_, each, 0)):
            return _UNLIKE
        # Numbers start many titles, and do not make them say more.
        others = sum([not bits and not piece[0].isdigit() for piece, bits in zip(pieces, each, strict=True)])
        relevant = len(each) - each.count(0)
        spellings = {*pieces, *map(str.lower, pieces)}
        spelling = sum([word.weight for word in self.sought if word.concept.typed in spellings])
        return Likeness(held, self.share(held) * relevant / (relevant + others), spelling)


class Wanted:
    """Given the importance of each of the query's concepts."""

    def __init__(self, importance: Mapping[Concept, float]) -> None:
        whole = {concept: weight for concept, weight in importance.items() if not concept.is_part} or importance
        self.wording_in = Memo(lambda language: Wording(whole, language)).__getitem__
        self.terms = {term for concept in whole for term in concept.terms}
        self.terms_of_parts = {term for concept in importance for term in concept.terms}
        words = [concept.word for concept in whole]
        self.phrase = ("" if all(map(is_unspaced, words)) else " ").join(words)


def _needle(concept: Concept, language: str) -> str:
    if concept.is_prefix:
        return concept.word
    stems = [term.partition(":")[2] for term in concept.terms if term.startswith(language)]
    needle = commonprefix([concept.word, *stems]) or concept.word  # noqa: RUF071 (words, not paths)
    return needle[:-1] if len(needle) > 4 and needle.endswith(("e", "i", "y")) else needle
