"""Compares a query with the text of a page that it matched, for the second ranking pass and for snippets."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial, reduce
from itertools import takewhile
from operator import attrgetter, or_
from typing import NamedTuple

from crawlbus_indexer.analysis.analyzer import analyzer_for, stemming_languages
from crawlbus_indexer.analysis.tokenizer import PIECE, Memo, fold, is_unspaced
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.query.planner import Keyword
from crawlbus_shared.items import Section

_MAX_LABEL = 300  # characters
_MAX_FINDS = 30
_MAX_PAGES_PER_TEXT = 5  # a menu that repeats one link on every page is no recommendation
MAX_KEYWORDS = 3  # the most important keywords, which are looked for in the text
_MAX_TITLES = 100  # that contain one keyword
_MAX_SECTIONS = 4
_MAX_KEPT_PAGES = 24
_BARE_NAME = re.compile("[!-~]+")
_ACCENTED = re.compile("[\u00c0-\u024f\u0386-\u03ce\u0451\u1e00-\u1fff]")


class WeightedKeyword(NamedTuple):
    needle: str  # what every inflection of the word starts with
    weight: float
    keyword: Keyword


class Similarity(NamedTuple):
    """Measures how well a short text, such as a title, matches the query."""

    matched: int = 0  # a bit for each keyword that it has
    fit: float = 0  # 1 when it says all of the query and nothing else
    spelling: float = 0  # the share of the query that it spells as typed


_NO_SIMILARITY = Similarity()


class KeywordMatcher:
    """Finds the query's keywords in texts that have the same stemmers."""

    def __init__(self, importance: Mapping[Keyword, float], languages: tuple[str, ...]) -> None:
        self.analyzer = analyzer_for(*languages)
        total = sum(importance.values())
        keywords = [
            WeightedKeyword(_needle(keyword, languages), weight / total, keyword)
            for keyword, weight in importance.items()
        ]
        self.keywords = sorted(keywords, key=lambda word: -word.weight)  # the weights add up to 1
        self._needles = [word.needle for word in self.keywords]
        self._bits: dict[str, int] = {}
        for number, word in enumerate(self.keywords):
            for term in word.keyword.terms:
                self._bits[term] = self._bits.get(term, 0) | 1 << number
        self.keywords_in = Memo(self._bits_of).__getitem__  # of a piece, as a bit for each
        self.share = cache(self._share)
        self.compare = Memo(self._compare).__getitem__

    def _share(self, matched: int) -> float:
        """Returns the share of the query's weight that these keywords have."""
        return sum(word.weight for number, word in enumerate(self.keywords) if matched >> number & 1)

    def _bits_of(self, piece: str) -> int:
        matched = 0
        for term in self.analyzer.terms_of_piece(piece):
            matched |= self._bits.get(term, 0)
        return matched

    def _compare(self, label: str) -> Similarity:
        if label.isascii() and not any(map(label.lower().__contains__, self._needles)):
            return _NO_SIMILARITY
        pieces = PIECE.findall(label, 0, _MAX_LABEL)
        each = list(map(self.keywords_in, pieces))
        if not (matched := reduce(or_, each, 0)):
            return _NO_SIMILARITY
        # Numbers start many titles, and do not make them say more.
        others = sum([not bits and not piece[0].isdigit() for piece, bits in zip(pieces, each, strict=True)])
        relevant = len(each) - each.count(0)
        spellings = {*pieces, *map(str.lower, pieces)}
        spelling = sum([word.weight for word in self.keywords if word.keyword.typed in spellings])
        return Similarity(matched, self.share(matched) * relevant / (relevant + others), spelling)


class QueryKeywords:
    """Holds a query's terms, and a matcher for each language, given the importance of each keyword."""

    def __init__(self, importance: Mapping[Keyword, float]) -> None:
        importance = {keyword: weight for keyword, weight in importance.items() if not keyword.is_optional}
        whole = {keyword: weight for keyword, weight in importance.items() if not keyword.is_part} or importance
        self.matcher_for = cache(partial(KeywordMatcher, whole))
        self.terms = {term for keyword in whole for term in keyword.terms}
        self.terms_of_parts = {term for keyword in importance for term in keyword.terms}
        words = [keyword.word for keyword in whole]
        self.phrase = ("" if all(map(is_unspaced, words)) else " ").join(words)


def _needle(keyword: Keyword, languages: tuple[str, ...]) -> str:
    if keyword.is_prefix:
        return keyword.word
    stems = [term.partition(":")[2] for term in keyword.terms if term.partition(":")[0] in languages]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(keyword.word, *stems, strict=False))
    needle = "".join(letters[0] for letters in shared) or keyword.word
    return needle[:-1] if len(needle) > 4 and needle.endswith(("e", "i", "y")) else needle


class Candidate:
    """Holds one page, prepared for comparison with one query."""

    def __init__(self, url: str, content: Content, query_keywords: QueryKeywords) -> None:
        self.url, self.content = url, content
        self.matcher = query_keywords.matcher_for(stemming_languages(content.language, content.detected_language))
        self.keywords = self.matcher.keywords
        is_english = (content.language or content.detected_language).startswith("en")
        self._is_plain = is_english and all(word.needle.isascii() for word in self.keywords)
        self.lowered = self.lower(content.text)

    def lower(self, text: str) -> str:
        """Folds case and accents, and keeps every character in its position."""
        if self._is_plain or text.isascii():
            return text.encode("ascii", "replace").lower().decode()  # several times quicker
        text = text.replace("İ", "i").lower()
        for letter in set(_ACCENTED.findall(text)):
            if len(bare := fold(letter)) == 1:
                text = text.replace(letter, bare)
        return text

    @cached_property
    def likely_sections(self) -> list[Section]:
        """Finds the few sections whose heading or anchor seems to hold most of the query, short headings first."""
        sections, needles = self.content.sections, [word.needle for word in self.keywords[:MAX_KEYWORDS]]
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


class Candidates:
    """Reads pages for one query, and keeps the first few, which are both ranked and shown."""

    def __init__(self, catalog: Catalog, keywords: QueryKeywords) -> None:
        self._catalog, self.keywords = catalog, keywords
        self._kept: dict[int, Candidate] = {}

    def read(self, key: int) -> Candidate | None:
        """Returns a page, or None when it went during this search."""
        if key in self._kept:
            return self._kept[key]
        if (stored := self._catalog.page(key)) is None:
            return None
        page = Candidate(*stored, self.keywords)
        if len(self._kept) < _MAX_KEPT_PAGES:
            self._kept[key] = page
        return page


def find_all(text: str, needle: str, limit: int) -> Iterator[int]:
    position = -1
    for _ in range(limit):
        if (position := text.find(needle, position + 1)) < 0:
            return
        yield position


def _titles_with(titles: str, needle: str, count: int) -> dict[int, str]:
    """Returns the first titles that contain the needle, by section number."""
    found: dict[int, str] = {}
    number = end = 0
    while len(found) < _MAX_TITLES and (position := titles.find(needle, end)) >= 0:
        number += titles.count("\0", end, position)
        if number >= count:  # a title held the separator
            break
        if (end := titles.find("\0", position + 1)) < 0:
            end = len(titles) + 1
        found[number] = titles[titles.rfind("\0", 0, position) + 1 : end]
    return found


class Features(NamedTuple):
    """Holds the signals of the second pass. Each is from 0 to 1, except popularity, which grows slowly beyond."""

    title: float
    heading: float  # one heading, with its anchor and the title, holds the query
    heading_spelling: float
    anchor: float
    definition: float
    capitals: float
    link_text: float
    popularity: float


def extract_features(page: Candidate, link_texts: list[tuple[str, int]]) -> Features:
    """Computes a page's signals for the second ranking pass."""
    compare = page.matcher.compare
    title = compare(page.content.title)
    headings = [(compare(heading_text(section)), compare(section.anchor)) for section in page.likely_sections]
    matched = [
        title.matched,
        *(title.matched | heading.matched | anchor.matched for heading, anchor in headings if heading.matched),
    ]
    links = [compare(text) for text, _ in link_texts]
    return Features(
        title=title.spelling,
        heading=max(map(page.matcher.share, matched)) ** 3,
        heading_spelling=max([title.spelling, *(heading.spelling for heading, _ in headings)]),
        anchor=max((anchor.fit for _, anchor in headings), default=0),
        definition=_definition(page),
        capitals=_capitals(page),
        link_text=(max(link.fit for link in links) + max(link.spelling for link in links)) / 2 if links else 0,
        popularity=math.log1p(sum([min(pages, _MAX_PAGES_PER_TEXT) for _, pages in link_texts])),
    )


def _definition(page: Candidate) -> float:
    """Scores keywords that start a line, as in a list of terms; best when alone or followed by parameters."""
    score = 0.0
    for _, weight, keyword in page.keywords[:MAX_KEYWORDS]:
        quality = 0.0
        for position in find_all(page.lowered, f"\n{keyword.word}", _MAX_FINDS):
            end = position + 1 + len(keyword.word)
            if _is_in_list_of_names(page.lowered, position, end):
                continue
            quality = 1 / 3
            is_as_typed = (
                keyword.typed == keyword.typed.lower() or page.content.text[position + 1 : end] == keyword.typed
            )
            if is_as_typed and page.lowered.startswith(("\n", "(", " ("), end):
                quality = 1
                break
        score += weight * quality
    return score


def _is_in_list_of_names(text: str, line_break: int, end: int) -> bool:
    """Tells whether a name stands among lines that are bare names too, with no words to define it."""
    before = text[max(line_break - _MAX_LABEL, 0) : line_break].split("\n")[-2:]
    rest, *after = text[end : end + _MAX_LABEL].split("\n")[:3]
    return " " not in rest and sum([bool(_BARE_NAME.fullmatch(line)) for line in (*before, *after)]) >= 3


def _capitals(page: Candidate) -> float:
    """Scores keywords that were typed with capitals and occur so. Lower case says nothing, but a capital is meant."""
    typed = [(word.keyword.typed, word.weight) for word in page.keywords[:MAX_KEYWORDS]]
    title, text = page.content.title, page.content.text
    return sum(weight for word, weight in typed if word != word.lower() and (word in title or word in text))
