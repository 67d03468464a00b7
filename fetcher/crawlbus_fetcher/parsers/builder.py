"""Builds the page of a document from its paragraphs, its links and the files embedded in it."""

import dataclasses
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from crawlbus_fetcher.parsers import registry
from crawlbus_fetcher.parsers.base import Body, Document, Job, Unreadable, too_large
from crawlbus_fetcher.parsers.links import MAX_LINK_TEXT_LENGTH, LinkResolver
from crawlbus_fetcher.parsers.names import choose_title, is_default_title
from crawlbus_fetcher.parsers.text import BREAK, MAX_DESCRIPTION_LENGTH, clean_line, join_sections, language_tag
from crawlbus_shared.items import Page, Section

_MAX_UNREAD = 10
_DEFAULT_DESCRIPTION = re.compile(r"\Agenerated (?:by python-docx|using python-pptx)\Z")
_URL = re.compile(r"""https?://(?:[^\s<>"()\[\]\0]|\([^\s<>"()\0]*\))+(?<![.,;:!?'*`])""")


class Embedded(NamedTuple):
    """A file inside a document, such as a mail's attachment or a book's chapter."""

    name: str
    content: bytes
    content_type: str | None = None


class PageBuilder:
    """Collects a document's text in reading order, up to `limits.document_bytes`."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.unread: list[str] = []
        self.images = 0
        self._parts: list[tuple[Section | None, list[str]]] = [(None, [])]
        self._asides: dict[str, None] = {}
        self._links: list[tuple[str, str]] = []
        self._size = 0

    def open_section(self, title: str, level: int = 1, anchor: str = "") -> None:
        """Begin a section at the next text. A default name, such as "Slide 2", does not rank as a heading."""
        if title := clean_line(title):
            self._parts.append((Section(title, anchor, level=0 if is_default_title(title) else min(level, 6)), []))

    def add(self, text: str, is_aside: bool = False) -> None:
        """Add a block of text. Asides, such as page headers, belong to no section, and stand once at the end."""
        self._size += len(text)
        if self._size > self.job.limits.document_bytes:
            raise too_large("document_bytes", self.job.limits.document_bytes)
        if is_aside:
            self._asides[text] = None
        else:
            self._parts[-1][1].append(text)

    def add_lines(self, text: str) -> None:
        """Add plain text, with each line as a block and each URL that is written out as a link."""
        self.add(text.replace("\n", BREAK))
        self.add_written_links(text)

    def add_written_links(self, text: str, is_wrapped: bool = False) -> None:
        """Add the URLs that are written out. In wrapped text, the start of a known link is only its first line."""
        known = sorted(url for url, _ in self._links) if is_wrapped else []
        for url in _URL.findall(text):
            index = bisect_left(known, url)
            if not any(link.startswith(url) for link in known[index : index + 1]):
                self._links.append((url, ""))

    def add_link(self, href: str, text: str = "") -> None:
        if href := href.partition("#")[0]:
            self._links.append((href, clean_line(text, MAX_LINK_TEXT_LENGTH)))

    def add_page(self, page: Page) -> None:
        """Add the text, sections and links that another parser has read."""
        start = 0
        for section in page.sections:
            self.add(page.text[start : section.start].replace("\n", BREAK))
            if section.level and not (self._parts[-1][0] and not any(self._parts[-1][1])):
                self.open_section(section.title, section.level)
            start = section.start
        self.add(page.text[start:].replace("\n", BREAK))
        self._links += [(link.url, link.text) for link in page.links]
        self.images += page.images

    def words(self) -> set[str]:
        """Return the words that have been added."""
        return {word for _, blocks in self._parts for block in blocks for word in block.replace(BREAK, " ").split()}

    def read_embedded(self, file: Embedded, label: str, siblings: int = 1) -> Page | None:
        """Parse an embedded file, or note under `label` why it cannot be read."""
        # Each gets a share of the limit, so that files within files cannot multiply it.
        limit = max(len(file.content), self.job.limits.document_bytes // (siblings + 1))
        body = Body(f"about:embedded/{quote(file.name, errors='replace')}", file.content, file.content_type)
        limits = dataclasses.replace(self.job.limits, document_bytes=limit)
        parsed = registry.parse(replace(self.job, body=body, limits=limits, fields={}, content="body", ignore=None))
        if isinstance(parsed, Document):
            self.unread += [f"{part} in {label}" for part in parsed.page.unread]
            return parsed.page
        if isinstance(parsed, Unreadable):
            self.unread.append(f"{label} ({parsed.reason})")
        return None

    def attach(self, files: Sequence[Embedded], kind: str) -> None:
        """Add each file as a section under its name."""
        for file in files:
            self.open_section(file.name, level=0)
            if page := self.read_embedded(file, f"{kind} {clean_line(file.name)}".strip(), len(files)):
                self.add_page(replace(page, sections=[]))

    def build(self, *titles: str, description: str = "", language: str = "", is_prose: bool = True) -> Page:
        """Make the page. Without a real title, prose takes its first heading or line, and a table its file's name."""
        body = self.job.body
        text, sections = join_sections((section, BREAK.join(blocks)) for section, blocks in self._parts)
        headings = [section.title for section in sections[:1] if section.level]
        title = choose_title(body, *titles, *headings, text=text) if is_prose else choose_title(body, *titles)
        if self.images and not text:
            self.unread.append("any text in its pictures")
        if asides := join_sections([(None, BREAK.join(self._asides))])[0]:
            sections += [Section("", start=len(text) + 1)] if sections else []
            text = f"{text}\n{asides}".lstrip("\n")
        unread = list(dict.fromkeys(self.unread))
        if len(unread) > _MAX_UNREAD:
            unread[_MAX_UNREAD:] = [f"{len(unread) - _MAX_UNREAD} more"]
        labelled = {href for href, label in self._links if label}
        return Page(
            url=body.url,
            version=0,
            title=title,
            text=text,
            description=clean_line(_DEFAULT_DESCRIPTION.sub("", description), MAX_DESCRIPTION_LENGTH),
            language=language_tag(language),
            images=self.images,
            sections=sections,
            links=LinkResolver(body.url).outlinks(link for link in self._links if link[1] or link[0] not in labelled),
            unread=unread,
        )
