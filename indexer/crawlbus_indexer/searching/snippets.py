"""Finds the passage of a page that best answers a query."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import commonprefix
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import analyzer_for, stemming_language
from crawlbus_indexer.catalog.content import Content
from crawlbus_indexer.query.planner import Concept
from crawlbus_shared.items import Section

_LENGTH = 220
_LEAD = 70  # the most characters before the match
_MAX_FINDS = 40  # of one word
_MAX_WEIGHED = 4
_MAX_FOREIGN_PIECES = 100_000
_ELLIPSIS = "…"
# Controls could drive a terminal, and direction overrides could disguise what follows them.
_BLANK = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_FOREIGN_PIECE = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\x00-\x7f][A-Za-z\x80-\U0010ffff]{0,80}")


class Passage(NamedTuple):
    snippet: str
    highlights: list[tuple[int, int]]
    section: Section | None


def plain(text: str) -> str:
    """One line, with no control character."""
    return _BLANK.sub(" ", text).strip()


class Snippets:
    """For one query. Pages can be long, so a byte search proposes places, and only the best are analysed."""

    def __init__(self, concepts: Sequence[Concept], importance: Sequence[float]) -> None:
        self._sought = sorted(
            ((weight, concept) for weight, concept in zip(importance, concepts, strict=True) if weight),
            key=lambda pair: -pair[0],
        )
        self._terms = {term for _, concept in self._sought for term in concept.terms}
        self._phrase = " ".join(concept.word for concept in concepts if concept.share == 1)

    def passage(self, content: Content) -> Passage:
        language = stemming_language(content.language)
        for text in (content.text, content.description, *content.fields.values()):
            sections = content.sections if text is content.text else []
            for place in islice(self._places(text, language, sections), _MAX_FINDS):
                snippet = _cut(text, place)
                if highlights := self._highlights(snippet, language):
                    return Passage(snippet, highlights, _section_at(sections, place))
        return Passage(_cut(content.description or content.text, 0), [], None)

    def _places(self, text: str, language: str, sections: list[Section]) -> Iterator[int]:
        """Where the words may be, best first."""
        lowered = text.encode("ascii", "replace").lower().decode()  # keeps every offset
        needles = [(weight, _needle(concept, language)) for weight, concept in self._sought]
        places = {place for _, needle in needles[:_MAX_WEIGHED] for place in _find(lowered, text, needle)}
        if len(needles) > 1:
            places.update(_find(lowered, text, self._phrase.replace(" ", "" if not self._phrase.isascii() else " ")))
        headings = self._headings(lowered, sections, needles)

        def merit(place: int) -> tuple[float, int]:
            window = lowered[place : place + _LENGTH - _LEAD] + text[place : place + _LENGTH - _LEAD]
            coverage = sum(weight for weight, needle in needles if needle in window)
            is_whole_word = not lowered[place - 1 : place].isalnum()
            return -(
                coverage + 0.3 * window.startswith(self._phrase) + 0.5 * is_whole_word + headings.get(place, 0)
            ), place

        yield from sorted(places | headings.keys(), key=merit)
        if not text.isascii():
            yield from self._foreign_places(text, language)

    def _headings(self, lowered: str, sections: list[Section], needles: list[tuple[float, str]]) -> dict[int, float]:
        """The starts of the sections whose headings hold much of the query, with a bonus that favours short ones."""
        bonuses = {}
        for section in sections if needles else ():
            title = section.title.lower()
            if needles[0][1] in title:
                title = title.partition("(")[0] if not section.level else title
                found = [(weight, needle) for weight, needle in needles if needle in title]
                filled = sum(len(needle) for _, needle in found) / (len(title) + 1)
                bonuses[section.start] = sum(weight for weight, _ in found) * (0.5 + min(filled, 1))
        return bonuses

    def _foreign_places(self, text: str, language: str) -> Iterator[int]:
        """Words that only folding reveals, such as `Crème` for `creme`."""
        analyzer = analyzer_for(language)
        for piece in islice(_FOREIGN_PIECE.finditer(text), _MAX_FOREIGN_PIECES):
            if not self._terms.isdisjoint(analyzer.terms(piece[0])):
                yield piece.start()

    def _highlights(self, snippet: str, language: str) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        for start, end in analyzer_for(language).locate(snippet, self._terms):
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        return spans


def _needle(concept: Concept, language: str) -> str:
    """What every inflection of the word starts with."""
    if concept.is_prefix:
        return concept.word
    stems = [term.partition(":")[2] for term in concept.terms if term.startswith(language)]
    needle = commonprefix([concept.word, *stems]) or concept.word
    return needle[:-1] if len(needle) > 3 and needle.endswith(("e", "i", "y")) else needle


def _find(lowered: str, text: str, needle: str) -> Iterator[int]:
    haystack, place = lowered if needle.isascii() else text, -1
    for _ in range(_MAX_FINDS):
        if (place := haystack.find(needle, place + 1)) < 0:
            return
        yield place


def _cut(text: str, place: int) -> str:
    """From the start of the line or sentence, when that is near, and between words where there are spaces."""
    earliest = max(place - _LEAD, 0)
    line, sentence = text.rfind("\n", earliest, place), text.rfind(". ", earliest, place)
    start = max(line + 1, sentence + 2 if sentence >= 0 else 0)
    opening = ""
    if not start and earliest:
        start, opening = text.find(" ", earliest, place) + 1 or earliest, _ELLIPSIS
    end = start + _LENGTH
    if end >= len(text):
        return opening + plain(text[start:])
    space = text.rfind(" ", end - 30, end)
    return opening + plain(text[start : end if space < 0 else space]) + _ELLIPSIS


def _section_at(sections: list[Section], place: int) -> Section | None:
    """The nearest section before the place that a link can point at."""
    count = bisect_right(sections, place, key=lambda section: section.start)
    return next((section for section in reversed(sections[:count]) if section.anchor), None)
