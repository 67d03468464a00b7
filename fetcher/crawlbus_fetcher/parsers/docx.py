"""Word documents, streamed so that neither a zip bomb nor deep nesting does harm."""

import io
import re
import zipfile
import zlib
from xml.parsers import expat

from crawlbus_fetcher.parsers.base import Refusal, too_large
from crawlbus_fetcher.parsers.mime import Media
from crawlbus_fetcher.parsers.text import (
    BREAK,
    DESCRIPTION_CHARACTERS,
    as_phrase,
    first_line_or_file_name,
    join_sections,
    language_tag,
)
from crawlbus_shared.items import Page, Section

_CHUNK_BYTES = 65536
_DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError, ValueError)
_MAIN_PART = re.compile(r"word/document\d*\.xml")
_HEADING_STYLE = re.compile(r"heading ?([1-9])|title", re.I)
_CHARACTERS = {"tab": " ", "ptab": " ", "br": BREAK, "cr": BREAK, "noBreakHyphen": "-"}
_REPEATED = ("Fallback", "moveFrom", "rt")  # they hold a second copy of text that stands elsewhere


def read_docx(content: bytes, url: str, limit: int) -> Page:
    properties, styles = _Properties(), _Styles()
    body = _Body(styles.levels)
    try:
        package = _Package(content, limit)
        package.read("docProps/core.xml", properties)
        package.read("word/styles.xml", styles)
        for name in (package.main_part(), "word/footnotes.xml", "word/endnotes.xml"):
            package.read(name, body)
    except _DAMAGE as error:
        raise Refusal("failed", f"The Word document is damaged or encrypted: {error}.") from None
    text, sections = join_sections((section, BREAK.join(texts)) for section, texts in body.parts)
    return Page(
        url=url,
        version=0,
        title=as_phrase(properties.of("title"))
        or (sections[0].title if sections else first_line_or_file_name(text, url)),
        text=text,
        description=as_phrase(properties.of("description") or properties.of("subject"), DESCRIPTION_CHARACTERS),
        language=language_tag(properties.of("language"), styles.language),
        content_type=Media.DOCX.value,
        images=body.images,
        sections=sections,
    )


class _Part:
    """Receives a part's XML with the prefixes taken off its names, since those and the namespaces vary."""

    def start(self, name: str, attributes: dict[str, str]) -> None: ...

    def end(self, name: str) -> None: ...

    def data(self, text: str) -> None: ...


class _Package:
    def __init__(self, content: bytes, limit: int) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._limit = limit
        self._unpacked = 0

    def main_part(self) -> str:
        for name in filter(_MAIN_PART.fullmatch, self._zip.namelist()):
            return name
        raise Refusal("unsupported", "It is a zip archive, and not a Word document.")

    def read(self, name: str, part: _Part) -> None:
        if name not in self._zip.namelist():
            return
        entry = self._zip.getinfo(name)
        self._unpacked += entry.file_size  # zipfile yields no more than an entry declares
        if self._unpacked > self._limit:
            raise too_large("document_bytes", self._limit)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others are unpacked without a bound
            raise zipfile.BadZipFile("Word does not use this compression")
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler = lambda tag, attributes: part.start(tag.rpartition(":")[2], attributes)
        parser.EndElementHandler = lambda tag: part.end(tag.rpartition(":")[2])
        parser.CharacterDataHandler = part.data
        with self._zip.open(entry) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                parser.Parse(chunk)
        parser.Parse(b"", True)


def _refuse_doctype(*_: object) -> None:
    raise expat.ExpatError("it declares a document type, which could define entities")


def _attribute(attributes: dict[str, str], name: str) -> str:
    return next((value for key, value in attributes.items() if key.rpartition(":")[2] == name), "")


def _level_of_name(style: str) -> int:
    match = _HEADING_STYLE.fullmatch(style)
    return min(int(match[1] or 1), 6) if match else 0


def _level_of_outline(value: str) -> int:
    return min(int(value) + 1, 6) if re.fullmatch("[0-8]", value) else 0


class _Properties(_Part):
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._current: list[str] = []

    def of(self, name: str) -> str:
        return "".join(self._texts.get(name, ())).strip()

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._current = self._texts.setdefault(name, [])

    def data(self, text: str) -> None:
        self._current.append(text)


class _Styles(_Part):
    """Word translates a style's id, but not its name."""

    def __init__(self) -> None:
        self.levels: dict[str, int] = {}  # of the heading styles, by id
        self.language = ""
        self._id = ""

    def start(self, name: str, attributes: dict[str, str]) -> None:
        value = _attribute(attributes, "val")
        if name == "style":
            self._id = _attribute(attributes, "styleId")
        elif name == "name":
            self.levels[self._id] = _level_of_name(value)
        elif name == "outlineLvl":
            self.levels[self._id] = _level_of_outline(value)
        elif name == "lang":
            self.language = self.language or value


class _Body(_Part):
    def __init__(self, levels: dict[str, int]) -> None:
        self.parts: list[tuple[Section | None, list[str]]] = [(None, [])]
        self.images = 0
        self._levels = levels
        self._level = 0
        self._runs: list[str] = []
        self._is_in_text = False
        self._open_repeats = 0

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._open_repeats += name in _REPEATED
        if self._open_repeats:
            return
        if name == "t":
            self._is_in_text = True
        elif name == "p":
            self._end_paragraph()  # a text box holds paragraphs inside a paragraph
        elif name in _CHARACTERS:
            self._runs.append(_CHARACTERS[name])
        elif name == "pStyle":
            style = _attribute(attributes, "val")
            self._level = self._levels.get(style) or _level_of_name(style)
        elif name == "outlineLvl":
            self._level = _level_of_outline(_attribute(attributes, "val"))
        elif name == "blip":
            self.images += 1

    def end(self, name: str) -> None:
        self._is_in_text = False
        self._open_repeats -= name in _REPEATED
        if name == "p" and not self._open_repeats:
            self._end_paragraph()

    def data(self, text: str) -> None:
        if self._is_in_text:
            self._runs.append(text)

    def _end_paragraph(self) -> None:
        if text := "".join(self._runs):
            if self._level and (title := as_phrase(text)):
                self.parts.append((Section(title, level=self._level), []))
            self.parts[-1][1].append(text)
        self._runs, self._level = [], 0
