"""Parses EPUB books, whose chapters are HTML."""

import posixpath
from urllib.parse import unquote

from lxml import etree

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import Embedded, PageBuilder
from crawlbus_fetcher.parsers.office.package import damaged, encrypted, parse_xml, text_of, unzip
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page


def parse(job: Job, directives: Directives) -> Page:
    """Read a book in its reading order, with a section for each chapter and each heading."""
    parts = unzip(job)
    root_file = parse_xml(parts.get("META-INF/container.xml")).find(".//{*}rootfile")
    path = "" if root_file is None else root_file.get("full-path", "")
    package = parse_xml(parts.get(path))
    files = {item.get("id"): _resolve(path, item.get("href")) for item in package.iter("{*}item")}
    chapters = dict.fromkeys(files.get(entry.get("idref"), "") for entry in package.iter("{*}itemref"))
    if not chapters:
        raise damaged("it lists no chapters")
    locks = parse_xml(parts.get("META-INF/encryption.xml")).iter("{*}CipherReference")
    if any(_resolve("", lock.get("URI")) in chapters for lock in locks):
        raise encrypted()
    builder, titles = PageBuilder(job), _chapter_titles(package, path, parts)
    for name in chapters:
        label = f"the chapter {posixpath.basename(name)}"
        if name not in parts:
            builder.unread.append(f"{label} (missing)")
        elif page := builder.read_embedded(Embedded(name, parts[name], "application/xhtml+xml"), label):
            builder.open_section(titles.get(name, ""))
            builder.add_page(page)
    title, description, language = (text_of(package, name) for name in ("title", "description", "language"))
    return builder.build(title, description=description, language=language)


def _resolve(base: str, href: str | None) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote((href or "").partition("#")[0])))


def _chapter_titles(package: etree._Element, path: str, parts: dict[str, bytes]) -> dict[str, str]:
    """Map each file to its first entry in the table of contents of EPUB 2 or 3."""
    titles: dict[str, str] = {}
    for item in package.iter("{*}item"):
        if "nav" in item.get("properties", "").split() or item.get("media-type") == "application/x-dtbncx+xml":
            name = _resolve(path, item.get("href"))
            parser = etree.XMLParser(recover=True, resolve_entities=False)
            if (contents := etree.fromstring(parts.get(name) or b"<missing/>", parser)) is None:
                continue
            for link in contents.iter("{*}a"):
                titles.setdefault(_resolve(name, link.get("href")), "".join(link.itertext()))
            for point in contents.iter("{*}navPoint"):
                for target in point.iterfind("{*}content"):
                    titles.setdefault(_resolve(name, target.get("src")), text_of(point, "text"))
    return titles
