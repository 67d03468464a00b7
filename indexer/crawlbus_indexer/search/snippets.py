"""Finds the passage of a page that best answers a query."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.search.features import MAX_WORDS, Reading, Wanted, find_all
from crawlbus_shared.items import Section

_LENGTH = 220
_LEAD = 70  # the most characters before the match
_MAX_FINDS = 12  # of one word
_MAX_TRIES = 60
_MAX_FOREIGN_PIECES = 2000
_MAX_SCANNED, _SCAN_STEP = 10_000, 2500  # characters analysed when all else fails
_ELLIPSIS = "…"
# Controls could drive a terminal, and direction overrides could disguise what follows them.
_BLANK = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_FOREIGN_PIECE = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\x00-\x7f][A-Za-z\x80-\U0010ffff]{0,20}")


class Passage(NamedTuple):
    snippet: str
    highlights: list[tuple[int, int]]
    section: Section | None


def plain(text: str) -> str:
    """One line, with no control character."""
    return _BLANK.sub(" ", text).strip()


class Snippets:
    """For one query."""

    def __init__(self, wanted: Wanted) -> None:
        self._terms, self._phrase = wanted.terms, wanted.phrase
        has_parts = wanted.terms_of_parts != wanted.terms
        self._term_sets = [wanted.terms, wanted.terms_of_parts] if has_parts else [wanted.terms]

    def passage(self, page: Reading) -> Passage:
        content, analyzer = page.content, page.wording.analyzer
        for terms in self._term_sets if page.sought else ():
            for text in (content.text, content.description, *content.fields.values()):
                for place in islice(self._places(page, text, terms), _MAX_TRIES):
                    snippet = _cut(text, place)
                    if highlights := _joined(analyzer.locate(snippet, terms)):
                        section = _section_at(content.sections, place) if text is content.text else None
                        return Passage(snippet, highlights, section)
        return Passage(_cut(content.description or content.text, 0), [], None)

    def _places(self, page: Reading, text: str, terms: set[str]) -> Iterator[int]:
        """Where the words may be, best first."""
        is_main, analyzer = text is page.content.text, page.wording.analyzer
        low = page.lowered if is_main else page.lower(text)
        needles = [word.needle for word in page.sought[:MAX_WORDS]]
        if terms is not self._terms:
            needles = [needle.strip("_").partition("_")[0] for needle in needles]
        bonuses = {place: 0.0 for needle in needles for place in find_all(low, needle, _MAX_FINDS)}
        bonuses |= dict.fromkeys(find_all(low, self._phrase, _MAX_FINDS), 0.3)
        bonuses |= _heading_bonuses(page) if is_main else {}

        def merit(place: int) -> tuple[float, int]:
            window = low[place : place + _LENGTH - _LEAD]
            coverage = sum([weight for needle, weight, _ in page.sought if needle in window])
            return -(coverage + bonuses[place] - 0.5 * low[place - 1 : place].isalnum()), place

        yield from sorted(bonuses, key=merit)[: _MAX_TRIES // 2]
        # A short word may have been found only within longer ones so far.
        for word in [re.escape(word.concept.word) for word in page.sought[:MAX_WORDS] if word.needle in low]:
            whole = re.finditer(rf"{word}(?![a-z0-9])(?<![a-z0-9]{word})", low)
            yield from (found.start() for found in islice(whole, _MAX_FINDS // MAX_WORDS))
        # Only full analysis reveals `ﬁne` to `fine`, or `dying` to `die`.
        for piece in () if text.isascii() else islice(_FOREIGN_PIECE.finditer(text), _MAX_FOREIGN_PIECES):
            if not terms.isdisjoint(analyzer.terms(piece[0])):
                yield piece.start()
        for place in range(0, min(len(text), _MAX_SCANNED), _SCAN_STEP):
            yield from (place + start for start, _ in analyzer.locate(text[place : place + _SCAN_STEP], terms))


def _heading_bonuses(page: Reading) -> dict[int, float]:
    """A section whose heading is about the query beats a mention in passing."""
    wording, bonuses = page.wording, {}
    for section in page.likely_sections:
        if (heading := wording.compare(heading_text(section))).held:
            context = heading.held | wording.compare(section.anchor).held | wording.compare(page.content.title).held
            bonuses[section.start] = wording.share(heading.held) * wording.share(context) + heading.fit
    return bonuses


def _joined(spans: Iterator[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined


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
