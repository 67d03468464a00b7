"""Looks for a query's words in the text of a page.

Pages can be long, so a plain string search proposes places, and only those are analysed.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import analyzer_for, stemming_language
from crawlbus_indexer.analysis.words import is_unspaced
from crawlbus_indexer.catalog.content import Content
from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.query.planner import Concept
from crawlbus_shared.items import Section

_MAX_FINDS = 30  # of one word
_MAX_SECTIONS = 6


class Sought(NamedTuple):
    needle: str  # what every inflection of the word starts with
    weight: float
    concept: Concept


class Wanted:
    """What one query looks for, given the importance of each of its concepts."""

    def __init__(self, importance: Mapping[Concept, float]) -> None:
        self._whole = {concept: weight for concept, weight in importance.items() if not concept.is_part} or importance
        self._by_language: dict[str, list[Sought]] = {}
        self.terms = {term for concept in self._whole for term in concept.terms}
        self.terms_of_parts = {term for concept in importance for term in concept.terms}
        words = [concept.word for concept in self._whole]
        self.phrase = ("" if all(map(is_unspaced, words)) else " ").join(words)

    def sought_in(self, language: str) -> list[Sought]:
        """The whole words, weightiest first, with weights that add up to 1."""
        if language not in self._by_language:
            total = sum(self._whole.values())
            sought = [Sought(_needle(c, language), weight / total, c) for c, weight in self._whole.items()]
            self._by_language[language] = sorted(sought, key=lambda word: -word.weight)
        return self._by_language[language]


def _needle(concept: Concept, language: str) -> str:
    if concept.is_prefix:
        return concept.word
    stems = [term.partition(":")[2] for term in concept.terms if term.startswith(language)]
    needle = commonprefix([concept.word, *stems]) or concept.word  # noqa: RUF071 (words, not paths)
    return needle[:-1] if len(needle) > 4 and needle.endswith(("e", "i", "y")) else needle


def lowered(text: str, sought: list[Sought]) -> str:
    """The text in lower case, with every character in its place."""
    if all(word.needle.isascii() for word in sought):
        return text.encode("ascii", "replace").lower().decode()  # several times quicker
    return text.replace("İ", "i").lower()


def find_all(text: str, needle: str) -> Iterator[int]:
    place = -1
    for _ in range(_MAX_FINDS):
        if (place := text.find(needle, place + 1)) < 0:
            return
        yield place


class Reading:
    """One page, as seen by one query."""

    def __init__(self, url: str, content: Content, wanted: Wanted) -> None:
        self.url, self.content = url, content
        language = stemming_language(content.language)
        self.analyzer = analyzer_for(language)
        self.sought, self.terms = wanted.sought_in(language), wanted.terms
        self.lowered = lowered(content.text, self.sought)

    def coverage(self, terms: set[str]) -> float:
        """The share of the query that these terms hold."""
        return sum([word.weight for word in self.sought if not terms.isdisjoint(word.concept.terms)])

    @cached_property
    def likely_sections(self) -> list[Section]:
        """The few whose heading or anchor seems to hold most of the query, short headings first."""
        sections = self.content.sections
        titles = [section.title.lower() for section in sections]
        merits: dict[int, float] = {}
        for needle, weight, _ in self.sought:
            for number in [number for number, title in enumerate(titles) if needle in title]:
                merits[number] = merits.get(number, 0) + weight
        for number in merits if len(self.sought) > 1 else ():
            anchor = sections[number].anchor.lower()
            merits[number] += sum(
                w for needle, w, _ in self.sought if needle in anchor and needle not in titles[number]
            )
        best = sorted(merits, key=lambda number: (-merits[number], len(heading_text(sections[number]))))
        return [sections[number] for number in best[:_MAX_SECTIONS]]
