"""Cookies, kept apart by host. One shared jar would slow every request, and grow without bound."""

import re
import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crawlbus_fetcher.downloader.response import parse_http_date
from crawlbus_shared.urls import host_of, path_of

_MOST_HOSTS = 2000
_MOST_COOKIES = 50  # for one host
_LONGEST_COOKIE = 4096
_MOST_BYTES = 7500  # for one host; servers commonly refuse a header past 8 KiB
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]{1,18}")
_BLANKS = " \t"


class _Cookie(NamedTuple):
    name: str
    value: str
    path: str
    is_secure: bool
    expires: float

    def goes_to(self, url: str, now: float) -> bool:
        path = path_of(url)
        is_on_path = path == self.path or path.startswith(self.path.removesuffix("/") + "/")
        return is_on_path and self.expires > now and (url.startswith("https:") or not self.is_secure)


_Jar = dict[tuple[str, str], _Cookie]


class Cookies:
    """Follows RFC 6265, except that a cookie returns only to the host that set it, whatever its Domain.

    Text is Latin-1 throughout, so that any bytes go back as they came.
    """

    def __init__(self) -> None:
        self._jars: OrderedDict[str, _Jar] = OrderedDict()

    def header(self, url: str, configured: Mapping[str, str]) -> str:
        """The Cookie header for a request. A cookie that the server has renewed displaces the configured one."""
        jar = self._jars.get(host_of(url))
        if not jar and not configured:
            return ""
        now = time.time()
        cookies = [cookie for cookie in (jar or {}).values() if cookie.goes_to(url, now)]
        pairs = [(cookie.name, cookie.value) for cookie in sorted(cookies, key=lambda cookie: -len(cookie.path))]
        renewed = {cookie.name for cookie in cookies}
        pairs += [(name, value) for name, value in configured.items() if name not in renewed]
        return "; ".join(f"{name}={value}" if name else value for name, value in pairs)

    def has_any(self, url: str) -> bool:
        return bool(self._jars.get(host_of(url)))

    def store(self, url: str, set_cookie_lines: Iterable[str]) -> bool:
        """Returns whether any cookie came, went or changed its value."""
        host, now = host_of(url), time.time()
        jar = {key: cookie for key, cookie in self._jars.pop(host, {}).items() if cookie.expires > now}
        before = _values(jar)
        for line in set_cookie_lines:
            if cookie := _parse(line, url, now):
                jar.pop((cookie.name, cookie.path), None)
                if cookie.expires > now:
                    jar[cookie.name, cookie.path] = cookie
                    _trim(jar)
        self._jars[host] = jar
        if len(self._jars) > _MOST_HOSTS:
            self._jars.popitem(last=False)
        return _values(jar) != before


def _values(jar: _Jar) -> dict[tuple[str, str], str]:
    return {key: cookie.value for key, cookie in jar.items()}


def _trim(jar: _Jar) -> None:
    while len(jar) > _MOST_COOKIES or sum(len(c.name) + len(c.value) + len(c.path) for c in jar.values()) > _MOST_BYTES:
        del jar[next(iter(jar))]


def _parse(line: str, url: str, now: float) -> _Cookie | None:
    pair, *rest = line.split(";")
    if not pair.strip(_BLANKS) or len(pair) > _LONGEST_COOKIE or _CONTROL_CHARACTER.search(pair):
        return None
    name, value = pair.split("=", 1) if "=" in pair else ("", pair)
    attributes = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = path_of(url).rpartition("/")[0] or "/"
    return _Cookie(name.strip(_BLANKS), value.strip(_BLANKS), path, "secure" in attributes, _expiry(attributes, now))


def _expiry(attributes: dict[str, str], now: float) -> float:
    if _MAX_AGE.fullmatch(attributes.get("max-age", "")):
        return now + int(attributes["max-age"])
    date = parse_http_date(attributes.get("expires", ""))
    return float("inf") if date is None else date
