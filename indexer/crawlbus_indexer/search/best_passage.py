"""Finds the stretch of a page that holds most of a question, so that words scattered over a long page count less."""

from bisect import bisect_right
from collections.abc import Iterator

from crawlbus_indexer.analysis.tokenizer import PIECE
from crawlbus_indexer.search.features import Candidate, find_all

_PASSAGE_LENGTH = 700  # characters, or about 120 words
_MAX_KEYWORDS = 8
_MAX_FINDS = 150  # of one keyword
_MAX_WORD = 60  # characters
_SATURATION = 1.0
_LABEL_COUNT = 2  # a word in the title or the heading counts as so many in the passage


def score_passages(page: Candidate) -> tuple[float, float]:
    """Scores the best passage as BM25 would, and the page's opening by its share of the query. Both are from 0 to 1.

    A passage starts at each keyword, and crosses no heading. The opening tends to say what a page is about.
    """
    headings = [section for section in page.content.sections if section.level]
    starts = [section.start for section in headings]
    weights = [word.weight for word in page.keywords[:_MAX_KEYWORDS]]
    finds = sorted(_find_keywords(page))
    in_title = page.matcher.compare(page.content.title).matched

    def score(counts: list[int], in_labels: int) -> float:
        totals = (count + _LABEL_COUNT * (in_labels >> number & 1) for number, count in enumerate(counts))
        return sum([weight * total / (total + _SATURATION) for weight, total in zip(weights, totals, strict=True)])

    counts, ahead = [0] * len(weights), 0
    best = score(counts, in_title)
    for start, number in finds:
        section = bisect_right(starts, start)
        end = min([start + _PASSAGE_LENGTH, *starts[section : section + 1]])
        while ahead < len(finds) and finds[ahead][0] < end:
            counts[finds[ahead][1]] += 1
            ahead += 1
        in_heading = page.matcher.compare(headings[section - 1].title).matched if section else 0
        best = max(best, score(counts, in_title | in_heading))
        counts[number] -= 1
    in_opening = {number for start, number in finds if start < _PASSAGE_LENGTH}
    return best, sum(weights[number] for number in sorted(in_opening))


def _find_keywords(page: Candidate) -> Iterator[tuple[int, int]]:
    """Yields the position and the number of each keyword in the text, but not of a longer word that starts like it."""
    for number, word in enumerate(page.keywords[:_MAX_KEYWORDS]):
        for position in find_all(page.lowered, word.needle, _MAX_FINDS):
            before = page.lowered[position - 1 : position]
            if before.isascii() and before.isalnum() and word.needle.isascii():
                continue
            piece = PIECE.match(page.content.text, position, position + _MAX_WORD)
            if piece and page.matcher.keywords_in(piece[0]) >> number & 1:
                yield position, number
