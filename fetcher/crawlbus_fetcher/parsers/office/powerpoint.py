"""Parses PowerPoint presentations."""

import re

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.microsoft import Kind, Metadata, add_nodes, model_of, note_losses, open_document
from crawlbus_fetcher.parsers.office.ooxml import Package
from crawlbus_fetcher.parsers.office.package import check_xml, zipped
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

_TEXT_PART = re.compile(r"ppt/(?:slides|notesSlides)/[^/]+\.xml")


def parse(job: Job, directives: Directives) -> Page:
    """Read a presentation, with a section for each slide and its notes."""
    builder = PageBuilder(job)
    if not job.body.content.startswith(b"PK"):
        metadata = _add_slides(builder, job.body.content, "ppt")
        return builder.build(metadata.title or "", description=metadata.description or metadata.subject or "")
    package = Package(job, "ppt/")
    for name in filter(_TEXT_PART.fullmatch, package.parts):
        check_xml(package.parts[name])
    _add_slides(builder, zipped(package.parts), "pptx")
    for each in package.relationships:  # office-oxide skips the link of a whole shape
        if each.kind == "hyperlink" and _TEXT_PART.fullmatch(each.source):
            builder.add_link(each.target)
    return package.finish(builder)


def _add_slides(builder: PageBuilder, content: bytes, kind: Kind) -> Metadata:
    model = model_of(open_document(content, kind))
    for number, slide in enumerate(model.sections, 1):
        builder.open_section(slide.title or f"Slide {number}")
        add_nodes(builder, (*slide.elements, *(slide.speaker_notes or ())))
        add_nodes(builder, slide.margins, is_aside=True)
    note_losses(builder, model, kind)
    return model.metadata
