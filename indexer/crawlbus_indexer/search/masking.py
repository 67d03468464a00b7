"""Hides the passwords that pages write into URLs, as their text leaves the index."""

from dataclasses import replace

from crawlbus_indexer.search.results import Hit, Results, SectionMatch
from crawlbus_shared.passwords import mask_marked_text, mask_page_text


def mask_results(results: Results) -> Results:
    """Returns the results with no password in their titles, snippets or query."""
    return replace(
        results,
        query=mask_page_text(results.query),
        suggestion=results.suggestion and mask_page_text(results.suggestion),
        hits=[_mask_hit(hit) for hit in results.hits],
    )


def _mask_hit(hit: Hit) -> Hit:
    snippet, highlights = mask_marked_text(hit.snippet, hit.highlights)
    section = hit.section and replace(hit.section, title=mask_page_text(hit.section.title))
    site = hit.site and replace(hit.site, title=mask_page_text(hit.site.title))
    title, short_title = mask_page_text(hit.title), mask_page_text(hit.short_title)
    hit = replace(hit, title=title, short_title=short_title, site=site, passage=mask_page_text(hit.passage))
    hit = replace(hit, title_words=[word for word in hit.title_words if word in (title or hit.url)])
    more_sections = hit.more_sections and list(map(_mask_section, hit.more_sections))
    return replace(hit, snippet=snippet, highlights=highlights, section=section, more_sections=more_sections)


def _mask_section(found: SectionMatch) -> SectionMatch:
    return SectionMatch(mask_page_text(found.title), found.url, *mask_marked_text(found.snippet, found.highlights))
