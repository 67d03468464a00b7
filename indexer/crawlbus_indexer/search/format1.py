"""Searches an index of format 1, which holds Arabic and Persian letters and digits as each page wrote them."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice, product

from crawlbus_indexer.analysis.tokenizer import ARABIC_FORMS
from crawlbus_indexer.engines.protocol import AllOf, AnyOf, Boost, Match, Phrase, Ranking, Reader, Terms, Words

_MAX_SPELLINGS = 32


class TypedForms:
    """Puts back the forms of letters and digits that a query had before it was folded."""

    def __init__(self, query: str) -> None:
        self._forms: dict[str, list[str]] = {}
        for typed in sorted(set(unicodedata.normalize("NFKD", query)) & ARABIC_FORMS.keys()):
            self._forms.setdefault(ARABIC_FORMS[typed], []).append(typed)

    def spellings(self, texts: Iterable[str]) -> tuple[str, ...]:
        found: dict[str, None] = {}
        for text in texts:
            choices = ([*self._forms.get(letter, ()), letter] for letter in text)
            found |= dict.fromkeys([text, *map("".join, islice(product(*choices), _MAX_SPELLINGS))])
        return tuple(found)

    def restore(self, match: Match) -> Match:
        match match:
            case Terms(terms) if self._forms:
                return Terms(self.spellings(terms))
            case Words(field, words) if self._forms:
                return Words(field, self.spellings(words))
            case Phrase(field, words) if self._forms:
                return AnyOf(tuple(Phrase(field, tuple(text.split())) for text in self.spellings([" ".join(words)])))
            case AnyOf(options):
                return AnyOf(tuple(map(self.restore, options)))
            case AllOf(required, excluded):
                return AllOf(tuple(map(self.restore, required)), tuple(map(self.restore, excluded)))
        return match


class Format1Reader:
    """Looks for a query's typed forms as well as the folded ones."""

    def __init__(self, reader: Reader, forms: TypedForms) -> None:
        self._reader, self._restore = reader, forms.restore
        self.refresh, self.verify, self.close = reader.refresh, reader.verify, reader.close

    def count(self, match: Match) -> int:
        return self._reader.count(self._restore(match))

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        restored = [Boost(self._restore(boost.match), boost.points) for boost in boosts]
        return self._reader.rank(self._restore(match), restored, limit)
