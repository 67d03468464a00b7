"""What one query looks for in the pages that it has matched."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import attrgetter, or_
from os.path import commonprefix
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import analyzer_for, stemming_language
from crawlbus_indexer.analysis.tokenizer import PIECE, Memo, fold, is_unspaced
from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.query.planner import Concept
from crawlbus_shared.items import Section

_MAX_LABEL = 300  # characters


class Sought(NamedTuple):
    needle: str  # what every inflection of the word starts with
    weight: float
    concept: Concept


class Likeness(NamedTuple):
    """Of a short text, such as a title, to the query."""

    held: int = 0  # a bit for each of the sought words that it has
    fit: float = 0  # 1 when it says all of the query and nothing else
    spelling: float = 0  # the share of the query that it spells as typed


_UNLIKE = Likeness()


class Wording:
    """The query as it applies to pages of one language."""

    def __init__(self, importance: Mapping[Concept, float], language: str) -> None:
        self.analyzer = analyzer_for(language)
        total = sum(importance.values())
        sought = [Sought(_needle(concept, language), weight / total, concept) for concept, weight in importance.items()]
        self.sought = sorted(sought, key=lambda word: -word.weight)  # the weights add up to 1
        self._needles = [word.needle for word in self.sought]
        self._bits: dict[str, int] = {}
        for number, word in enumerate(self.sought):
            for term in word.concept.terms:
                self._bits[term] = self._bits.get(term, 0) | 1 << number
        self._held_by_piece = Memo(self._held_by)
        self._shares: dict[int, float] = {}
        self.compare = Memo(self._compare).__getitem__

    def share(self, held: int) -> float:
        """How much of the query these words are."""
        if held not in self._shares:
            self._shares[held] = sum(word.weight for number, word in enumerate(self.sought) if held >> number & 1)
        return self._shares[held]

    def _held_by(self, piece: str) -> int:
        held = 0
        for term in self.analyzer.terms_of_piece(piece):
            held |= self._bits.get(term, 0)
        return held

    def _compare(self, label: str) -> Likeness:
        if label.isascii() and not any(map(label.lower().__contains__, self._needles)):
            return _UNLIKE
        pieces = PIECE.findall(label, 0, _MAX_LABEL)
        each = list(map(self._held_by_piece.__getitem__, pieces))
        if not (held := reduce(or_, each, 0)):
            return _UNLIKE
        # Numbers start many titles, and do not make them say more.
        others = sum([not bits and not piece[0].isdigit() for piece, bits in zip(pieces, each, strict=True)])
        relevant = len(each) - each.count(0)
        spellings = {*pieces, *map(str.lower, pieces)}
        spelling = sum([word.weight for word in self.sought if word.concept.typed in spellings])
        return Likeness(held, self.share(held) * relevant / (relevant + others), spelling)


class Wanted:
    """Given the importance of each of the query's concepts."""

    def __init__(self, importance: Mapping[Concept, float]) -> None:
        whole = {concept: weight for concept, weight in importance.items() if not concept.is_part} or importance
        self.wording_in = Memo(lambda language: Wording(whole, language)).__getitem__
        self.terms = {term for concept in whole for term in concept.terms}
        self.terms_of_parts = {term for concept in importance for term in concept.terms}
        words = [concept.word for concept in whole]
        self.phrase = ("" if all(map(is_unspaced, words)) else " ").join(words)


def _needle(concept: Concept, language: str) -> str:
    if concept.is_prefix:
        return concept.word
    stems = [term.partition(":")[2] for term in concept.terms if term.startswith(language)]
    needle = commonprefix([concept.word, *stems]) or concept.word  # noqa: RUF071 (words, not paths)
    return needle[:-1] if len(needle) > 4 and needle.endswith(("e", "i", "y")) else needle


MAX_WORDS = 3  # the weightiest, which are searched for
_MAX_TITLES = 100  # that hold one word
_MAX_SECTIONS = 4
_ACCENTED = re.compile("[\u00c0-\u024f\u0386-\u03ce\u0451\u1e00-\u1fff]")


class Reading:
    """One page, as seen by one query."""

    def __init__(self, url: str, content: Content, wanted: Wanted) -> None:
        self.url, self.content = url, content
        self.wording = wanted.wording_in(stemming_language(content.language))
        self.sought = self.wording.sought
        self._is_plain = content.language.startswith("en") and all(word.needle.isascii() for word in self.sought)
        self.lowered = self.lower(content.text)

    def lower(self, text: str) -> str:
        """The text in lower case and without accents, with every character in its place."""
        if self._is_plain or text.isascii():
            return text.encode("ascii", "replace").lower().decode()  # several times quicker
        text = text.replace("İ", "i").lower()
        for letter in set(_ACCENTED.findall(text)):
            if len(bare := fold(letter)) == 1:
                text = text.replace(letter, bare)
        return text

    @cached_property
    def likely_sections(self) -> list[Section]:
        """The few whose heading or anchor seems to hold most of the query, short headings first."""
        sections, needles = self.content.sections, [word.needle for word in self.sought[:MAX_WORDS]]
        # A reference page has thousands of sections, so they are searched as one string.
        titles = self.lower("\0".join(map(attrgetter("title"), sections)))
        best: dict[int, None] = {}
        for lead in needles:
            found = _titles_with(titles, lead, len(sections))
            for other in needles:
                if other is not lead and len(found) > 1:
                    found = {
                        number: title
                        for number, title in found.items()
                        if other in title or other in sections[number].anchor.lower()
                    } or found
            lengths = [(len(title.partition("(")[0] or title), number) for number, title in found.items()]
            best.update((number, None) for _, number in sorted(lengths)[: _MAX_SECTIONS // len(needles)])
        return [sections[number] for number in best]


def find_all(text: str, needle: str, most: int) -> Iterator[int]:
    place = -1
    for _ in range(most):
        if (place := text.find(needle, place + 1)) < 0:
            return
        yield place


def _titles_with(titles: str, needle: str, count: int) -> dict[int, str]:
    """The first titles that hold the needle, by number."""
    found: dict[int, str] = {}
    number = end = 0
    while len(found) < _MAX_TITLES and (place := titles.find(needle, end)) >= 0:
        number += titles.count("\0", end, place)
        if number >= count:  # a title held the separator
            break
        if (end := titles.find("\0", place + 1)) < 0:
            end = len(titles) + 1
        found[number] = titles[titles.rfind("\0", 0, place) + 1 : end]
    return found


_MAX_FINDS = 30
_PAGES_PER_TEXT = 5  # a menu that repeats one link on every page is no recommendation


class Evidence(NamedTuple):
    """Each is from 0 to 1, but for popularity, which grows slowly beyond."""

    title: float
    heading: float  # one heading, with its anchor and the title, holds the query
    heading_spelling: float
    anchor: float
    definition: float
    capitals: float
    link_text: float
    popularity: float


def gather(page: Reading, link_texts: list[tuple[str, int]]) -> Evidence:
    compare = page.wording.compare
    title = compare(page.content.title)
    headings = [(compare(heading_text(section)), compare(section.anchor)) for section in page.likely_sections]
    held = [title.held, *(title.held | heading.held | anchor.held for heading, anchor in headings if heading.held)]
    links = [compare(text) for text, _ in link_texts]
    return Evidence(
        title=title.spelling,
        heading=max(map(page.wording.share, held)) ** 3,
        heading_spelling=max([title.spelling, *(heading.spelling for heading, _ in headings)]),
        anchor=max((anchor.fit for _, anchor in headings), default=0),
        definition=_definition(page),
        capitals=_capitals(page),
        link_text=(max(link.fit for link in links) + max(link.spelling for link in links)) / 2 if links else 0,
        popularity=math.log1p(sum([min(pages, _PAGES_PER_TEXT) for _, pages in link_texts])),
    )


def _definition(page: Reading) -> float:
    """Tables and lists of terms start a line with a word, and at best follow it only with its parameters."""
    score = 0.0
    for _, weight, concept in page.sought[:MAX_WORDS]:
        merit = 0.0
        for place in find_all(page.lowered, f"\n{concept.word}", _MAX_FINDS):
            merit, end = 1 / 3, place + 1 + len(concept.word)
            is_as_typed = concept.typed == concept.typed.lower() or page.content.text[place + 1 : end] == concept.typed
            if is_as_typed and page.lowered.startswith(("\n", "(", " ("), end):
                merit = 1
                break
        score += weight * merit
    return score


def _capitals(page: Reading) -> float:
    """People type anything in lower case, but a capital is meant."""
    typed = [(word.concept.typed, word.weight) for word in page.sought[:MAX_WORDS]]
    title, text = page.content.title, page.content.text
    return sum(weight for word, weight in typed if word != word.lower() and (word in title or word in text))
