"""Reads robots directives, refreshes and canonical links from meta tags and headers."""

import re
from dataclasses import dataclass

from crawlbus_fetcher.parsers.base import Forge

# In X-Robots-Tag, any other word before a colon is the name of a crawler.
_RULES_WITH_VALUES = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})
_AGENT_PREFIX = re.compile(r"\s*(\*|\d*[a-z][\w.-]*)(?:/[\w.]*)?\s*:(.*)", re.S)
_REFRESH = re.compile(r"\s*(?=[\d.])(\d*)[\d.]*(?:\s*[;,]\s*|\s+)(?:url\s*=\s*)?(.*)", re.I | re.S)
_LINK = re.compile(r'<([^<>]*+)>((?:[^<"]|"[^"]*+")*+)')
_RELATIONS = re.compile(r""";\s*rel\s*=\s*(?:"([^"]*)|'?([\w-]+))""", re.I)


@dataclass
class Directives:
    """Collects the noindex and nofollow directives that apply to our crawler."""

    agent: str  # our name, in lower case
    noindex: str | None = None  # a sentence that names the directive
    nofollow: bool = False
    is_sign_in: bool = False  # no directive, but it keeps a page out like one
    forge: Forge | None = None  # no directive, but it decides which links are followed

    def read_header(self, value: str) -> None:
        is_for_us = True
        for rule in value.lower().split(","):
            if (match := _AGENT_PREFIX.match(rule)) and match[1] not in _RULES_WITH_VALUES:
                is_for_us, rule = match[1] in (self.agent, "robots", "*"), match[2]
            if is_for_us:
                self._apply(rule, "The X-Robots-Tag header")

    def read_meta(self, name: str, content: str) -> None:
        if name in ("robots", self.agent):
            self._apply(content.lower(), f'The page\'s <meta name="{name}"> tag')

    def _apply(self, rules: str, origin: str) -> None:
        words = re.split(r"[\s,;]+", re.sub(r"\s*:\s*", ":", rules))  # max-image-preview: none is one word
        for word in ("none", "noindex"):
            if word in words:
                self.noindex = f"{origin} says {word}."
        self.nofollow = self.nofollow or "none" in words or "nofollow" in words


def agent_name(user_agent: str) -> str:
    """Return the first token of a user agent, in lower case."""
    return re.split(r"[/\s;(]", user_agent, maxsplit=1)[0].lower()


def read_canonical(link_header: str) -> str | None:
    """Return the unresolved target of a Link header's first canonical link (RFC 8288)."""
    for target, parameters in _LINK.findall(link_header):
        relations = _RELATIONS.search(parameters)
        if relations and "canonical" in "".join(relations.groups("")).lower().split():
            return str(target)
    return None


def read_refresh(value: str) -> tuple[float, str] | None:
    """Return the delay in seconds and the unresolved target of a refresh, as the HTML standard reads them."""
    match = _REFRESH.match(value)
    if match is None:
        return None
    target = match[2].strip()
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return float(match[1] or 0), target
