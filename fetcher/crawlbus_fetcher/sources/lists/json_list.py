"""URLs in JSON: lists of strings or of objects, however nested, an object of named URLs, or one object to a line.

It goes token by token, since `json` would load the whole file, lose the line numbers and stop at a trailing comma.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label, scan
from crawlbus_fetcher.sources.url_list import certainty, has_web_scheme, looks_like_url, unwrap

_TOKEN = re.compile(
    r"""  "(?:[^"\\\n]++|\\.?)*+"?  |  '(?:[^'\\\n]++|\\.?)*+'?  |  //.*  |  /\*.*?(?:\*/|$)
       |  [\[\]{}:,]  |  [^\s\[\]{}:,"']+  """,
    re.VERBOSE,
)
_DEEPEST = 1000
_MOST_HELD = 1000


@dataclass
class _Container:
    is_object: bool
    lists_urls: bool = False  # of an array: each member is meant as a URL
    key: str | None = None  # of an object: the key whose value comes next
    has_url: bool = False
    fallback: Entry | None = None  # of an object: a URL under a key that does not announce one
    named: list[Entry] | None = field(default_factory=list)  # of an object: its values, while all are such URLs


def read_json(text: TextIO) -> Iterator[Entry]:
    stack: list[_Container] = []
    line = 1
    for line, token in scan(lambda: text.readline(65536), _TOKEN):
        if token in ("[", "{") and len(stack) < _DEEPEST:
            announced = not stack or is_url_label(stack[-1].key or "")
            stack.append(_Container(is_object=token == "{", lists_urls=announced))
        elif not stack or token == ":" or token.startswith(("//", "/*")):
            continue
        elif token == ",":
            stack[-1].key = None
        elif token in ("]", "}"):
            yield from _close(stack)
        elif entry := _take(stack, Entry(line, _decode(token))):
            stack[-1].has_url = True
            yield entry
        elif (named := stack[-1].named) and len(named) == _MOST_HELD:
            yield from named
            named.clear()
            stack[-1].fallback = None
    if stack:
        yield Entry(line, "", problem="the JSON breaks off here")


def _close(stack: list[_Container]) -> Iterator[Entry]:
    closed = stack.pop()
    if closed.named and not stack and not closed.has_url:
        yield from closed.named
    elif closed.fallback and not closed.has_url:
        yield closed.fallback
    if stack and closed.has_url:
        stack[-1].has_url = True


def _take(stack: list[_Container], value: Entry) -> Entry | None:
    """The value, if it is meant as a URL."""
    container = stack[-1]
    if not container.is_object:
        is_in_row = len(stack) > 1 and stack[-2].lists_urls and not stack[-2].is_object
        is_url = has_web_scheme(value.text) or (is_in_row and certainty(value.text) > 1)
        return value if value.text and (container.lists_urls or is_url) else None
    if container.key is None:
        container.key = value.text
        return value if has_web_scheme(value.text) else None
    if container.named is not None and has_web_scheme(value.text) and not is_url_label(container.key):
        container.named.append(value)
    else:
        container.named = None
    if container.key.lower() in ("url", "uri", "href", "loc"):
        return value
    elif is_url_label(container.key) and looks_like_url(value.text):
        if not container.fallback or has_web_scheme(value.text):
            container.fallback = value
    elif has_web_scheme(value.text) and not container.fallback:
        container.fallback = value
    return None


def _decode(token: str) -> str:
    if token[0] in "\"'" and (len(token) == 1 or token[-1] != token[0]):
        return token  # cut short, and its quote keeps it from passing as a URL
    try:
        return unwrap(json.loads(token) if token[0] == '"' and "\\" in token else token).encode().decode()
    except ValueError:
        return ascii(token)
