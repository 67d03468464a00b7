"""URLs in JSON: a list of strings or of objects, an object that holds such a list, or one object to a line.

It goes token by token, since `json` would load the whole file, lose the line numbers and stop at a trailing comma.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from crawlbus_fetcher.sources.lists.entries import Entry, is_url_label, scan
from crawlbus_fetcher.sources.seeds import has_web_scheme, looks_like_url, unwrap

_TOKEN = re.compile(
    r"""  "(?:[^"\\\n]++|\\.?)*+"?  |  '(?:[^'\\\n]++|\\.?)*+'?  |  //.*  |  /\*.*?(?:\*/|$)
       |  [\[\]{}:,]  |  [^\s\[\]{}:,"']+  """,
    re.VERBOSE,
)
_DEEPEST = 1000


@dataclass
class _Container:
    is_object: bool
    lists_urls: bool = False  # of an array: each member is meant as a URL
    key: str | None = None  # of an object: the key whose value comes next
    has_url: bool = False
    fallback: Entry | None = None  # of an object: a URL under a key that does not announce one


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
    if stack:
        yield Entry(line, "", problem="the JSON breaks off here")


def _close(stack: list[_Container]) -> Iterator[Entry]:
    closed = stack.pop()
    if closed.fallback and not closed.has_url:
        yield closed.fallback
    if stack and closed.has_url:
        stack[-1].has_url = True


def _take(stack: list[_Container], value: Entry) -> Entry | None:
    """The value, if it is meant as a URL."""
    container = stack[-1]
    if not container.is_object:
        return value if value.text and (container.lists_urls or has_web_scheme(value.text)) else None
    if container.key is None:
        container.key = value.text
    elif container.key.lower() in ("url", "uri", "href", "loc"):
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
