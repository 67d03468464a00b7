"""Repairs markup that lxml would lose or read differently from a browser."""

import re
from collections import Counter
from html import escape
from typing import Any

from lxml import etree

# Browsers read on after </html> and </body>, take </br> for <br>, and end a word even at a stray </p>.
_MISLEADING_END_TAGS = re.compile(rb"</(?:(p)>|(?:[hH](?i:tml)|[bB](?i:ody|(r)))(?:\s[^<>]*+)?>)")
_REPLACEMENTS = {None: b"", 1: b"</p> ", 2: b"<br>"}
_TITLE_END = re.compile(rb"</title", re.I)
_TITLE = re.compile(rb"<title>[^<]*", re.I)
_IFRAME = re.compile(rb"<iframe\b[^<>]*+>", re.I)
_IFRAME_END = re.compile(rb"</iframe", re.I)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.S)
_TAG = re.compile(rb"</([a-z][^\s/<>]*+)[^<>]*+>|<([a-z][^\s/<>]*+)", re.I)


def repair(html: str, *, is_xml: bool) -> bytes:
    """Return the repaired markup as UTF-8."""
    if is_xml:
        html = _CDATA.sub(lambda section: escape(section[1]), html)
    markup = html.encode(errors="replace").replace(b"\0", b"")
    markup = _MISLEADING_END_TAGS.sub(lambda tag: _REPLACEMENTS[tag.lastindex], markup)
    if not _TITLE_END.search(markup):
        markup = _TITLE.sub(rb"\g<0></title>", markup, count=1)
    if _IFRAME.search(markup) and not _IFRAME_END.search(markup):
        markup = _IFRAME.sub(rb"\g<0></iframe>", markup)
    return b"<!doctype html>" + (markup or b"<p>")


def remove_stray_end_tags(markup: bytes) -> bytes:
    """Remove end tags that close nothing, for which lxml takes quadratic time on a deeply nested page."""
    unclosed = Counter[bytes]()

    def keep(tag: re.Match[bytes]) -> bytes:
        name = (tag[1] or tag[2]).lower()
        if tag[1] and not unclosed[name]:
            return b""
        unclosed[name] += -1 if tag[1] else 1
        return tag[0]

    return _TAG.sub(keep, markup)


def event_parser(target: Any) -> Any:
    """Make a parser that calls the target's `start`, `end` and `data` methods, at any depth of nesting."""
    return etree.HTMLParser(encoding="utf-8", huge_tree=True, target=target)
