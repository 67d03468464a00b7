"""Parses robots.txt by RFC 9309.

Protego is not used. It applies a group named `crawl` to `crawlbus`, splits groups at unknown lines and loses the
first group after a BOM; fixing that from outside means parsing the groups here, which is most of the work.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_LINE = re.compile(rb"\s*([A-Za-z_-]+(?: agent)?)(?:\s*:|\s)\s*(.*)", re.I)
_PRODUCT_TOKEN = re.compile(rb"\*(?!\S)|[\w.-]+")
_ORIGIN = re.compile(r"[A-Za-z]+://[^/?#]*")
_ESCAPE = re.compile(rb"%([0-9A-Fa-f]{2})")
_SECONDS = re.compile(rb"\d+(?:\.\d*)?|\.\d+")
_DELIMITERS = b"/?#&=+%"  # these mean something else when they are percent-encoded
_MAX_CRAWL_DELAY = 86400.0
_MISSPELLINGS = {b"dissallow": b"disallow", b"dissalow": b"disallow", b"disalow": b"disallow"}


class _Rule:
    def __init__(self, pattern: bytes, allows: bool) -> None:
        self.pattern, self.allows = pattern, allows
        self._is_anchored = pattern.endswith(b"$")
        pieces = [_normalize_escapes(piece) for piece in pattern.removesuffix(b"$").split(b"*")]
        self.length = len(b"*".join(pieces)) + self._is_anchored
        self.prefix = pieces[0]
        self._middle = [piece for piece in pieces[1:-1] if piece]
        self._last = pieces[-1] if len(pieces) > 1 else None

    def matches_after_prefix(self, target: bytes) -> bool:
        """Match the rest of the pattern without backtracking, so that no pattern can take long."""
        position = len(self.prefix)
        if self._last is None:
            return not self._is_anchored or position == len(target)
        for piece in self._middle:
            if (found := target.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return target.endswith(self._last, position) if self._is_anchored else target.find(self._last, position) >= 0


@dataclass
class _Group:
    """Collects the rules for one agent from all groups that name it."""

    is_named: bool = False
    rules: list[_Rule] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)


class RobotsRules:
    """Holds the rules, crawl delay and sitemaps that one robots.txt gives one user agent."""

    def __init__(self, content: bytes, user_agent: str) -> None:
        lines = list(_parse_lines(content))
        group = _read_group(lines, _product_token(user_agent.encode()))
        if not group.is_named:
            group = _read_group(lines, b"*")
        # The longest match wins, and Allow wins a tie.
        self._rules = sorted(group.rules, key=lambda rule: (rule.length, rule.allows), reverse=True)
        self._is_disregarded = False
        self.crawl_delay: float | None = max(group.delays, default=None)
        sitemaps = (value.decode(errors="replace") for key, value in lines if key == b"sitemap" and value)
        self.sitemaps: list[str] = list(dict.fromkeys(sitemaps))

    def disregard(self) -> None:
        """Allow every URL, with no delay. The sitemaps stay, and `to_lines` still gives the rules."""
        self._is_disregarded, self.crawl_delay = True, None

    def to_lines(self) -> bytes:
        """Return the rules that apply, as lines of a robots.txt."""
        return b"".join(b"%b: %b\n" % (b"Allow" if rule.allows else b"Disallow", rule.pattern) for rule in self._rules)

    def allows(self, url: str) -> bool:
        if not self._rules or self._is_disregarded:
            return True
        target = _path_and_query(url)
        for rule in self._rules:
            if target.startswith(rule.prefix) and rule.matches_after_prefix(target):
                return rule.allows or target == b"/robots.txt"
        return True


def _parse_lines(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each key, in lower case without hyphens, and its value. Both stay bytes, so invalid text does no harm."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    for line in content.lstrip(codecs.BOM_UTF8).splitlines():
        if match := _LINE.match(line.partition(b"#")[0].replace(b"\xc2\xa0", b" ")):
            key = match[1].lower().translate(None, b"-_ ")
            yield _MISSPELLINGS.get(key, key), match[2].strip()


def _read_group(lines: list[tuple[bytes, bytes]], agent: bytes) -> _Group:
    group = _Group()
    applies = has_rules = False
    owns_delay = has_delay = False  # the RFC knows no Crawl-delay; sites mean it for the agents just above it
    for key, value in lines:
        if key == b"useragent":
            if has_rules or has_delay:
                owns_delay = has_delay = False
            if has_rules:  # only a rule ends a list of agents
                applies = has_rules = False
            if agent and _product_token(value) == agent:
                applies = owns_delay = group.is_named = True
        elif key in (b"allow", b"disallow"):
            has_rules = True
            if applies and value:
                group.rules.append(_Rule(value, allows=key == b"allow"))
        elif key == b"crawldelay":
            if owns_delay and (seconds := _SECONDS.match(value.replace(b",", b"."))):
                group.delays.append(min(float(seconds[0]), _MAX_CRAWL_DELAY))
            has_delay = True
    return group


def _product_token(agent: bytes) -> bytes:
    match = _PRODUCT_TOKEN.match(agent)
    return match[0].lower() if match else b""


def _path_and_query(url: str) -> bytes:
    origin = _ORIGIN.match(url)
    target = url[origin.end() if origin else 0 :].partition("#")[0]
    return _normalize_escapes((target if target.startswith("/") else f"/{target}").encode(errors="replace"))


def _normalize_escapes(text: bytes) -> bytes:
    """Give rules and URLs one spelling, however either was percent-encoded."""
    return _ESCAPE.sub(_decode_escape, text) if b"%" in text else text


def _decode_escape(escape: re.Match[bytes]) -> bytes:
    byte = int(escape[1], 16)
    return escape[0].upper() if byte in _DELIMITERS else bytes([byte])
