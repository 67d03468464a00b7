"""Detects the format of a body from its first bytes, its Content-Type and its URL."""

import re

import filetype
from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.settings import Limits
from crawlbus_shared.formats import (
    CSV,
    DOC,
    FORMAT_BY_MEDIA_TYPE,
    FORMAT_BY_SUFFIX,
    FORMATS,
    HTML,
    MAIL,
    MARKDOWN,
    NOTEBOOK,
    OPENAPI,
    PDF,
    PPT,
    RTF,
    TEXT,
    XLS,
    Format,
)

# These are read only as sitemaps or feeds, and never become pages.
_XML_TYPES = ("application/xml", "text/xml", "application/rss+xml", "application/atom+xml", "application/rdf+xml")
XML = Format("xml", "XML", _XML_TYPES, (), "document_bytes", parser="")
GZIP = Format("gzip", "gzip data", ("application/gzip", "application/x-gzip"), (), "document_bytes", parser="")

_BY_TYPE = FORMAT_BY_MEDIA_TYPE | dict.fromkeys(XML.media_types, XML) | dict.fromkeys(GZIP.media_types, GZIP)
_PAGE_FORMATS = [entry for entry in FORMATS if entry.size_limit == "page_bytes"]
_DOCUMENT_FORMATS = [entry for entry in FORMATS if entry.size_limit == "document_bytes"]
_OFFICE_FORMATS = [entry for entry in FORMATS if entry.parser.startswith("office.")]
_DATA_TYPE = re.compile(r"(?:application|text)/(?:x-)?(?:json|ya?ml)")  # downloaded in case they describe an API
_DATA_SUFFIXES = ("json", "yaml", "yml")
_OLE_START = b"\xd0\xcf\x11\xe0"  # the container of the old Office formats, and of the new ones when they are encrypted
# Other signatures can open ordinary text ("BMW" reads as a bitmap), so control bytes must give those files away.
_UNSUPPORTED_SIGNATURES = ("png", "jpg", "webp", "wav", "avi", "elf")
# What servers send when they do not know.
_GENERIC_TYPE = re.compile(
    r"|\*/\*|\w+/(?:x-)?(?:octet-?stream|unknown|binary|download|force-download)|application/(?:x-)?unknown-.*"
    r"|application/x-httpd-.*|text/x-server-parsed-html"
)
_UNSUPPORTED_SUFFIX = re.compile(
    r"7z|apk|avi|bmp|bz2|css|deb|dll|dmg|eot|exe|flac|gif|ico|iso|jar|jpe?g|js|json|map|mjs|mkv|mov|mp[34]|msi|og[gv]"
    r"|otf|png|e?ps|rar|rpm|svg|tar|tgz|tiff?|ttf|wasm|wav|web[mp]|whl|woff2?|xz|zip|zst"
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
_MAIL_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++")
_MAIL_ONLY_HEADER = re.compile(rb"^(?:mime-version|message-id|received|return-path|delivered-to):", re.I | re.M)
_NOTEBOOK_KEY = re.compile(rb'"nbformat"\s*:\s*\d')
_OPENAPI_JSON = re.compile(rb'"(?:openapi"\s*:\s*"?3\.\d|swagger"\s*:\s*"?2\.0(?!\.))')
_OPENAPI_YAML = re.compile(rb"""^["']?(?:openapi|swagger)["']?: +["']?[23]\.\d""", re.M)
_YAML_START = re.compile(rb"""(?:\s|#.*|---|%YAML.*)*+["']?[a-z][\w-]*["']?:\s""")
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
    if _DATA_TYPE.fullmatch(name) or (suffix in _DATA_SUFFIXES and _GENERIC_TYPE.fullmatch(name)):
        return limits.page_bytes
    if _GENERIC_TYPE.fullmatch(name):
        is_other = _UNSUPPORTED_SUFFIX.fullmatch(suffix) or (suffix == "gz" and not may_be_sitemap)
        return 0 if is_other else max(limits.document_bytes, limits.page_bytes)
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
    starts = head, content[:_SNIFFED_BYTES]  # a server may add its charset to a file that is no text
    if any(_PDF_START.match(start) or (PDF in (declared, named) and b"%PDF-" in start[:1024]) for start in starts):
        return PDF
    if content.startswith((b"PK\x03\x04", _OLE_START)):
        return _sniff_container(content, declared, named)
    if any(start.startswith(rb"{\rtf") for start in starts):
        return RTF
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
    is_binary = len(_CONTROL_BYTES.findall(head)) > 4 + len(head) // 25
    if not is_binary and MARKDOWN not in (declared, named) and (found := _sniff_structure(content, head)):
        return found
    claimed = next((entry for entry in (declared, named) if entry in _DOCUMENT_FORMATS), None)
    if claimed in (DOC, XLS, PPT) and head and not is_binary:  # exports of web applications, and CSV from Windows
        return HTML if _guess_from_text(head) is HTML else _sniff_mislabelled(head, claimed, named)
    if claimed and (claimed is declared or claimed in (MAIL, NOTEBOOK) or is_binary):
        return HTML if _HTML_FRAGMENT.match(head) else claimed  # whose parser will say what is wrong
    if is_binary:
        return HTML if declared is HTML and _HTML_FRAGMENT.match(head) else None
    if declared is TEXT and named in _PAGE_FORMATS:
        return named if named in (MARKDOWN, CSV) or _HTML_FRAGMENT.match(head) else declared
    if declared in _PAGE_FORMATS or declared is XML:
        return declared
    if named in _PAGE_FORMATS:
        return named
    if not (declared or _GENERIC_TYPE.fullmatch(name)) or _UNSUPPORTED_SUFFIX.fullmatch(suffix):
        return None
    return _guess_from_text(head)


def _sniff_container(content: bytes, *claimed: Format | None) -> Format | None:
    """Identify a zip or OLE file by what it holds. A damaged one goes to the parser that it claims, which says so."""
    import anydoc

    is_ole = content.startswith(_OLE_START)
    if suffix := anydoc.format_from_bytes(content):
        return XLS if is_ole and suffix == "xlsx" else FORMAT_BY_SUFFIX.get(suffix)
    if is_ole and "EncryptedPackage".encode("utf-16le") in content:
        return DOC  # its real format is hidden, and any Office parser refuses it alike
    return next((entry for entry in claimed if entry in _OFFICE_FORMATS), None)


def _sniff_structure(content: bytes, head: bytes) -> Format | None:
    """Recognise the formats that are text with a structure."""
    if head.lstrip().startswith(b"{"):
        if _NOTEBOOK_KEY.search(content):
            return NOTEBOOK
        return OPENAPI if _OPENAPI_JSON.search(head) or _OPENAPI_JSON.search(content) else None
    if _YAML_START.match(head) and (_OPENAPI_YAML.search(head) or _OPENAPI_YAML.search(content)):
        return OPENAPI
    headers = _MAIL_HEADERS.match(head)
    return MAIL if headers and _MAIL_ONLY_HEADER.search(headers[0]) else None


def _sniff_mislabelled(head: bytes, claimed: Format, named: Format | None) -> Format | None:
    """Choose the format of text that goes by the name or the media type of an old Office format."""
    if _guess_from_text(head) is XML:
        return XML
    if named in _PAGE_FORMATS:
        return named
    return CSV if claimed is XLS else TEXT if named is DOC else None


def _guess_from_text(head: bytes) -> Format:
    if _HTML_FRAGMENT.match(head) or re.search(rb"(?i)<a\s[^<>]*href|</(?:p|div|title|h1|body)>", head):
        return HTML
    return XML if head.lstrip().startswith(b"<?xml") else TEXT


def _ascii_head(content: bytes, content_type: str | None) -> bytes:
    """Return the first characters as ASCII, so that patterns match in any encoding. Naming one spares the guessing."""
    _, head = html_to_unicode(f"{content_type or ''}; charset=latin1", content[:_SNIFFED_BYTES])
    return head.lstrip("\ufeff").encode("ascii", errors="replace")


def _suffix(url: str) -> str:
    _, dot, suffix = url.partition("#")[0].partition("?")[0].rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def _is_named_like_sitemap(url: str) -> bool:
    return _suffix(url) == "xml" or url.endswith((".xml.gz", ".txt.gz")) or "sitemap" in url.lower()
