"""Splits titles and snippets into pieces, to highlight the words that matched."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crawlbus.output import one_line
from crawlbus_indexer.search.results import Hit


class Piece(NamedTuple):
    text: str
    is_marked: bool


def snippet_pieces(hit: Hit) -> list[Piece]:
    return split_at_marks(one_line(hit.snippet), hit.highlights)


def title_pieces(hit: Hit) -> list[Piece]:
    """Marks the words that matched, which are found again because the title may have been shortened."""
    title = one_line(hit.short_title or hit.title or hit.url)
    words = {*hit.title_words, *(hit.snippet[start:end] for start, end in hit.highlights)}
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
