"""Markdown, which is rendered and then read as HTML."""

import html
import re

from markdown_it import MarkdownIt

# The renderer drops what nests deeper, and takes seconds for each megabyte. Such files are read as plain text.
_DEEPEST = 100
_MOST_CHARACTERS = 2_000_000

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(\w[\w-]*[ \t]*[:=].*?)\n\1[ \t]*(?:\r?\n|\Z)", re.S)
_PROPERTY = re.compile(r"^(\w[\w-]*)[ \t]*[:=](.*)", re.M)
_renderer = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable(["table", "strikethrough"])


def render_markdown(source: str) -> str | None:
    """None if the file cannot be rendered whole."""
    if len(source) > _MOST_CHARACTERS:
        return None
    head = ""
    if front_matter := _FRONT_MATTER.match(source):
        head, source = _head(front_matter[2]), source[front_matter.end() :]
    tokens = _renderer.parse(source)
    if any(token.level >= _DEEPEST - 1 for token in tokens):
        return None
    return f"{head}<body><main>{_renderer.renderer.render(tokens, _renderer.options, {})}</main>"


def _head(front_matter: str) -> str:
    values = {name.lower(): html.escape(value.strip().strip("\"'")) for name, value in _PROPERTY.findall(front_matter)}
    metas = "".join(f'<meta name="{name}" content="{value}">' for name, value in values.items() if name != "refresh")
    language = values.get("lang") or values.get("language", "")
    return f'<html lang="{language}"><title>{values.get("title", "")}</title>{metas}'
