"""Parses plain text, and cleans the text, titles and language tags of every format."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from w3lib.encoding import html_encoding, to_unicode

from crawlbus_fetcher.parsers.base import Body, Job
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page, Section

BREAK = "\0"  # ends a block; parsers never pass this character on from their input
MAX_TITLE_LENGTH = 300
MAX_DESCRIPTION_LENGTH = 1000
_MAX_TITLE_LINE_LENGTH = 120

# Controls that are not white space, the soft hyphen, and marks of no width that leave a word whole.
_INVISIBLE = re.compile("[\x01-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ufffe\uffff]")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")  # a terminal's, in logs and in the output of programs
_SPACES = re.compile("  +")
_LANGUAGE = re.compile(r"\s*([a-z]{2,3}(?:-[a-z0-9]{1,8}){0,5})\s*(?:[,;.]|$)")
_LINE_END = re.compile("[\r\n\f]")


def parse(job: Job, directives: Directives) -> Page:
    """Read a plain text file."""
    text = clean_text(_LINE_END.sub(BREAK, decode_text(job.body)))
    return Page(url=job.body.url, version=0, title=fallback_title(text, job.body.url), text=text)


def decode_text(body: Body) -> str:
    """Decode a body that is not markup, so that a <meta> tag in it is only an example."""
    return to_unicode(body.content, html_encoding(body.content_type, body.content.replace(b"<", b" "))).lstrip("\ufeff")


def clean_text(raw: str) -> str:
    """Put each block on a line, with single spaces and no invisible characters."""
    # Most texts have no other white space and nothing invisible, and need not be split into words.
    lines = _trimmed_lines(raw.replace("\n", " ").replace("\xa0", " "))
    if all(map(str.isprintable, lines)):
        return _SPACES.sub(" ", "\n".join(lines))
    return "\n".join(_trimmed_lines(" ".join(_INVISIBLE.sub("", _COLOUR.sub("", raw)).split())))


def _trimmed_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(BREAK))))


def clean_line(raw: str, max_length: int = MAX_TITLE_LENGTH) -> str:
    """Clean text into one line, and cut it between words if it is too long."""
    line = " ".join(raw.replace(BREAK, " ").split())
    if not line.isprintable():
        line = " ".join(_INVISIBLE.sub("", _COLOUR.sub("", line)).split())
    return line if len(line) <= max_length else line[: max_length + 1].rsplit(" ", 1)[0][:max_length]


def join_sections(parts: Iterable[tuple[Section | None, str]]) -> tuple[str, list[Section]]:
    """Join raw texts, each with the section that it opens, and give those sections their offsets."""
    texts: list[str] = []
    sections: list[Section] = []
    offset = 0
    for section, raw in parts:
        if text := clean_text(raw):
            if section is not None:
                sections.append(Section(section.title, section.anchor, offset, section.level))
            texts.append(text)
            offset += len(text) + 1
    return "\n".join(texts), sections


def language_tag(*candidates: str | None) -> str:
    """Return the first candidate that names a language, in lower case."""
    for candidate in filter(None, candidates):
        if (match := _LANGUAGE.match(candidate.lower().replace("_", "-"))) and match[1] != "und":
            return match[1]
    return ""


def file_name(url: str) -> str:
    """Return the last segment of a URL's path, decoded."""
    return clean_line(unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2]))


def fallback_title(text: str, url: str) -> str:
    """Make a title from the first line with a word in it or, if that is long, from the file's name."""
    line = next((line for line in text[:2000].split("\n") if any(map(str.isalnum, line))), "")
    return line.strip("#=*- ") if 0 < len(line) <= _MAX_TITLE_LINE_LENGTH else file_name(url)
