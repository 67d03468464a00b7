"""Detects the format of a body from its first bytes, its Content-Type and its URL."""

import re

import filetype
from w3lib.encoding import http_content_type_encoding, read_bom, to_unicode

from crawlbus_fetcher.settings import Limits
from crawlbus_shared.formats import FORMAT_BY_MEDIA_TYPE, FORMAT_BY_SUFFIX, FORMATS, HTML, MARKDOWN, PDF, TEXT, Format

# These are read only as sitemaps or feeds, and never become pages.
_XML_TYPES = ("application/xml", "text/xml", "application/rss+xml", "application/atom+xml", "application/rdf+xml")
XML = Format("xml", "XML", _XML_TYPES, (), "document_bytes", parser="")
GZIP = Format("gzip", "gzip data", ("application/gzip", "application/x-gzip"), (), "document_bytes", parser="")

_BY_TYPE = FORMAT_BY_MEDIA_TYPE | dict.fromkeys(XML.media_types, XML) | dict.fromkeys(GZIP.media_types, GZIP)
_PAGE_FORMATS = [entry for entry in FORMATS if entry.size_limit == "page_bytes"]
_DOCUMENT_FORMATS = [entry for entry in FORMATS if entry.size_limit == "document_bytes"]
# Other signatures can open ordinary text ("BMW" reads as a bitmap), so control bytes must give those files away.
_UNSUPPORTED_SIGNATURES = ("png", "jpg", "webp", "wav", "avi", "elf", "rtf")
# What servers send when they do not know.
_GENERIC_TYPE = re.compile(
    r"|\*/\*|\w+/(?:x-)?(?:octet-?stream|unknown|binary|download|force-download)|application/(?:x-)?unknown-.*"
    r"|application/x-httpd-.*|text/x-server-parsed-html"
)
_UNSUPPORTED_SUFFIX = re.compile(
    r"7z|apk|avi|bmp|bz2|css|deb|dll|dmg|eot|exe|flac|gif|ico|iso|jar|jpe?g|js|json|map|mjs|mkv|mov|mp[34]|msi|og[gv]"
    r"|otf|png|pptx?|e?ps|rar|rpm|svg|tar|tgz|tiff?|ttf|wasm|wav|web[mp]|whl|woff2?|xlsx?|xz|zip|zst"
)
_PDF_START = re.compile(rb"\s*%PDF-\d")
_TYPE = re.compile(r"\s*[\"']?([\w.+*-]+/[\w.+*-]+)")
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
    """Return how many bytes are worth downloading, which is 0 for an unsupported format."""
    name, suffix = media_type_of(content_type), _suffix(url)
    declared, named = _BY_TYPE.get(name), FORMAT_BY_SUFFIX.get(suffix)
    if named in _DOCUMENT_FORMATS or declared in _DOCUMENT_FORMATS:
        return limits.document_bytes
    if declared in _PAGE_FORMATS:
        is_large_sitemap = may_be_sitemap and (declared is not HTML or _is_named_like_sitemap(url))
        return limits.document_bytes if is_large_sitemap else limits.page_bytes
    if declared is XML:  # may turn out to be XHTML
        return limits.document_bytes if may_be_sitemap else limits.page_bytes
    if may_be_sitemap and (declared is GZIP or _is_named_like_sitemap(url)):
        return limits.document_bytes
    if _GENERIC_TYPE.fullmatch(name):
        is_other = _UNSUPPORTED_SUFFIX.fullmatch(suffix) or (suffix == "gz" and not may_be_sitemap)
        return 0 if is_other else max(limits.document_bytes, limits.page_bytes)
    if name == "application/msword" and suffix != "doc":  # often said of DOCX
        return limits.document_bytes
    return limits.page_bytes if named and not name.startswith(("image/", "audio/", "video/")) else 0


def media_type_of(content_type: str | None) -> str:
    """Return the media type of a Content-Type header without its parameters, or "" if it has none."""
    match = _TYPE.match(content_type or "")
    return match[1].lower() if match else ""


def sniff(content: bytes, content_type: str | None, url: str) -> Format | None:
    """Detect the format, or return None if it is unsupported. The bytes decide first, then the header, then the URL."""
    name, suffix = media_type_of(content_type), _suffix(url)
    declared, named = _BY_TYPE.get(name), FORMAT_BY_SUFFIX.get(suffix)
    head = _ascii_head(content, content_type)
    if _PDF_START.match(head) or (PDF in (declared, named) and b"%PDF-" in head[:1024]):
        return PDF
    if content.startswith(b"PK\x03\x04"):
        return _sniff_zip(content, declared, named)
    if _FEED.match(head):
        return XML
    if _HTML_DOCUMENT.match(head) and MARKDOWN not in (declared, named):
        return HTML
    signature = filetype.guess_extension(content[:_SNIFFED_BYTES])
    if signature in _UNSUPPORTED_SIGNATURES:
        return None
    if signature == "gz":
        return GZIP
    if declared is HTML and _is_named_like_sitemap(url) and _SITEMAP_ROOT.search(head):
        return XML  # after a script's warnings
    if declared in _DOCUMENT_FORMATS:
        return HTML if _HTML_FRAGMENT.match(head) else declared  # whose parser will say what is wrong
    if len(_CONTROL_BYTES.findall(head)) > 4 + len(head) // 25:
        return HTML if declared is HTML and _HTML_FRAGMENT.match(head) else None
    if declared is TEXT and named in _PAGE_FORMATS:
        return named if named is MARKDOWN or _HTML_FRAGMENT.match(head) else declared
    if declared in _PAGE_FORMATS or declared is XML:
        return declared
    if named in _PAGE_FORMATS:
        return named
    if not (declared or _GENERIC_TYPE.fullmatch(name)) or _UNSUPPORTED_SUFFIX.fullmatch(suffix):
        return None
    return _guess_from_text(head)


def _sniff_zip(content: bytes, *claimed: Format | None) -> Format | None:
    """Identify a zip file by what it holds. A damaged one goes to the parser that it claims, which names the fault."""
    import anydoc

    if suffix := anydoc.format_from_bytes(content):
        return FORMAT_BY_SUFFIX.get(suffix)
    return next((entry for entry in claimed if entry in _DOCUMENT_FORMATS and entry is not PDF), None)


def _guess_from_text(head: bytes) -> Format:
    if _HTML_FRAGMENT.match(head) or re.search(rb"(?i)<a\s[^<>]*href|</(?:p|div|title|h1|body)>", head):
        return HTML
    return XML if head.lstrip().startswith(b"<?xml") else TEXT


def _ascii_head(content: bytes, content_type: str | None) -> bytes:
    """Return the first bytes, as UTF-8 if they were UTF-16, so that ASCII patterns match."""
    head = content[:_SNIFFED_BYTES]
    if encoding := read_bom(head)[0] or (b"\0" in head and http_content_type_encoding(content_type)):
        return to_unicode(head, encoding).lstrip("\ufeff").encode()
    return head


def _suffix(url: str) -> str:
    _, dot, suffix = url.partition("#")[0].partition("?")[0].rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def _is_named_like_sitemap(url: str) -> bool:
    return _suffix(url) == "xml" or url.endswith((".xml.gz", ".txt.gz")) or "sitemap" in url.lower()
