"""Truncates a report that is too large for a message."""

from collections.abc import Iterator

from msgspec import structs

from crawlbus_shared.items import Failed, Gone, Page


def truncated_reports(report: Page | Gone | Failed) -> Iterator[tuple[Page | Gone | Failed, str]]:
    """Yields ever smaller reports on the same URL, each with a description of what was cut."""
    if report.response:
        report = structs.replace(report, response=None)
        yield report, "was sent without its raw response"
    if isinstance(report, Page):
        while report.text or report.links or report.sections:
            report = _shorten(report)
            yield report, "was cut short"
    detail = "its report is too large for a message"
    if isinstance(report, Failed):
        bare = Failed(url=report.url, version=report.version, detail=detail, readers=report.readers)
        yield bare, "was sent without its details"
    else:
        yield (
            Gone(url=report.url, version=report.version, reason="too-large", detail=detail),
            "is kept out of the index",
        )


def _shorten(page: Page) -> Page:
    """Takes a quarter off the longest part."""
    sections = sum(len(section.title) + len(section.anchor) + 40 for section in page.sections)
    links = sum(len(link.url) + len(link.text) + 20 for link in page.links)
    if sections > max(links, len(page.text)):
        return structs.replace(page, sections=page.sections[: len(page.sections) * 3 // 4])
    if links > len(page.text):
        return structs.replace(page, links=page.links[: len(page.links) * 3 // 4])
    text = page.text[: len(page.text) * 3 // 4]
    return structs.replace(page, text=text, sections=[part for part in page.sections if part.start < len(text)])
