"""Cuts a page's text into passages, which are about one thing and short enough for a model to read whole."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlbus_shared.items import Section

MAX_PASSAGE_WORDS = 120
_MIN_WORDS = MAX_PASSAGE_WORDS // 2  # before a defined term may start a new passage
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Where a script puts no space between words, two characters count as one.
_WORD = re.compile(f"[^\\s{_UNSPACED}]{{1,40}}|[{_UNSPACED}]{{1,2}}")


class Passage(NamedTuple):
    """Locates a passage in a page's text."""

    start: int
    end: int
    heading: str  # the nearest one above it


def split_passages(text: str, sections: Sequence[Section]) -> Iterator[Passage]:
    """Yields the passages in order. None crosses a heading, so an edit leaves those of other sections as they were."""
    heading = ""
    start = words = 0
    for section, section_end in zip([Section(""), *sections], [*(s.start for s in sections), len(text)], strict=True):
        if section.level or words >= _MIN_WORDS:
            if words:
                yield Passage(start, section.start, heading)
            start, words = section.start, 0
        if section.level:
            heading = section.title
        ends = [word.end() for word in _WORD.finditer(text, section.start, section_end)]
        total = words + len(ends)
        count = -(-total // MAX_PASSAGE_WORDS)
        # A long section is cut into equal parts, so that its last passage is no scrap.
        for cut in (total * number // count for number in range(1, count)):
            end = ends[cut - words - 1]
            yield Passage(start, end, heading)
            start = end
        words = total - total * (count - 1) // count if count else 0
    if words:
        yield Passage(start, len(text), heading)
