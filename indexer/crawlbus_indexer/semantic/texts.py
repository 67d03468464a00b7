"""Builds the texts that the model reads for a page."""

from typing import NamedTuple

from crawlbus_indexer.analysis.passages import Passage, split_passages
from crawlbus_indexer.catalog.models import Content, fingerprint

_MAX_LABEL = 200  # characters of a title or heading


class PassageText(NamedTuple):
    start: int  # in the page's text
    text: str
    digest: int


def passage_texts(content: Content) -> list[PassageText]:
    """Returns each passage, led by the page's title and its heading. A page without text has only its title."""
    # The first heading is often the title without the site's name and version, which change with every release.
    first = next((section.title for section in content.sections if section.level), "")
    title = first if first and first in content.title else content.title
    passages = list(split_passages(content.text, content.sections)) or ([Passage(0, 0, "")] if title else [])
    texts = [
        (start, f"{title[:_MAX_LABEL]}\n{heading[:_MAX_LABEL]}\n{content.text[start:end].strip()}")
        for start, end, heading in passages
    ]
    return [PassageText(start, text, fingerprint(text.encode())) for start, text in texts]
