"""Reads what DOCX, XLSX and PPTX have in common: properties, relationships, drawings and embedded files."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from crawlbus_fetcher.parsers.base import Job, ParseError
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.office.package import parse_xml, text_of, unzip
from crawlbus_shared.items import Page

_DRAWING = re.compile(r"\w+/(?:charts|diagrams|drawings)/(?:chart|data|drawing)[^/]*\.xml")


class Relationship(NamedTuple):
    source: str  # the name of a part
    id: str
    kind: str  # the last word of its type, such as "hyperlink"
    target: str  # the name of a part, or a URL


class Package:
    """The parts of an Office Open XML file."""

    def __init__(self, job: Job, folder: str) -> None:
        self.parts = unzip(job)
        if not any(name.startswith(folder) for name in self.parts):
            raise ParseError("unsupported", "It is a zip archive, and not the document that it claims to be.")
        self.relationships = list(self._read_relationships())

    def _read_relationships(self) -> Iterator[Relationship]:
        for name in (name for name in self.parts if name.endswith(".rels")):
            source = name.replace("_rels/", "").removesuffix(".rels")
            for entry in parse_xml(self.parts[name]).iter("{*}Relationship"):
                target = entry.get("Target", "")
                if entry.get("TargetMode") != "External":
                    target = posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(target))).lstrip("/")
                yield Relationship(source, entry.get("Id", ""), entry.get("Type", "").rpartition("/")[2], target)

    def finish(self, builder: PageBuilder, language: str = "", is_prose: bool = True) -> Page:
        """Add the embedded files and whatever text of the drawings is still missing, and make the page."""
        names = dict.fromkeys(
            each.target
            for each in self.relationships  # a chart's workbook only repeats the chart
            if each.kind in ("package", "oleObject") and "/charts/" not in each.source and each.target in self.parts
        )
        builder.attach([Embedded(posixpath.basename(name), self.parts[name]) for name in names], "the embedded file")
        if lines := [line for name in filter(_DRAWING.fullmatch, self.parts) for line in self._lines(name)]:
            known = builder.words()
            for line in lines:
                builder.add("" if known.issuperset(line.split()) else line, is_aside=True)
        core = parse_xml(self.parts.get("docProps/core.xml"))
        return builder.build(
            text_of(core, "title"),
            description=text_of(core, "description") or text_of(core, "subject"),
            language=text_of(core, "language") or language,
            is_prose=is_prose,
        )

    def _lines(self, name: str) -> Iterator[str]:
        for paragraph in parse_xml(self.parts[name]).iter("{*}p"):
            yield "".join(run.text or " " for run in paragraph.iter("{*}t", "{*}br"))
