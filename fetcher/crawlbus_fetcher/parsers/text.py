"""Text as a reader sees it: one block to a line, with single spaces and nothing invisible."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from crawlbus_fetcher.parsers.mime import Media
from crawlbus_shared.items import Page, Section

BREAK = "\0"  # ends a block; parsers never pass this character on from their input
TITLE_CHARACTERS = 300
DESCRIPTION_CHARACTERS = 1000
_LONGEST_TITLE_LINE = 120

# Controls that are not white space, the soft hyphen, and marks of no width that leave a word whole.
_INVISIBLE = re.compile("[\x01-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ufffe\uffff]")
_SPACES = re.compile("  +")
_LANGUAGE = re.compile(r"\s*([a-z]{2,3}(?:-[a-z0-9]{1,8}){0,5})\s*(?:[,;.]|$)")


def as_lines(raw: str) -> str:
    # Most texts have no other white space and nothing invisible, and need not be split into words.
    lines = _trimmed_lines(raw.replace("\n", " ").replace("\xa0", " "))
    if all(map(str.isprintable, lines)):
        return _SPACES.sub(" ", "\n".join(lines))
    return "\n".join(_trimmed_lines(" ".join(_INVISIBLE.sub("", raw).split())))


def _trimmed_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(BREAK))))


def as_phrase(raw: str, most: int = TITLE_CHARACTERS) -> str:
    """One line, cut between words if it is too long."""
    phrase = " ".join(raw.replace(BREAK, " ").split())
    if not phrase.isprintable():
        phrase = " ".join(_INVISIBLE.sub("", phrase).split())
    return phrase if len(phrase) <= most else phrase[: most + 1].rsplit(" ", 1)[0][:most]


def join_sections(parts: Iterable[tuple[Section | None, str]]) -> tuple[str, list[Section]]:
    """Joins raw texts, each with the section that it opens, and gives those sections their offsets."""
    texts: list[str] = []
    sections: list[Section] = []
    offset = 0
    for section, raw in parts:
        if text := as_lines(raw):
            if section is not None:
                sections.append(Section(section.title, section.anchor, offset, section.level))
            texts.append(text)
            offset += len(text) + 1
    return "\n".join(texts), sections


def language_tag(*candidates: str | None) -> str:
    """The first candidate that names a language, in lower case."""
    for candidate in filter(None, candidates):
        if (match := _LANGUAGE.match(candidate.lower().replace("_", "-"))) and match[1] != "und":
            return match[1]
    return ""


def file_name(url: str) -> str:
    """The title of a document that has no better one."""
    return as_phrase(unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2]))


def first_line_or_file_name(text: str, url: str) -> str:
    """A short first line is usually a title. Rules of dashes and the like are passed over."""
    line = next((line for line in text[:2000].split("\n") if any(map(str.isalnum, line))), "")
    return line.strip("#=*- ") if 0 < len(line) <= _LONGEST_TITLE_LINE else file_name(url)


_LINE_END = re.compile("[\r\n\f]")


def read_plain(source: str, url: str) -> Page:
    text = as_lines(_LINE_END.sub(BREAK, source))
    return Page(url=url, version=0, title=first_line_or_file_name(text, url), text=text, content_type=Media.TEXT.value)
