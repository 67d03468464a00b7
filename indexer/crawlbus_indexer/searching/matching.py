"""Looks for a query's words in the text of a page.

Pages can be long, so a plain string search proposes places, and only those are analysed.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

from crawlbus_indexer.analysis.analyzer import stemming_language
from crawlbus_indexer.analysis.words import fold
from crawlbus_indexer.catalog.content import Content
from crawlbus_indexer.searching.sought import Wanted
from crawlbus_shared.items import Section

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
