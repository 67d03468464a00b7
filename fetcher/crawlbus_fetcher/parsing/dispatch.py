"""Takes a body to the parser for its kind."""

from crawlbus_fetcher.parsing import charsets
from crawlbus_fetcher.parsing.directives import Directives
from crawlbus_fetcher.parsing.html.page import read_html
from crawlbus_fetcher.parsing.jobs import Job, Setup
from crawlbus_fetcher.parsing.media import PAGE_MEDIA, Media, sniff, type_name
from crawlbus_fetcher.parsing.refusals import Refusal, too_large
from crawlbus_fetcher.parsing.results import Document, Parsed, Refresh, Unreadable
from crawlbus_fetcher.parsing.wording import as_phrase, language_tag


def parse(job: Job, setup: Setup) -> Parsed:
    """Gives a result or a reason for any bytes."""
    try:
        return _parse(job, setup)
    except Refusal as refusal:
        return refusal.unreadable
    except MemoryError:
        return Unreadable("too-large", "Parsing it needs more memory than a parser may use.")
    except Exception as error:  # parsers of broken files raise all sorts
        return Unreadable("failed", f"The file cannot be parsed: {as_phrase(ascii(error))}.")


def _parse(job: Job, setup: Setup) -> Parsed:
    body = job.body
    media = sniff(body.content, body.content_type, body.url)
    if media is not Media.HTML:
        raise Refusal("unsupported", f"{type_name(body.content_type)} is not supported.")
    if media in PAGE_MEDIA and len(body.content) > setup.limits.page_bytes:
        raise too_large("page_bytes", setup.limits.page_bytes)
    directives = Directives(setup.agent)
    for header in body.robots_tags:
        directives.read_header(header)
    page = read_html(charsets.decode(body.content, body.content_type, is_markup=True), job, setup, directives)
    if isinstance(page, Refresh):
        return page
    page.size = len(body.content)
    page.language = page.language or language_tag(body.language)
    if directives.nofollow:
        page.links = []
    return Document(page, directives.noindex)
