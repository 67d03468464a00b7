"""Builds the hit that is shown for a page."""

from dataclasses import replace
from itertools import islice
from urllib.parse import quote

from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.search.features import Candidate
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Hit, HitSection, HitVersion, SectionMatch
from crawlbus_indexer.search.snippets import Snippets, heading_end, long_passage, plain
from crawlbus_shared.items import Section
from crawlbus_shared.urls import route_of

_MAX_TITLE = 300
_MAX_MORE_SECTIONS = 2
_MAX_FRAGMENT_WORDS, _CONTEXT_WORDS = 12, 3
_FRAGMENT_SAFE = "!$&'()*+,/:;=?@[]%"


def build_hit(
    page: Candidate,
    score: float,
    snippets: Snippets,
    versions: list[HitVersion],
    start: int | None,
    request: SearchRequest,
) -> Hit:
    """Builds a hit. Its snippet comes from the passage at `start` if that is given, and otherwise follows the words."""
    snippet, highlights, found, position = snippets.passage(page) if start is None else snippets.passage_at(page, start)
    section = None
    if found:
        section = HitSection(plain(found.title[:_MAX_TITLE]), section_url(page.url, page.content, found))
    title, passage = (
        plain(page.content.title[:_MAX_TITLE]),
        long_passage(page.content, position) if request.passages else "",
    )
    more = _more_sections(page, snippets, found) if request.sections else None
    score = round(score, 4)
    hit = Hit(page.url, title, snippet, highlights, score, section, versions, passage=passage, more_sections=more)
    return replace(hit, title_words=snippets.keywords_in(page, title or page.url))


def _more_sections(page: Candidate, snippets: Snippets, best: Section | None) -> list[SectionMatch]:
    return [
        SectionMatch(plain(section.title[:_MAX_TITLE]), section_url(page.url, page.content, section), *found[:2])
        for section, found in islice(snippets.other_sections(page, best), _MAX_MORE_SECTIONS)
    ]


def anchor_url(url: str, anchor: str) -> str:
    """Links to an anchor. A route's anchors hold the route too, and a router would misread any other."""
    if "#" not in url:
        return f"{url}#{quote(anchor, _FRAGMENT_SAFE)}"
    return f"{url.partition('#')[0]}#{quote(anchor, _FRAGMENT_SAFE + '#')}" if route_of(f"#{anchor}") else url


def section_url(url: str, content: Content, section: Section) -> str:
    """Links to a section. One without an anchor of its own gets a text fragment, after the anchor before it.

    A browser that does not find the text goes to that anchor.
    """
    earlier = next((s.anchor for s in reversed(content.sections) if s.anchor and s.start < section.start), "")
    link = anchor_url(url, section.anchor or earlier)
    if section.anchor not in ("", earlier) or not content.is_html or "#" in url:
        return link.removesuffix("#")
    return f"{link}:~:text={_text_fragment(content.text, section)}"


def _text_fragment(text: str, section: Section) -> str:
    """Quotes a section's heading, and the words after it if the browser would otherwise stop at an earlier mention."""
    end = heading_end(text, section)
    first_line = text[section.start : end].partition("\n")[0] or section.title
    quoted = " ".join(first_line[:_MAX_TITLE].split()[:_MAX_FRAGMENT_WORDS])
    rest = text[section.start + len(quoted) :][:_MAX_TITLE].lstrip().partition("\n")[0]
    context = " ".join(rest.split()[:_CONTEXT_WORDS])
    is_ambiguous = text.startswith(quoted, section.start) and quoted.lower() in text[: section.start].lower()
    return _escape(quoted) + (f",-{_escape(context)}" if context and is_ambiguous else "")


def _escape(text: str) -> str:
    return quote(text, safe="").replace("-", "%2D")
