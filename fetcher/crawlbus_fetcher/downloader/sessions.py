"""Keeps cookies by RFC 6265, in small jars. One jar for all sites would slow every request, and grow without bound."""

import re
import urllib.request
from collections.abc import Callable, Mapping
from email.utils import formatdate
from functools import cache
from http.client import HTTPResponse
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import cast

import httpx

from crawlbus_fetcher.downloader.response import parse_http_date
from crawlbus_fetcher.hosts import hostname_of
from crawlbus_fetcher.lru import LruDict
from crawlbus_shared.urls import host_of

_MAX_JARS = 2000
_MAX_COOKIES = 50  # in one jar
_MAX_COOKIE_BYTES = 4096
# Servers commonly refuse a header past 8 KiB, so a flood of small cookies must stay below that. A server that sets
# large cookies accepts them back, so a jar also has room for several of its largest.
_MAX_JAR_BYTES = 7500
_MAX_LARGE_COOKIES = 8
_SIGN_IN_SCALE = 4
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_VALID_ATTRIBUTE = re.compile(r"path=/[ -~]{0,1024}|domain=.+|max-age=-?[0-9]{1,18}|expires=.+|(?:secure|httponly)=.*")
_IP_ADDRESS = re.compile(r"[\d.]+|\[.*\]")
_POLICY = DefaultCookiePolicy()


class _BoundedJar(CookieJar):
    """Evicts its oldest cookies when it holds too many, or too many bytes."""

    def __init__(self, scale: int) -> None:
        super().__init__(_POLICY)
        self._scale = scale
        self._oldest_first: list[Cookie] = []

    def set_cookie(self, cookie: Cookie) -> None:
        super().set_cookie(cookie)
        present = set(self)
        cookies = [each for each in (*self._oldest_first, cookie) if each in present and not each.is_expired()]
        sizes = [len(each.name) + len(each.value or "") for each in cookies]
        max_bytes = max(_MAX_JAR_BYTES, _MAX_LARGE_COOKIES * max(sizes, default=0))
        while len(cookies) > _MAX_COOKIES * self._scale or sum(sizes) > max_bytes * self._scale:
            del cookies[0], sizes[0]
        self._oldest_first = cookies
        self.clear()  # removing cookies one by one would leave an entry behind for each path
        for each in cookies:
            super().set_cookie(each)

    def add(self, line: str, request: urllib.request.Request) -> None:
        """Apply one Set-Cookie header."""
        headers = SimpleNamespace(get_all=lambda name, default: [line] if name == "Set-Cookie" else default)
        self.extract_cookies(cast(HTTPResponse, SimpleNamespace(info=lambda: headers)), request)


class CookieStore:
    """Keeps cookies that have a Domain in a jar for their site, and the others in a jar for their host and port.

    RFC 6265 ignores ports, but two services on one machine should not see each other's sessions.
    """

    def __init__(self, is_sign_in: bool = False) -> None:
        """A sign-in gets larger jars and, as in browsers, may set Secure cookies over http on loopback."""
        self._is_sign_in, self._scale = is_sign_in, _SIGN_IN_SCALE if is_sign_in else 1
        self._host_jars = LruDict[_BoundedJar](_MAX_JARS)
        self._site_jars = LruDict[_BoundedJar](_MAX_JARS)

    def header(self, url: str, configured: Mapping[str, str]) -> str:
        """Build a request's Cookie header. A cookie that the server has renewed replaces the configured one."""
        cookies = self.for_url(url)
        pairs = [cookie.name if cookie.value is None else f"{cookie.name}={cookie.value}" for cookie in cookies]
        renewed = {cookie.name for cookie in cookies}
        pairs += [f"{name}={value}" if name else value for name, value in configured.items() if name not in renewed]
        return "; ".join(pairs)

    def for_url(self, url: str) -> list[Cookie]:
        """List the cookies that a request for the URL carries, in their order."""
        if not (cookies := self._cookies_of(url)):
            return []
        request = urllib.request.Request(url)
        return sorted((cookie for cookie in cookies if _applies(cookie, request)), key=lambda cookie: -len(cookie.path))

    def for_scripts(self, url: str) -> list[str]:
        """Write the cookies that the page's scripts may read as Set-Cookie values."""
        cookies = [each for each in self.for_url(url) if not each.has_nonstandard_attr("httponly")]
        return [f"{each.name}={each.value or ''}; Path={each.path}{'; Secure' * each.secure}" for each in cookies]

    def has_any(self, url: str) -> bool:
        """Tell whether the URL's host has cookies, for any path."""
        return bool(self._cookies_of(url))

    def store(self, url: str, headers: httpx.Headers) -> bool:
        """Apply a response's Set-Cookie headers. Return whether any cookie was added, removed or given a new value."""
        before, request = self._values(url), urllib.request.Request(url)
        for name, value in headers.raw:
            if name.lower() == b"set-cookie":
                self._add(value.decode("ascii", errors="surrogateescape"), request)  # any bytes go back as they came
        return self._values(url) != before

    def _add(self, line: str, request: urllib.request.Request) -> None:
        pair, *rest = line.split(";")
        if len(pair.replace("=", "", 1)) > _MAX_COOKIE_BYTES or _CONTROL_CHARACTER.search(pair):
            return
        attributes, host = _valid_attributes(rest), host_of(request.full_url)
        domain, name = attributes.pop("domain", "").lower().removeprefix("."), hostname_of(host)
        if self._is_sign_in and request.type == "http" and name in _LOOPBACK:
            attributes.pop("secure", None)
        if domain and (site := _site_of(name)) and f".{domain}".endswith(f".{site}"):
            attributes["domain"], jar = domain, _jar_for(self._site_jars, site, self._scale)
        elif domain in ("", name):
            jar = _jar_for(self._host_jars, host, self._scale)
        else:
            return  # a public suffix, or another site
        jar.add("; ".join([pair, *(f"{key}={value}" if value else key for key, value in attributes.items())]), request)

    def _cookies_of(self, url: str) -> list[Cookie]:
        if not self._host_jars and not self._site_jars:
            return []
        host = host_of(url)
        cookies = _cookies_in(self._host_jars, host)
        if self._site_jars and (site := _site_of(name := hostname_of(host))):
            cookies += [each for each in _cookies_in(self._site_jars, site) if f".{name}".endswith(each.domain)]
        return [cookie for cookie in cookies if not cookie.is_expired()]

    def _values(self, url: str) -> set[tuple[str, str, str, str | None]]:
        return {(cookie.domain, cookie.path, cookie.name, cookie.value) for cookie in self._cookies_of(url)}


def _applies(cookie: Cookie, request: urllib.request.Request) -> bool:
    return _POLICY.return_ok_secure(cookie, request) and _POLICY.path_return_ok(cookie.path, request)


def _cookies_in(jars: LruDict[_BoundedJar], key: str) -> list[Cookie]:
    """List a jar's cookies. This counts as a use, so that a session outlasts the hosts that are visited once."""
    return list(jars.put(key, jars[key])) if key in jars else []


def _jar_for(jars: LruDict[_BoundedJar], key: str, scale: int) -> _BoundedJar:
    return jars.put(key, jars[key] if key in jars else _BoundedJar(scale))


def _valid_attributes(parts: list[str]) -> dict[str, str]:
    """Leave out the attributes that RFC 6265 ignores. http.cookiejar would lose the cookie over some of them."""
    pairs = ((key.strip().lower(), value.strip()) for key, _, value in (part.partition("=") for part in parts))
    attributes = {key: value for key, value in pairs if _VALID_ATTRIBUTE.fullmatch(f"{key}={value}")}
    if (expires := parse_http_date(attributes.pop("expires", ""))) is not None:
        attributes["expires"] = formatdate(min(max(expires, 0), 2**32), usegmt=True)
    return attributes


def _site_of(name: str) -> str | None:
    """Return a host's registrable domain. An address, a single label and a public suffix have none."""
    return None if _IP_ADDRESS.fullmatch(name) else _load_suffix_list()(name)


@cache
def _load_suffix_list() -> Callable[[str], str | None]:
    from publicsuffixlist import PublicSuffixList  # slow, and most crawls never meet a Domain

    return cast("Callable[[str], str | None]", PublicSuffixList().privatesuffix)
