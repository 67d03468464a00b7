"""Takes a body to the parser for its kind. The parsers of rarer kinds are imported when first needed."""

from crawlbus_fetcher.parsers.base import (
    Body,
    Document,
    Job,
    Parsed,
    Refresh,
    Refusal,
    Setup,
    Sitemap,
    Unreadable,
    too_large,
)
from crawlbus_fetcher.parsers.charsets import decode, decode_with_codec
from crawlbus_fetcher.parsers.html.parser import read_html
from crawlbus_fetcher.parsers.mime import PAGE_MEDIA, Media, sniff, type_name
from crawlbus_fetcher.parsers.robots_meta import Directives, read_canonical
from crawlbus_fetcher.parsers.sitemaps import gunzip, read_text_sitemap, read_xml_sitemap
from crawlbus_fetcher.parsers.text import as_phrase, file_name, language_tag, read_plain
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.items import Page
from crawlbus_shared.urls import normalize


def parse(job: Job, setup: Setup) -> Parsed:
    """Gives a result or a reason for any bytes."""
    try:
        return _parse(job, setup)
    except Refusal as refusal:
        return refusal.unreadable
    except MemoryError:
        return Unreadable("too-large", "Parsing it needs more memory than a parser may use.")
    except Exception as error:  # parsers of broken files raise all sorts
        return Unreadable("failed", f"Its parser gave up: {as_phrase(ascii(error))}.")


def _parse(job: Job, setup: Setup) -> Parsed:
    body, limits = job.body, setup.limits
    media = sniff(body.content, body.content_type, body.url)
    if body.may_be_sitemap and media and (sitemap := _read_sitemap(body, media, limits)) is not None:
        return sitemap
    if media is None or media in (Media.XML, Media.GZIP):
        raise Refusal("unsupported", _why_unsupported(body, media))
    key = "page_bytes" if media in PAGE_MEDIA else "document_bytes"
    if len(body.content) > getattr(limits, key):
        raise too_large(key, getattr(limits, key))

    directives = Directives(setup.agent)
    for header in body.robots_tags:
        directives.read_header(header)
    page = _read_page(media, job, setup, directives)
    if isinstance(page, Refresh):
        return page
    page.size = len(body.content)
    page.language = page.language or language_tag(body.language)
    if page.canonical is None and (canonical := read_canonical(body.link or "")):
        page.canonical = normalize(canonical, body.url)
    if directives.nofollow:
        page.links = []
    return Document(page, directives.noindex)


def _read_sitemap(body: Body, media: Media, limits: Limits) -> Sitemap | None:
    content, content_type = body.content, body.content_type
    if media is Media.GZIP:
        content, content_type = gunzip(content, limits.document_bytes), None
        media = sniff(content, None, "") or media
    if media not in (Media.XML, Media.TEXT, Media.HTML):
        return None
    text = decode(content, content_type, is_markup=media is not Media.TEXT)
    sitemap = None
    if media is Media.XML or body.url.endswith((".xml", ".gz")):
        sitemap = read_xml_sitemap(text, body.url)
    if sitemap is None and (media is Media.TEXT or "<" not in text):
        sitemap = read_text_sitemap(text, body.url)
    if sitemap is not None and len(content) > limits.document_bytes:
        raise too_large("document_bytes", limits.document_bytes)
    return sitemap


def _read_page(media: Media, job: Job, setup: Setup, directives: Directives) -> Page | Refresh:
    body = job.body
    if media is Media.PDF:
        from crawlbus_fetcher.parsers.pdf import read_pdf

        return read_pdf(body.content, body.url, setup.limits.document_bytes)
    if media is Media.DOCX:
        from crawlbus_fetcher.parsers.docx import read_docx

        return read_docx(body.content, body.url, setup.limits.document_bytes)
    text, codec = decode_with_codec(body.content, body.content_type, is_markup=media is Media.HTML)
    if media is Media.HTML:
        return read_html(text, job, setup, directives, codec)
    return _read_markdown(text, body, setup, directives) if media is Media.MARKDOWN else read_plain(text, body.url)


def _read_markdown(text: str, body: Body, setup: Setup, directives: Directives) -> Page | Refresh:
    from crawlbus_fetcher.parsers.markdown import render_markdown

    html = render_markdown(text)
    # The host's selectors describe its HTML template, which this file does not have.
    page = read_plain(text, body.url) if html is None else read_html(html, Job(body), setup, directives)
    if isinstance(page, Page):
        page.title = page.title or file_name(body.url)
        page.content_type = Media.MARKDOWN.value
    return page


def _why_unsupported(body: Body, media: Media | None) -> str:
    if media is not None:
        kind = "XML" if media is Media.XML else "gzip data"
        if body.may_be_sitemap:
            return f"It is {kind}, but not a sitemap or a feed."
        return f"It is {kind}, which is read only as a sitemap or feed that is a seed or is named as a sitemap."
    declared = type_name(body.content_type) or "missing"
    return f"It is not HTML, PDF, DOCX, Markdown or plain text (its content type is {declared})."
