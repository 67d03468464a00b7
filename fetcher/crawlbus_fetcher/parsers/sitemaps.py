"""Parses XML and text sitemaps, sitemap indexes, and RSS and Atom feeds.

The XML is read with a tolerant tokeniser. A bare "&" or a missing end tag then costs nothing, where a recovering XML
parser would damage the URL, and there is no machinery that could resolve an entity.
"""

import html
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.entities import html5

from crawlbus_fetcher.parsers.base import ParseError, Sitemap, SitemapEntry, too_large
from crawlbus_fetcher.parsers.dates import parse_time
from crawlbus_shared.urls import absolute, host_of, normalize

_GZIP_SIGNATURE = b"\x1f\x8b"
_MAX_GZIP_LAYERS = 8
_CHUNK_BYTES = 4096  # which unpack to at most about 4 MiB
_LAST_SECOND = 86399

_TOKEN = re.compile(
    r"<!DOCTYPE[^<>\[]*+\[.*?(?:\]\s*+>|\Z)|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
    r"|<(?P<slash>/?)(?P<name>[A-Za-z_][\w:.-]*+)(?P<attributes>[^<>]*+)>|<[!?][^<>]*+>|(?P<text>[^<]+)",
    re.S,
)
_ATTRIBUTE = re.compile(r"""(?<![\w:-])([\w:-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+))""")
_REFERENCE = re.compile(r"&(?:\w++|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_ENTITY = re.compile(r"&([A-Za-z_][\w.-]*+;)")
_ABSOLUTE = re.compile(r"https?://\S+", re.I)
_SPACE_IN_PATH = re.compile(r"https?://[^\s/]+/(?:(?!://)[^\t])+", re.I)
_PREFIXED_ENTRY = re.compile(r"<([\w.-]++:)(?:url|sitemap)>\s*+<\1loc>")
_SITEMAP_ROOT = re.compile(r"<(?:urlset|sitemapindex)[\s>]")
_ENTRIES = {  # by root element
    "urlset": ("url", "sitemap"),
    "sitemapindex": ("sitemap", "url"),
    "rss": ("item",),
    "rdf": ("item",),
    "feed": ("entry",),
}
_DATES = ("lastmod", "updated", "atom:updated", "pubdate", "dc:date", "published")  # the best first


def gunzip(content: bytes, limit: int) -> bytes:
    """Undo every layer of gzip, none of which may grow past the limit."""
    for _ in range(_MAX_GZIP_LAYERS):
        if not content.startswith(_GZIP_SIGNATURE):
            return content
        content = _gunzip_layer(content, limit)
    raise ParseError("failed", "It is compressed over and over again.")


def _gunzip_layer(content: bytes, limit: int) -> bytes:
    """Unpack each member of a gzip file, and ignore stray bytes after the last."""
    unpacked, position = bytearray(), 0
    while content.startswith(_GZIP_SIGNATURE, position):
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        while not member.eof:
            if not (chunk := content[position : position + _CHUNK_BYTES]):
                raise ParseError("failed", "Its gzip data is cut short.")
            try:
                unpacked += member.decompress(chunk)
            except zlib.error as error:
                raise ParseError("failed", f"Its gzip data is damaged: {error}.") from error
            if len(unpacked) > limit:
                raise too_large("document_bytes", limit)
            position += len(chunk) - len(member.unused_data)
    return bytes(unpacked)


def read_text_sitemap(text: str, url: str) -> Sitemap | None:
    """Parse a list of URLs, or return None for ordinary text. A file named sitemap may have more other lines."""
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    is_named = "sitemap" in url.rpartition("/")[2].lower()
    found = [line for line in lines if _ABSOLUTE.fullmatch(line) or (is_named and _SPACE_IN_PATH.fullmatch(line))]
    min_share = 0.25 if is_named else 0.75
    if not found or len(found) < min_share * len(lines):
        return None
    return Sitemap(pages=[SitemapEntry(target) for target in dict.fromkeys(filter(None, map(normalize, found)))])


def _open_xml(text: str) -> tuple[str, str, Iterator["_Entry"]] | None:
    """Return the root's name and attributes, and the entries, or None for XML that is no sitemap or feed."""
    late_root = _SITEMAP_ROOT.search(text, 0, 4096)  # a server's warnings may come first
    tags = _tags(text, late_root.start() if late_root else 0)
    name, attributes, _ = next(tags, ("", "", ""))
    prefix, colon, root = name.rpartition(":")
    if root not in _ENTRIES:
        return None
    if not prefix and (first := _PREFIXED_ENTRY.search(text, 0, 4096)):
        prefix = first[1].lower()
    return root, attributes, _entries(tags, prefix + colon, _ENTRIES[root])


def read_locations(text: str) -> Iterator[str] | None:
    """Return the address of each entry as it is written, or None for XML that is no sitemap or feed."""
    document = _open_xml(text)
    return (entry.location() or "" for entry in document[2]) if document else None


def read_xml_sitemap(text: str, url: str) -> Sitemap | None:
    """Parse a sitemap or a feed, or return None for XML of any other kind."""
    if not (document := _open_xml(text)):
        return None
    root, attributes, entries = document
    base = absolute(_unescape(_attributes(attributes).get("xml:base", "")), url) or url
    own_host = f"{host_of(url)}/"
    pages: dict[str, SitemapEntry] = {}
    sitemaps: dict[str, SitemapEntry] = {}
    for entry in entries:
        location = entry.location()
        if location and location.startswith(own_host):  # only its scheme is missing
            location = f"//{location}"
        if location and (target := normalize(location, base)):
            listing = sitemaps if entry.kind == "sitemap" or root == "sitemapindex" else pages
            listing.setdefault(target, SitemapEntry(target, entry.lastmod()))
    return Sitemap(list(pages.values()), list(sitemaps.values()))


@dataclass
class _Entry:
    kind: str
    values: dict[str, str] = field(default_factory=dict)  # the first text of each element, its own included

    def location(self) -> str | None:
        fallback = self.values.get("guid") or self.values.get(self.kind) or ""
        return self.values.get("loc") or self.values.get("link") or (fallback if _ABSOLUTE.match(fallback) else None)

    def lastmod(self) -> float | None:
        return next((parse_date(self.values[name]) for name in _DATES if name in self.values), None)


def _entries(tags: Iterator[tuple[str, str, str]], prefix: str, kinds: tuple[str, ...]) -> Iterator[_Entry]:
    entry: _Entry | None = None
    is_in_source = False  # which describes the feed that an Atom entry was copied from
    for name, attributes, text in tags:
        name = name.replace(prefix, "", 1)
        if name == "source" and kinds == ("entry",):
            is_in_source = not attributes.endswith("/")
        elif is_in_source and name in ("/source", "/entry", "entry"):
            is_in_source = False
        is_orphan = name == "loc" and (entry is None or "loc" in entry.values)
        if name.lstrip("/") in kinds or is_orphan:
            if entry is not None:
                yield entry
            entry = None if name.startswith("/") else _Entry(kinds[0] if is_orphan else name)
        if entry is not None and not is_in_source:
            if name == "link" and "href" in attributes:
                text = _alternate(attributes) if entry.kind in ("entry", "item") else ""
            if text:
                entry.values.setdefault(name, text)
    if entry is not None:
        yield entry


def _attributes(source: str) -> dict[str, str]:
    return {name: "".join(value) for name, *value in _ATTRIBUTE.findall(source)}


def _alternate(source: str) -> str:
    """Return the target of an Atom link if it is the entry's own page, and otherwise an empty string."""
    attributes = _attributes(source)
    return _unescape(attributes.get("href", "")) if attributes.get("rel", "alternate") == "alternate" else ""


def _tags(xml: str, start: int) -> Iterator[tuple[str, str, str]]:
    """Yield each tag's lower-case name (after a slash for an end tag), its attributes and the text after it."""
    name, attributes, texts = "", "", list[str]()
    for token in _TOKEN.finditer(xml, start):
        if token["name"]:
            if name:
                yield name, attributes, "".join(texts).strip()
            name, attributes, texts = token["slash"] + token["name"].lower(), token["attributes"], []
        elif token["text"]:
            texts.append(_unescape(token["text"]))
        elif token["cdata"]:
            texts.append(token["cdata"])
    if name:
        yield name, attributes, ""  # the file was cut off, perhaps in the middle of a URL


def _unescape(text: str) -> str:
    """Replace the references that end in a semicolon, so "&copy=1" stays. Drop text with an unknown entity."""
    if "&" not in text:
        return text
    if any(name not in html5 for name in _ENTITY.findall(text)):
        return ""
    return _REFERENCE.sub(lambda match: html.unescape(match[0]), text)


def parse_date(text: str) -> float | None:
    """Return the latest Unix time that a W3C or RFC 822 date can mean, or None if it names no day."""
    seconds = parse_time(text)
    return seconds if seconds is None or ":" in text else seconds + _LAST_SECOND
