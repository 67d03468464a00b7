"""URLs in markup: a sitemap, a feed, or a browser's exported bookmarks.

Browsers and people leave a bare & in such URLs. XML parsers then drop the parameter, and html.parser turns &region
into ®ion, so the few tags that matter are picked out here.
"""

import html
import re
from collections.abc import Iterator
from typing import TextIO

from crawlbus_fetcher.sources.lists.entries import Entry, scan
from crawlbus_fetcher.sources.url_list import unwrap

_TOKEN = re.compile(
    r"""  <!--.*?(?:-->|\Z)  |  <!\[CDATA\[.*?(?:\]\]>|\Z)
       |  <(?: ="[^"\n]*+(?:"|\Z) | [^<>] )*+>?  # a bookmarklet's quoted code may hold < and >
       |  [^<]+  """,
    re.DOTALL | re.VERBOSE,
)
_TAG = re.compile(r"<(/?)([\w:-]+)")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});")


def read_markup(text: TextIO) -> Iterator[Entry]:
    url_tag = None  # the element whose text is a URL
    in_feed_item = is_feed = False
    opened: Entry | None = None
    for line, token in scan(lambda: text.read(65536), _TOKEN):
        if not (tag := _TAG.match(token)):
            if opened:
                opened = opened._replace(text=opened.text + _text_of(token))
            continue
        closing, name = tag[1], tag[2].lower()
        if opened and closing:
            yield opened._replace(text=unwrap(opened.text))
            opened = None
        elif name in ("item", "entry"):
            in_feed_item = not closing
        elif closing:
            continue
        elif url_tag is None and name.endswith(("urlset", "sitemapindex")):
            url_tag = name[: name.find(":") + 1] + "loc"  # with the root's prefix, so not image:loc
        elif name in ("rss", "feed", "rdf:rdf"):
            is_feed = True
        elif (name == "link" and in_feed_item and "href" in token) or (name == "a" and not is_feed):
            yield from _linked(line, token, name)
        elif name == url_tag or (name == "link" and in_feed_item):
            opened = Entry(line, "")
    if opened:
        yield Entry(opened.line, "", problem="the file breaks off here")


def _linked(line: int, tag: str, name: str) -> Iterator[Entry]:
    attributes = {key.lower(): value for key, value in _ATTRIBUTE.findall(tag)}
    if "href" in attributes and (name == "a" or unwrap(attributes.get("rel", "alternate")) == "alternate"):
        target = unwrap(_text_of(attributes["href"]))
        # A relative link such as notes.md must not be taken for a host.
        yield Entry(line, target if ":" in target or target.startswith(("/", "www.")) else f"./{target}")


def _text_of(token: str) -> str:
    if token.startswith("<![CDATA["):
        return token.removeprefix("<![CDATA[").removesuffix("]]>")
    return "" if token.startswith("<!--") else _ENTITY.sub(lambda entity: html.unescape(entity[0]), token)
