"""Splits titles and snippets into pieces, to highlight the words that matched."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crawlbus.output import one_line
from crawlbus_indexer.search.results import Hit

_OPERATORS = re.compile(r"\b(?:OR|AND|NOT|title:|(?:site|lang|type):\S+)(?!\B)|(?<!\S)-\S+")


class Piece(NamedTuple):
    text: str
    is_marked: bool


def snippet_pieces(hit: Hit) -> list[Piece]:
    return split_at_marks(one_line(hit.snippet), hit.highlights)


def title_pieces(hit: Hit, query: str, is_typing: bool = False) -> list[Piece]:
    """Marks the words of the query, and those marked in the snippet, since a hit has no offsets for its title."""
    title = one_line(hit.short_title or hit.title or hit.url)
    words = {hit.snippet[start:end] for start, end in hit.highlights}
    words.update(typed := re.findall(r"\w+", _OPERATORS.sub(" ", query)))
    if is_typing and typed:
        words.update(re.findall(rf"(?<!\w){re.escape(typed[-1])}\w*", title, re.IGNORECASE))
    if not words:
        return [Piece(title, False)]
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    matches = re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", title, re.IGNORECASE)
    return split_at_marks(title, [match.span() for match in matches])


def split_at_marks(text: str, marks: Iterable[tuple[int, int]]) -> list[Piece]:
    pieces, done = [], 0
    for start, end in sorted(marks):
        if end > (start := max(start, done)):
            pieces += [Piece(text[done:start], False), Piece(text[start:end], True)]
            done = end
    return [piece for piece in (*pieces, Piece(text[done:], False)) if piece.text]
