"""Writes results and documents as plain text for an assistant."""

from crawlbus_indexer.search.reading import Document
from crawlbus_indexer.search.results import Hit, Results

PAGE_LENGTH = 20_000  # characters, which stays well under what assistants accept from one call
_MAX_CONTENTS = 60


def describe_results(results: Results) -> str:
    lines = [f"Pages that match: {results.total:,}." if results.total else "No page matches."]
    if results.partial and not results.question:
        lines.append("No page has all of the words, so these have only some.")
    if results.suggestion:
        lines.append(f"Did you mean: {results.suggestion}")
    return "\n\n".join(["\n".join(lines), *(_describe_hit(hit, n) for n, hit in enumerate(results.hits, 1))])


def _describe_hit(hit: Hit, number: int) -> str:
    facts = {
        "URL": hit.section.url if hit.section else hit.url,
        "Section": hit.section and hit.section.title,
        "Site": hit.site and f"{hit.site.title} ({hit.site.name})",
        "Last changed": hit.modified_day,
        "Other versions": ", ".join(f"{other.version} {other.url}" for other in hit.versions[:3]),
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    return "\n".join([f"[{number}] {hit.title or hit.url}", *lines, "", hit.passage])


def split_pages(text: str) -> list[str]:
    """Cuts a text into pages, at the end of a line or a word where there is one."""
    pages, start = [], 0
    while len(text) - start > PAGE_LENGTH:
        middle, limit = start + PAGE_LENGTH // 2, start + PAGE_LENGTH
        end = text.rfind("\n", middle, limit) + 1 or text.rfind(" ", middle, limit) + 1 or limit
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]


def describe_document(document: Document, pages: list[str], page: int) -> str:
    lines = [document.title or document.url, f"URL: {document.url}"]
    if document.section is not None:
        lines.append(f"Section: {document.section}")
    if len(pages) > 1:
        lines.append(f"Page {page} of {len(pages)}." + f" For more, read page={page + 1}." * (page < len(pages)))
        if page == 1:
            lines += _contents(document)
    return "\n".join([*lines, "", pages[page - 1]])


def _contents(document: Document) -> list[str]:
    """Lists the highest headings, so that a long text need not be read from the start."""
    headings = [section for section in document.sections if section.level and section.url]
    highest = sorted(sorted(headings, key=lambda s: s.level)[:_MAX_CONTENTS], key=lambda s: s.start)
    return ["Sections:", *(f"- {s.title}: {s.url}" for s in highest)] if highest else []
