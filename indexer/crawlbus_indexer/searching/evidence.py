"""What reading a page, and the links to it, says about how well it answers a query."""

import math
from typing import NamedTuple

from crawlbus_indexer.indexing.documents import heading_text
from crawlbus_indexer.searching.matching import MAX_WORDS, Reading, find_all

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
