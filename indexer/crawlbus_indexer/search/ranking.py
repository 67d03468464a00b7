"""Orders the matches in two passes, which every engine shares.

The engine adds up impacts for all matches. The best few are then read, for features that no posting list holds. The
factors were fitted to the indexes of several manuals, and to questions about two: see docs/ranking.md.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from crawlbus_indexer.analysis.fields import ZONE_MARKS, field_mark
from crawlbus_indexer.engines.protocol import MAX_IMPACT, AllOf, Boost, Match, Phrase, Reader, Terms, Words
from crawlbus_indexer.query.planner import Keyword, Plan
from crawlbus_indexer.search.best_passage import score_passages
from crawlbus_indexer.search.features import Candidate, extract_features

# The second pass reads so many of the shortlist. Both are the same for every page of results, so paging is stable.
SHORTLIST_SIZE = 24
_RERANK_SIZE, _QUESTION_RERANK_SIZE = 12, 20
_POINTS = 1000  # engines add whole numbers, so that they all round alike
_MAX_PAIRS = 8
_MAX_PAIR_PAGES = 2000  # two commoner words say little by being neighbours, and are slow to check


class Factor(NamedTuple):
    """Says how much a signal counts in a look-up of terms, and in a question."""

    weight: str  # the setting that scales it
    terms: float
    questions: float


FACTORS = {
    "in_text": Factor("text", 3.3, 6.6),
    "in_title": Factor("title", 1.0, 1.2),
    "in_headings": Factor("headings", 0.8, 0.6),
    "in_description": Factor("description", 0.5, 0.5),
    "in_url": Factor("url", 1.1, 0.3),
    "exact_form": Factor("text", 1.8, 0.9),
    "neighbours": Factor("text", 1.4, 1.7),
    # The second pass: see Features.
    "title": Factor("title", 1.3, 0),
    "heading": Factor("headings", 1.3, 0),
    "heading_spelling": Factor("headings", 0.7, 0),
    "anchor": Factor("headings", 2.0, 0.9),
    "definition": Factor("text", 2.3, 0),
    "capitals": Factor("text", 1.6, 1.0),
    "link_text": Factor("links", 2.5, 6.4),
    "popularity": Factor("links", 0.9, 0.3),
    "passage": Factor("text", 0, 5.7),
    "opening": Factor("text", 0, 3.6),
}
WEIGHT_NAMES = (*ZONE_MARKS, "links")
_COVERAGE_FACTOR = 30.0  # among partial matches, having more of the words comes first


class Ranker:
    """Scores the matches of one query."""

    def __init__(
        self, reader: Reader, plan: Plan, weights: Mapping[str, float], fields: list[str], *, is_question: bool
    ) -> None:
        self.rerank_size = _QUESTION_RERANK_SIZE if is_question else _RERANK_SIZE
        self._reader = reader
        weights = {name.lower(): weight for name, weight in weights.items()}
        self._factors = {
            name: (factor.questions if is_question else factor.terms) * weights.get(factor.weight, 1)
            for name, factor in FACTORS.items()
        }
        self._zones = {mark: self._factors[f"in_{zone}"] for zone, mark in ZONE_MARKS.items()}
        self._zones |= {field_mark(name): weights.get(name.lower(), 1) for name in fields}
        pages = reader.count(AllOf(()))
        self._pages = {keyword: reader.count(replace(keyword, mark="").match) for keyword in plan.keywords}
        self.unknown = [keyword for keyword, count in self._pages.items() if not count]
        rarities = {k: k.share * math.log(1 + pages / count) for k, count in self._pages.items() if count}
        # A rare synonym must not outrank the word that was typed.
        ceiling = max((rarity for k, rarity in rarities.items() if k.start >= 0), default=math.inf)
        rarities = {k: rarity if k.start >= 0 else min(rarity, k.share * ceiling) for k, rarity in rarities.items()}
        self.importance = {keyword: rarity / sum(rarities.values()) for keyword, rarity in rarities.items()}

    def first_pass(
        self, match: Match, limit: int, site_factors: Iterable[tuple[Match, float]] = (), *, by_coverage: bool
    ) -> tuple[int, list[tuple[float, int]]]:
        """Returns the number of matches, and the scores and keys of the best."""
        factors = [*self._word_factors(by_coverage), *self._pair_factors(), *site_factors]
        boosts = [Boost(found, points) for found, factor in factors if (points := round(factor * _POINTS))]
        ranking = self._reader.rank(match, boosts, max(limit, SHORTLIST_SIZE))
        return ranking.total, [(score / _POINTS, key) for score, key in ranking.best]

    def coverage(self, match: Match, limit: int) -> dict[int, int]:
        """Returns how important the keywords are that each match has, for the matches that have most."""
        boosts = [Boost(AllOf((k.match,)), math.ceil(share * _POINTS)) for k, share in self.importance.items()]
        return {key: points for points, key in self._reader.rank(match, boosts, limit).best}

    def bonus(self, page: Candidate, link_texts: list[tuple[str, int]]) -> float:
        """Returns the score of the second pass. It is never negative, so reranked pages stay ahead of the rest."""
        features = extract_features(page, link_texts)
        score = sum([self._factors[name] * value for name, value in zip(features._fields, features, strict=True)])
        if self._factors["passage"] or self._factors["opening"]:
            best, opening = score_passages(page)
            score += self._factors["passage"] * best + self._factors["opening"] * opening
        return score

    def _word_factors(self, by_coverage: bool) -> Iterator[tuple[Match, float]]:
        for keyword, importance in self.importance.items():
            for mark, factor in self._zones.items():
                yield keyword.within(mark), importance * factor / MAX_IMPACT
            yield _exact_form(keyword), importance * self._factors["exact_form"]
            if by_coverage:
                yield AllOf((keyword.match,)), importance * _COVERAGE_FACTOR

    def _pair_factors(self) -> Iterator[tuple[Match, float]]:
        typed = sorted((k for k in self.importance if k.start >= 0), key=lambda keyword: keyword.start)
        telling = (pair for pair in pairwise(typed) if not all(keyword.is_optional for keyword in pair))
        pairs = list(islice(telling, _MAX_PAIRS))
        for first, second in pairs:
            words = (*first.word.split("_"), *second.word.split("_"))
            if min(self._pages[first], self._pages[second]) <= _MAX_PAIR_PAGES:
                yield Phrase("text", tuple(filter(None, words))), self._factors["neighbours"] / len(pairs)


def _exact_form(keyword: Keyword) -> Match:
    """Matches a keyword as typed. A name with underscores is never stemmed, and is not among the words."""
    return AllOf((Terms(keyword.terms),)) if "_" in keyword.word else Words("text", (keyword.word,))
