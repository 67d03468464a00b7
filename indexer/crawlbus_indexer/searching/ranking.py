"""Orders the matches, in two passes that every engine shares."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from crawlbus_indexer.analysis.labels import ZONE_MARKS, field_mark
from crawlbus_indexer.engines.protocol import AllOf, AnyOf, Boost, Match, Phrase, Reader, Terms, Words
from crawlbus_indexer.indexing.sidecar import Sidecar
from crawlbus_indexer.query.planner import Concept

POINTS = 1000
ZONES = {"text": 1.0, "title": 0.6, "headings": 0.6, "description": 0.1, "url": 0.2}


class Ranker:
    def __init__(
        self, reader: Reader, sidecar: Sidecar, concepts: Sequence[Concept], weights: Mapping[str, float]
    ) -> None:
        self._reader, self._sidecar, self._concepts, self._weights = reader, sidecar, concepts, weights
        pages = reader.count(AllOf(()))
        self.frequencies = [reader.count(Terms(concept.terms)) for concept in concepts]
        rarities = [
            c.share * math.log(1 + (pages + 1) / (f + 0.5)) if f else 0 for c, f in zip(concepts, self.frequencies)
        ]
        self.importance = [rarity / (sum(rarities) or 1) for rarity in rarities]

    def rank(self, match: Match, limit: int, is_partial: bool) -> tuple[int, list[tuple[float, int]]]:
        boosts = [
            Boost(c.within(ZONE_MARKS[z]), round(POINTS * i * w))
            for c, i in zip(self._concepts, self.importance)
            for z, w in ZONES.items()
        ]
        ranking = self._reader.rank(match, boosts, limit)
        return ranking.total, [(s / POINTS, k) for s, k in ranking.best]
