"""Resolves the links of one page."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote_from_bytes

from crawlbus_shared.items import Outlink
from crawlbus_shared.urls import normalize

MAX_LINK_TEXT_LENGTH = 200
_MAX_CACHED_LENGTH = 300
_MAX_PARENT_STEPS = 12
_PLAIN_PATH = re.compile(r"[\w./-][^:]*|https?://[\w\[].*", re.S)
# Most links of a manual: "../" any number of times, and then names in which no character needs any treatment.
_SIMPLE_PATH = re.compile(r"((?:\.\./)*+)((?:[\w-][\w.-]*+/?)++)", re.ASCII)
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")
_QUERIES_IN_UTF8 = ("utf", "replacement", "x-user-defined")  # Python has no codec for the last two
_SAFE_IN_QUERY = bytes(range(0x21, 0x7F)).translate(None, b"#&")

_normalize_cached = lru_cache(maxsize=16384)(normalize)


class LinkResolver:
    """Resolves hrefs against a page's base URL, with shortcuts for the common kinds."""

    def __init__(self, url: str, base_href: str | None = None, encoding: str = "utf-8") -> None:
        self._legacy_encoding = None if encoding.startswith(_QUERIES_IN_UTF8) else encoding
        self._own_url = (own_url := normalize(url)) or url
        base = normalize(base_href, url) if base_href else None
        self._base = self._directory = (base or url).partition("#")[0]
        if self._base.count("/") >= 3:
            self._directory = self._base.partition("?")[0].rpartition("/")[0] + "/"
        self._folders = _parent_folders(self._directory) if base or own_url == url else {}

    def resolve(self, href: str) -> str | None:
        """Return the normalised URL, or None if it cannot be crawled."""
        if (simple := _SIMPLE_PATH.fullmatch(href)) and (folder := self._folders.get(simple[1])):
            return folder + simple[2]
        if self._legacy_encoding and not href.isascii():
            href = _encode_query(self._legacy_encoding, href)
        if len(href) > _MAX_CACHED_LENGTH:
            return normalize(href, self._base)
        # A path means the same on every page of a directory, so those pages share the cache's entry.
        return _normalize_cached(href, self._directory if _PLAIN_PATH.fullmatch(href) else self._base)

    def outlinks(self, found: Iterable[tuple[str, str]]) -> list[Outlink]:
        """Turn pairs of href and text into distinct links to other pages, in order."""
        resolve, own_url = self.resolve, self._own_url
        links = [Outlink(target, text) for href, text in found if (target := resolve(href)) and target != own_url]
        return list(dict.fromkeys(links))

    def resolve_other_page(self, href: str) -> str | None:
        """Resolve an href, but return None if it leads to this page."""
        target = self.resolve(href)
        return None if target == self._own_url else target


@lru_cache(maxsize=256)
def _parent_folders(directory: str) -> dict[str, str]:
    """Map "", "../", "../../" and so on to the folders that they lead to."""
    depth = min(directory.count("/") - 3, _MAX_PARENT_STEPS)
    return {"../" * steps: directory.rsplit("/", steps + 1)[0] + "/" for steps in range(depth + 1)}


def _encode_query(encoding: str, href: str) -> str:
    """Percent-encode the query in the page's encoding, as browsers do. The path stays UTF-8."""

    def escape(run: re.Match[str]) -> str:
        return quote_from_bytes(run[0].encode(encoding, "xmlcharrefreplace"), _SAFE_IN_QUERY)

    path, mark, query = href.partition("?")
    return path + mark + _NON_ASCII_RUN.sub(escape, query)
