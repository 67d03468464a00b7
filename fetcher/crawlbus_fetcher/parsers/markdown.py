"""Parses Markdown by rendering it and reading the result as HTML."""

import html
import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec.structs import replace

from crawlbus_fetcher.parsers import text
from crawlbus_fetcher.parsers.base import Job, Refresh
from crawlbus_fetcher.parsers.html.parser import parse_html
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

# The renderer drops what nests deeper, and takes seconds for each megabyte. Such files are read as plain text.
_MAX_DEPTH = 100
_MAX_LENGTH = 2_000_000

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\r?\n((?:#[^\n]*\n|\r?\n)*+\w[\w-]*[ \t]*[:=].*?)\n\1[ \t]*(?:\r?\n|\Z)", re.S
)
_PROPERTY = re.compile(r"^(\w[\w-]*)[ \t]*[:=][ \t]*(?:[>|][+-]?(?=\s))?(.*(?:\n[ \t-].*)*)", re.M)
_LIST_MARK = re.compile(r"^[ \t]*- ", re.M)
# Left open, these hide the rest of a page.
_RAW_TEXT_TAG = re.compile(
    r"<(script|style|title|textarea|template|iframe|noembed|noframes|noscript|xmp|plaintext|select)(?![\w-])", re.I
)
_TAG_NAME = re.compile(r"</?([\w-]+)")
_ELEMENTS = frozenset(
    """a abbr audio b bdi bdo big blockquote br button center cite code dd del details dfn div dl dt em figcaption
    figure font h1 h2 h3 h4 h5 h6 hr i img input ins kbd label li link mark meta nobr ol p path picture pre q rp rt ruby
    s samp small source span strike strong sub summary sup svg table tbody td th thead time tr tt u ul var video
    wbr""".split()  # noqa: SIM905
)
_renderer = MarkdownIt("commonmark", {"maxNesting": _MAX_DEPTH}).enable(["table", "strikethrough"])


def parse(job: Job, directives: Directives) -> Page | Refresh:
    """Read a Markdown file, without the host's selectors: they describe an HTML template that it does not have."""
    markup = _render(text.decode_text(job.body))
    job = replace(job, content=None, ignore=None)
    page = parse_html(markup, job, directives) if markup else text.parse(job, directives)
    if isinstance(page, Page):
        page.title = page.title or text.file_name(job.body.url)
    return page


def _render(source: str) -> str | None:
    """Render Markdown as HTML, or return None if it is too long or too deep to render whole."""
    if len(source) > _MAX_LENGTH:
        return None
    head = ""
    if front_matter := _FRONT_MATTER.match(source):
        head, source = _head(front_matter[2]), source[front_matter.end() :]
    tokens = _renderer.parse(source)
    if any(token.level >= _MAX_DEPTH - 1 for token in tokens):
        return None
    closed = {name.lower() for name in re.findall(r"</([\w-]+)", source)}
    for token in tokens:
        _escape_false_tags(token, closed)
    return f"{head}<body><main>{_renderer.renderer.render(tokens, _renderer.options, {})}</main>"


def _escape_false_tags(block: Token, closed: set[str]) -> None:
    """Escape what only looks like a tag, as in "List<String>" or "the <title> element"."""
    if block.type == "html_block":
        block.content = _RAW_TEXT_TAG.sub(
            lambda tag: tag[0] if tag[1].lower() in closed else html.escape(tag[0]), block.content
        )
    tags = [(token, _TAG_NAME.match(token.content)) for token in block.children or () if token.type == "html_inline"]
    closed_here = {tag[1].lower() for _, tag in tags if tag and tag[0].startswith("</")}
    for token, tag in tags:
        if tag and (name := tag[1].lower()) not in _ELEMENTS and name not in closed_here:
            token.type = "text"


def _head(front_matter: str) -> str:
    """Turn front matter into a title and meta tags."""
    values = {
        name.lower(): html.escape(_LIST_MARK.sub("", value).strip().strip("\"'"))
        for name, value in _PROPERTY.findall(front_matter)
    }
    metas = "".join(f'<meta name="{name}" content="{value}">' for name, value in values.items() if name != "refresh")
    language = values.get("lang") or values.get("language", "")
    return f'<html lang="{language}"><title>{values.get("title", "")}</title>{metas}'
