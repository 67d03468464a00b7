"""What reading a page, and the links to it, says about how well it answers a query."""

import math
import re
from typing import NamedTuple

from crawlbus_indexer.analysis.words import PIECE
from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.searching.matching import Reading, find_all

_WINDOW = 90  # characters to each side
_MAX_WORDS = 4
_MAX_LABEL = 300  # characters
_PAGES_PER_TEXT = 5  # a menu that repeats one link on every page is no recommendation


class Evidence(NamedTuple):
    """Each is from 0 to 1, but for popularity, which grows slowly beyond."""

    heading: float  # one heading, with its anchor and the title, holds the query
    heading_spelling: float  # ... and spells it as it was typed
    title: float
    definition: float
    nearness: float
    capitals: float
    link_text: float
    popularity: float


def gather(page: Reading, link_texts: list[tuple[str, int]]) -> Evidence:
    return Evidence(
        *_best_heading(page),
        title=_fit(page, page.content.title[:_MAX_LABEL]),
        definition=_definition(page),
        nearness=_nearness(page),
        capitals=_capitals(page),
        link_text=max((_fit(page, text) for text, _ in link_texts), default=0),
        popularity=math.log1p(sum(min(pages, _PAGES_PER_TEXT) for _, pages in link_texts)),
    )


def _best_heading(page: Reading) -> tuple[float, float]:
    title = page.content.title[:_MAX_LABEL]
    title_terms = set(page.analyzer.terms(title))
    coverage = spelling = 0.0
    for text, anchor in [(title, ""), *((heading_text(s), s.anchor[:_MAX_LABEL]) for s in page.likely_sections)]:
        terms = set(page.analyzer.terms(text))
        if page.coverage(terms):
            coverage = max(coverage, page.coverage(terms.union(title_terms, page.analyzer.terms(anchor))))
            spellings = {*PIECE.findall(text), *PIECE.findall(text.lower())}
            spelling = max(spelling, sum([word.weight for word in page.sought if word.concept.typed in spellings]))
    return coverage**3, spelling


def _fit(page: Reading, text: str) -> float:
    """1 for a text that says all of the query and nothing else. Numbers, which start many titles, do not count."""
    coverage = page.coverage(set(page.analyzer.terms(text)))
    if not coverage:
        return 0
    pieces = [piece for piece in PIECE.findall(text) if not piece[0].isdigit()]
    relevant = [piece for piece in pieces if not page.terms.isdisjoint(page.analyzer.terms_of_piece(piece))]
    return coverage * len(relevant) / max(len(pieces), 1)


def _definition(page: Reading) -> float:
    """Tables and lists of terms put a word on a line of its own, or before its parameters."""
    return sum(
        word.weight
        for word in page.sought[:_MAX_WORDS]
        if re.search(rf"\n{re.escape(word.concept.word)}(?: ?\(|\n)", page.lowered)
    )


def _nearness(page: Reading) -> float:
    """The most of the query that stands within a line or two of its rarest word."""
    best = 0.0
    for place in find_all(page.lowered, page.sought[0].needle) if len(page.sought) > 1 else ():
        window = page.lowered[max(place - _WINDOW, 0) : place + _WINDOW]
        best = max(best, sum([weight for needle, weight, _ in page.sought if needle in window]))
        if best > 0.99:
            break
    return best**2


def _capitals(page: Reading) -> float:
    """People type anything in lower case, but a capital is meant."""
    typed = [(word.concept.typed, word.weight) for word in page.sought[:_MAX_WORDS]]
    title, text = page.content.title, page.content.text
    return sum(weight for word, weight in typed if word != word.lower() and (word in title or word in text))
