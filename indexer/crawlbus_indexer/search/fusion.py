"""Merges the lists of several retrievers by reciprocal rank, which needs no common scale of scores."""

from collections import defaultdict
from collections.abc import Sequence

FUSION_DEPTH = 50  # the same for every page of results, so paging is stable
_DAMPING = 60
_SCALE = 1000  # so that scores still differ when they are rounded


def fuse(by_words: Sequence[int], by_meaning: Sequence[int]) -> list[tuple[float, int]]:
    """Returns scores and keys, best first. Matches of words beyond FUSION_DEPTH follow in their own order."""
    scores: dict[int, float] = defaultdict(float)
    for keys in (by_words, by_meaning):
        for rank, key in enumerate(keys[:FUSION_DEPTH], 1):
            scores[key] += _SCALE / (_DAMPING + rank)
    for rank, key in enumerate(by_words[FUSION_DEPTH:], FUSION_DEPTH + 1):
        scores.setdefault(key, _SCALE / (_DAMPING + rank))
    return sorted(((score, key) for key, score in scores.items()), key=lambda entry: -entry[0])
