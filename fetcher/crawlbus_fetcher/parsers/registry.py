"""Finds the parser for a body's format in the table of formats, and runs it. A parser is imported on first use."""

import traceback
from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias

from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.parsers.base import (
    Body,
    Document,
    Job,
    Parsed,
    ParseError,
    Refresh,
    Sitemap,
    Unreadable,
    too_large,
)
from crawlbus_fetcher.parsers.dates import header_change
from crawlbus_fetcher.parsers.mime import GZIP, XML, media_type_of, sniff
from crawlbus_fetcher.parsers.names import name_of
from crawlbus_fetcher.parsers.robots_meta import Directives, read_canonical
from crawlbus_fetcher.parsers.sitemaps import gunzip, read_text_sitemap, read_xml_sitemap
from crawlbus_fetcher.parsers.text import clean_line, language_tag
from crawlbus_shared.formats import FORMATS, HTML, TEXT, Format
from crawlbus_shared.items import Page
from crawlbus_shared.urls import normalize

# A parser adds the robots directives that it finds in the body to those of the headers. It names any
# part that it cannot read in the page's `unread`, and raises ParseError if it can read nothing.
Parser: TypeAlias = Callable[[Job, Directives], Page | Refresh]


def parse(job: Job) -> Parsed:
    """Parse any body. If that fails, return the reason, with the traceback of the exception behind it."""
    try:
        return _parse(job)
    except ParseError as error:
        return Unreadable(error.reason, str(error), traceback.format_exc() if error.__cause__ else "")
    except MemoryError:
        return Unreadable("too-large", "Parsing it needs more memory than a parser may use.")
    except BaseException as error:  # a panic in a library that is written in Rust is no Exception
        return Unreadable("failed", f"Its parser gave up: {clean_line(ascii(error))}.", traceback.format_exc())


def _parse(job: Job) -> Parsed:
    body = job.body
    found = sniff(body.content, body.content_type, body.url)
    if body.may_be_sitemap and (sitemap := _parse_sitemap(body, found, job.limits.document_bytes)) is not None:
        return sitemap
    if found is None or found in (XML, GZIP):
        raise ParseError("unsupported", _explain_unsupported(body, found))
    if len(body.content) > (limit := getattr(job.limits, found.size_limit)):
        raise too_large(found.size_limit, limit)

    directives = Directives(job.agent)
    for header in body.robots_tags:
        directives.read_header(header)
    parser: Parser = import_module(f"{__package__}.{found.parser}").parse
    page = parser(job, directives)
    if isinstance(page, Refresh):
        return page
    if found is not HTML:  # the default, which messages leave out
        page.content_type = found.media_type
        page.file_name = name_of(body)
    page.size = len(body.content)
    page.language = page.language or language_tag(body.language)
    if page.canonical is None and (canonical := read_canonical(body.link or "")):
        page.canonical = normalize(canonical, body.url)
    page.modified = page.modified or header_change(body.last_modified, body.date)
    document = Document(page, None if "noindex" in job.disregard else directives.noindex, [], directives.is_sign_in)
    document.forge, document.says_noindex = directives.forge, bool(directives.noindex)
    if directives.nofollow and "nofollow" not in job.disregard:
        document.unfollowed, page.links = [link.url for link in page.links], []
    return document


def _parse_sitemap(body: Body, found: Format | None, limit: int) -> Sitemap | None:
    content, content_type = body.content, body.content_type
    if found is GZIP:
        content, content_type = gunzip(content, limit), None
        found = sniff(content, None, "")
    if found not in (XML, TEXT, HTML):
        return None
    _, text = html_to_unicode(content_type, content)
    sitemap = None
    if found is XML or body.url.endswith((".xml", ".gz")):
        sitemap = read_xml_sitemap(text, body.url)
    if sitemap is None and (found is TEXT or "<" not in text):
        sitemap = read_text_sitemap(text, body.url)
    if sitemap is not None and len(content) > limit:
        raise too_large("document_bytes", limit)
    return sitemap


def _explain_unsupported(body: Body, found: Format | None) -> str:
    if found is None:
        names = ", ".join(entry.name for entry in FORMATS)
        return f"Its format is none of {names} (its content type is {media_type_of(body.content_type) or 'missing'})."
    if body.may_be_sitemap:
        return f"It is {found.label}, but not a sitemap or a feed."
    return f"It is {found.label}, which is read only as a sitemap or feed that is a seed or is named as a sitemap."
