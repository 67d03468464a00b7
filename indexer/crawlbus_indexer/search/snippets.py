"""Finds the passage of a page that best answers a query."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from crawlbus_indexer.analysis.punctuation import compound_pattern
from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.search.features import MAX_KEYWORDS, Candidate, QueryKeywords, find_all
from crawlbus_shared.items import Section

_LENGTH = 220
_PASSAGE_LENGTH = 700  # of a typical passage, in characters
_LONG_LENGTH, _MIN_LONG_LENGTH = 1500, 40
_MAX_LEAD = 70  # the most characters before the match
_MAX_FINDS = 12  # of one word
_MAX_COMPOUNDS = 3
_MAX_TRIES = 70
_MAX_BEST = 30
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
    position: int = 0  # of the match in the page's text


def plain(text: str) -> str:
    """Puts a text on one line, without control characters."""
    return _BLANK.sub(" ", text).strip()


class Snippets:
    """Chooses the snippets for one query."""

    def __init__(self, query_keywords: QueryKeywords) -> None:
        self._terms, self._phrase = query_keywords.terms, query_keywords.phrase
        has_parts = query_keywords.terms_of_parts != query_keywords.terms
        self._term_sets = [query_keywords.terms, query_keywords.terms_of_parts] if has_parts else [query_keywords.terms]

    def passage(self, page: Candidate) -> Passage:
        content, analyzer = page.content, page.matcher.analyzer
        for terms in self._term_sets if page.keywords else ():
            for text in (content.text, content.description, *content.fields.values()):
                for position in islice(self._positions(page, text, terms), _MAX_TRIES):
                    if analyzer.locate(_cut(text, position), terms):
                        return _passage(page, text, position, terms)
        return Passage(_cut(content.description or content.text, 0), [], None)

    def passage_at(self, page: Candidate, start: int) -> Passage:
        """Returns a snippet from the passage that starts here: around its most important keyword, if it has one."""
        content = page.content
        end = next((s.start for s in content.sections if s.level and s.start > start), len(content.text))
        finds = (page.lowered.find(word.needle, start, min(end, start + _PASSAGE_LENGTH)) for word in page.keywords)
        return _passage(page, content.text, next((found for found in finds if found >= 0), start), self._terms)

    def other_sections(self, page: Candidate, best: Section | None) -> Iterator[tuple[Section, Passage]]:
        """Yields the other sections whose heading and snippet, with the page's title, have all the keywords."""
        content, compare, seen = page.content, page.matcher.compare, {page.content.title}
        seen.add(best.title if best else "")
        missing = (1 << len(page.keywords)) - 1 & ~compare(content.title).matched
        for position in self._best_positions(page, page.lowered, self._terms, is_main=True):
            if (section := _section_at(content, position)) and section.title not in seen:
                seen.add(section.title)
                passage = _passage(page, content.text, position, self._terms)
                matched = compare(passage.snippet).matched | compare(section.title).matched
                if matched and not missing & ~matched:
                    yield section, passage

    def keywords_in(self, page: Candidate, text: str) -> list[str]:
        """Returns the words of a text that match. A question's stop words never do."""
        return [text[start:end] for start, end in _joined(page.matcher.analyzer.locate(text, self._terms))]

    def _best_positions(self, page: Candidate, low: str, terms: set[str], *, is_main: bool) -> list[int]:
        """Returns the most promising positions in a lowered text, best first."""
        needles = [word.needle for word in page.keywords[:MAX_KEYWORDS]]
        if terms is not self._terms:
            needles = [needle.strip("_").partition("_")[0] for needle in needles]
        bonuses = {position: 0.0 for needle in needles for position in find_all(low, needle, _MAX_FINDS)}
        bonuses |= dict.fromkeys(find_all(low, self._phrase, _MAX_FINDS), 0.3)
        bonuses |= _heading_bonuses(page) if is_main else {}

        def quality(position: int) -> tuple[float, int]:
            window = low[position : position + _LENGTH - _MAX_LEAD]
            coverage = sum([weight for needle, weight, _ in page.keywords if needle in window])
            return -(coverage + bonuses[position] - 0.5 * low[position - 1 : position].isalnum()), position

        return sorted(bonuses, key=quality)[:_MAX_BEST]

    def _positions(self, page: Candidate, text: str, terms: set[str]) -> Iterator[int]:
        """Yields the positions where the keywords may be, best first."""
        is_main, analyzer = text is page.content.text, page.matcher.analyzer
        low = page.lowered if is_main else page.lower(text)
        yield from self._best_positions(page, low, terms, is_main=is_main)
        # A short word may have been found only within longer ones so far.
        for word in [re.escape(word.keyword.word) for word in page.keywords[:MAX_KEYWORDS] if word.needle in low]:
            whole = re.finditer(rf"{word}(?![a-z0-9])(?<![a-z0-9]{word})", low)
            yield from (found.start() for found in islice(whole, _MAX_FINDS // MAX_KEYWORDS))
        for keyword in page.keywords[:MAX_KEYWORDS]:  # `wifi` may be written `Wi-Fi`
            yield from (
                found.start() for found in islice(compound_pattern(keyword.needle).finditer(low), _MAX_COMPOUNDS)
            )
        # Only full analysis reveals `ﬁne` to `fine`, or `dying` to `die`.
        for piece in () if text.isascii() else islice(_FOREIGN_PIECE.finditer(text), _MAX_FOREIGN_PIECES):
            if not terms.isdisjoint(analyzer.terms(piece[0])):
                yield piece.start()
        for position in range(0, min(len(text), _MAX_SCANNED), _SCAN_STEP):
            yield from (position + start for start, _ in analyzer.locate(text[position : position + _SCAN_STEP], terms))


def _passage(page: Candidate, text: str, position: int, terms: set[str]) -> Passage:
    section = _section_at(page.content, position) if text is page.content.text else None
    snippet = _cut(text, max(position, heading_end(text, section)) if section else position)  # shown beside its heading
    return Passage(
        snippet, _joined(page.matcher.analyzer.locate(snippet, terms)), section, position * (text is page.content.text)
    )


def _heading_bonuses(page: Candidate) -> dict[int, float]:
    """Gives a bonus to each section whose heading is about the query, so that it beats a passing mention."""
    matcher, bonuses = page.matcher, {}
    for section in page.likely_sections:
        if (heading := matcher.compare(heading_text(section))).matched:
            context = (
                heading.matched | matcher.compare(section.anchor).matched | matcher.compare(page.content.title).matched
            )
            bonuses[section.start] = matcher.share(heading.matched) * matcher.share(context) + heading.fit
    return bonuses


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and joined[-1][1] >= start:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def _cut(text: str, position: int) -> str:
    """Cuts a snippet around a position: from the start of a nearby line or sentence, and between words."""
    earliest = max(position - _MAX_LEAD, 0)
    line, sentence = text.rfind("\n", earliest, position), text.rfind(". ", earliest, position)
    start = max(line + 1, sentence + 2 if sentence >= 0 else 0)
    opening = ""
    if not start and earliest:
        start, opening = text.find(" ", earliest, position) + 1 or earliest, _ELLIPSIS
    end = start + _LENGTH
    if end >= len(text):
        return opening + plain(text[start:])
    space = text.rfind(" ", end - 30, end)
    return opening + plain(text[start : end if space < 0 else space]) + _ELLIPSIS


def long_passage(content: Content, position: int) -> str:
    """Cuts the whole lines around a position. It stays under one heading, unless that has next to no text."""
    text, headings = content.text, [section.start for section in content.sections if section.level]
    first = max([0, *(start for start in headings if start <= position)])
    last = next((start for start in headings if start > max(position, first + _MIN_LONG_LENGTH)), len(text))
    start = max(first, min(position - _LONG_LENGTH // 3, last - _LONG_LENGTH))
    end = min(last, start + _LONG_LENGTH)
    if start > first:
        start = text.find("\n", start, position) + 1 or text.find(" ", start, position) + 1 or start
    if end < last:
        end = text.rfind("\n", end - _LENGTH, end) + 1 or text.rfind(" ", end - _LENGTH, end) + 1 or end
    return _ELLIPSIS * (start > first) + text[start:end].strip() + _ELLIPSIS * (end < last)


def heading_end(text: str, section: Section) -> int:
    """Returns where the text under a section's heading starts. Some titles, such as "Page 2", are not in the text."""
    title = section.title
    if not title or text[section.start : section.start + len(title)].replace("\n", " ") != title:
        return section.start
    return text.find("\n", section.start + len(title)) + 1 or len(text)


def _section_at(content: Content, position: int) -> Section | None:
    """Returns the section at a position. In HTML it must be one that a link can point at, which is any but the top."""
    before = content.sections[: bisect_right(content.sections, position, key=lambda section: section.start)]
    if content.is_html:
        return next((s for s in reversed(before) if s.anchor or s.start), None)
    return next((s for s in before[-1:] if s.anchor or s.title), None)
