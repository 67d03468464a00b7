"""What kind of thing a body is, whatever its server claims."""

import re
from enum import StrEnum

from crawlbus_fetcher.settings import Limits


class Media(StrEnum):
    HTML = "text/html"
    TEXT = "text/plain"
    MARKDOWN = "text/markdown"
    PDF = "application/pdf"
    DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    XML = "application/xml"  # readable only as a sitemap or a feed
    GZIP = "application/gzip"  # readable only as a sitemap


PAGE_MEDIA = frozenset({Media.HTML, Media.TEXT, Media.MARKDOWN})
BYTE_ORDER_MARKS = {b"\xef\xbb\xbf": "utf-8", b"\xff\xfe": "utf-16le", b"\xfe\xff": "utf-16be"}
UTF16_OPENINGS = {b"<\0": "utf-16le", b"\0<": "utf-16be"}  # of markup that lacks its byte order mark

_BY_TYPE = {media.value: media for media in Media} | {
    "application/xhtml+xml": Media.HTML,
    **dict.fromkeys(("application/x-pdf", "application/acrobat", "application/vnd.pdf", "text/pdf"), Media.PDF),
    "text/x-markdown": Media.MARKDOWN,
    "text/x-rst": Media.TEXT,
    "text/prs.fallenstein.rst": Media.TEXT,
    "text/xml": Media.XML,
    "application/rss+xml": Media.XML,
    "application/atom+xml": Media.XML,
    "application/rdf+xml": Media.XML,
    "application/x-gzip": Media.GZIP,
}
_BY_SUFFIX = {
    **dict.fromkeys(("html", "htm", "xhtml"), Media.HTML),
    **dict.fromkeys(("txt", "text", "rst"), Media.TEXT),
    **dict.fromkeys(("md", "markdown"), Media.MARKDOWN),
    "pdf": Media.PDF,
    "docx": Media.DOCX,
}
# What servers send when they do not know.
_VAGUE_TYPE = re.compile(
    r"|\*/\*|\w+/(?:x-)?(?:octet-?stream|unknown|binary|download|force-download)|application/(?:x-)?unknown-.*"
    r"|application/x-httpd-.*|text/x-server-parsed-html"
)
_UNSUPPORTED_SUFFIX = re.compile(
    r"7z|apk|avi|bmp|bz2|css|deb|dll|dmg|eot|exe|flac|gif|ico|iso|jar|jpe?g|js|json|map|mjs|mkv|mov|mp[34]|msi|og[gv]"
    r"|otf|png|pptx?|rar|rpm|svg|tar|tgz|tiff?|ttf|wasm|wav|web[mp]|whl|woff2?|xlsx?|xz|zip|zst"
)
_PDF_START = re.compile(rb"\s*%PDF-\d")
_TYPE = re.compile(r"\s*[\"']?([\w.+*-]+/[\w.+*-]+)")
_BINARY_SIGNATURE = re.compile(
    rb"\x89PNG|GIF8[79]a(?![ -~]{7})|\xff\xd8\xff|RIFF....(?:WEBP|WAVE|AVI )|\x7fELF|%!PS|{\\rtf", re.S
)
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PROLOGUE = rb"(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
_HTML_FRAGMENT = re.compile(
    _PROLOGUE + rb"<(?:a|b|br|div|font|frameset|h[1-6]|iframe|link|main|meta|nav|p|script|style|table|title|ul)[\s/>]",
    re.I | re.S,
)
_FEED = re.compile(
    _PROLOGUE + rb"(?:<!doctype[^>\[]*(?:\[.*?\]\s*)?>" + _PROLOGUE + rb")?"
    rb"<(?:[\w.-]+:)?(?:urlset|sitemapindex|rss|feed|rdf)[\s/>]",
    re.I | re.S,
)
_SITEMAP_ROOT = re.compile(rb"<(?:urlset|sitemapindex)[\s>]")
_SNIFFED_BYTES = 4096


def size_limit(content_type: str | None, url: str, limits: Limits, may_be_sitemap: bool) -> int:
    """The most bytes worth downloading: 0 for what is certainly unsupported."""
    name, suffix = type_name(content_type), _suffix(url)
    declared, named = _BY_TYPE.get(name), _BY_SUFFIX.get(suffix)
    if named in (Media.PDF, Media.DOCX) or declared in (Media.PDF, Media.DOCX):
        return limits.document_bytes
    if declared in PAGE_MEDIA:
        is_large_sitemap = may_be_sitemap and (declared is not Media.HTML or _is_named_like_sitemap(url))
        return limits.document_bytes if is_large_sitemap else limits.page_bytes
    if declared is Media.XML:  # may turn out to be XHTML
        return limits.document_bytes if may_be_sitemap else limits.page_bytes
    if may_be_sitemap and (declared is Media.GZIP or _is_named_like_sitemap(url)):
        return limits.document_bytes
    if _VAGUE_TYPE.fullmatch(name):
        is_other = _UNSUPPORTED_SUFFIX.fullmatch(suffix) or (suffix == "gz" and not may_be_sitemap)
        return 0 if is_other else max(limits.document_bytes, limits.page_bytes)
    if name == "application/msword" and suffix != "doc":  # often said of DOCX
        return limits.document_bytes
    return limits.page_bytes if named and not name.startswith(("image/", "audio/", "video/")) else 0


def type_name(content_type: str | None) -> str:
    """The type without its parameters, or "" if the header names none."""
    match = _TYPE.match(content_type or "")
    return match[1].lower() if match else ""


def sniff(content: bytes, content_type: str | None, url: str) -> Media | None:
    """Signatures outrank the declared type, which outranks the URL. None means unsupported."""
    name, suffix = type_name(content_type), _suffix(url)
    declared, named = _BY_TYPE.get(name), _BY_SUFFIX.get(suffix)
    head = _ascii_head(content, content_type)
    if _PDF_START.match(head) or (Media.PDF in (declared, named) and b"%PDF-" in head[:1024]):
        return Media.PDF
    if content.startswith(b"PK\x03\x04"):
        return Media.DOCX if declared is Media.DOCX or b"word/document" in content else None
    if content.startswith(b"\x1f\x8b"):
        return Media.GZIP
    if _BINARY_SIGNATURE.match(content):
        return None
    if _FEED.match(head):
        return Media.XML
    if _HTML_DOCUMENT.match(head) and Media.MARKDOWN not in (declared, named):
        return Media.HTML
    if (
        declared is Media.HTML and _is_named_like_sitemap(url) and _SITEMAP_ROOT.search(head)
    ):  # after a script's warnings
        return Media.XML
    if declared in (Media.PDF, Media.DOCX):
        return Media.HTML if _HTML_FRAGMENT.match(head) else declared  # whose parser will say what is wrong
    if len(_CONTROL_BYTES.findall(head)) > 4 + len(head) // 25:
        return Media.HTML if declared is Media.HTML and _HTML_FRAGMENT.match(head) else None
    if declared is Media.TEXT and named in PAGE_MEDIA:
        return named if named is Media.MARKDOWN or _HTML_FRAGMENT.match(head) else declared
    if declared in PAGE_MEDIA or declared is Media.XML:
        return declared
    if named in PAGE_MEDIA:
        return named
    if not (declared or _VAGUE_TYPE.fullmatch(name)) or _UNSUPPORTED_SUFFIX.fullmatch(suffix):
        return None
    return _guess_from_text(head)


def _guess_from_text(head: bytes) -> Media:
    if _HTML_FRAGMENT.match(head) or re.search(rb"(?i)<a\s[^<>]*href|</(?:p|div|title|h1|body)>", head):
        return Media.HTML
    return Media.XML if head.lstrip().startswith(b"<?xml") else Media.TEXT


def _ascii_head(content: bytes, content_type: str | None) -> bytes:
    """The first bytes, in a form in which ASCII patterns match."""
    head = content[:_SNIFFED_BYTES]
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return head[len(mark) :].decode(encoding, "ignore").encode()
    if encoding := UTF16_OPENINGS.get(head[:2], ""):
        return head.decode(encoding, "ignore").encode()
    if b"\0" in head and "utf-16" in (label := (content_type or "").lower()):
        return head.decode("utf-16be" if "utf-16be" in label else "utf-16le", "ignore").encode()
    return head


def _suffix(url: str) -> str:
    _, dot, suffix = url.partition("?")[0].rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def _is_named_like_sitemap(url: str) -> bool:
    return _suffix(url) == "xml" or url.endswith((".xml.gz", ".txt.gz")) or "sitemap" in url.lower()
