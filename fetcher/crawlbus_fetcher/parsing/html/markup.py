"""Hands markup to lxml, first mending what it would lose or read differently from a browser."""

import re
from typing import Any

from lxml import etree

# Browsers read on after the first two, and take the third for <br>.
_MISLEADING_END_TAGS = re.compile(rb"</(?:html|body|(br))(?:\s[^<>]*+)?>", re.I)
_TITLE_END = re.compile(rb"</title", re.I)
_TITLE = re.compile(rb"<title>[^<]*", re.I)


def repaired(html: str) -> bytes:
    """The markup as UTF-8."""
    markup = html.encode(errors="replace").replace(b"\0", b"")
    markup = _MISLEADING_END_TAGS.sub(lambda tag: b"<br>" if tag[1] else b"", markup)
    markup = markup.replace(b"</p>", b"</p> ")  # even a stray one ends a word
    if not _TITLE_END.search(markup):
        markup = _TITLE.sub(rb"\g<0></title>", markup, count=1)
    return b"<!doctype html>" + (markup or b"<p>")


def send_events(markup: bytes, target: Any) -> None:
    """Calls the target's `start`, `end` and `data` methods, at any depth of nesting."""
    etree.fromstring(markup, etree.HTMLParser(encoding="utf-8", huge_tree=True, target=target))
