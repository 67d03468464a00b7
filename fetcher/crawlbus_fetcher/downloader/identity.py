"""Builds the headers that identify the crawler to one host."""

import base64
import re
from collections.abc import Mapping

from crawlbus_fetcher.downloader.compression import ACCEPT_ENCODING
from crawlbus_fetcher.hosts import HostSettings

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ORDINARY_HEADER = re.compile(r"accept.*|user-agent|host|referer|origin|from|cache-control|connection|dnt", re.I)


class Identity:
    """Holds the headers and cookies configured for a host, and the secrets among them."""

    def __init__(self, host: str, settings: HostSettings, user_agent: str) -> None:
        configured = {name.title(): value.strip() for name, value in settings.headers.items()}
        cookies = _split_cookies(configured.pop("Cookie", "")) | settings.cookies
        if settings.sends_basic:
            pair = f"{settings.username}:{settings.password or ''}"
            configured["Authorization"] = f"Basic {base64.b64encode(to_bytes(pair)).decode()}"
        defaults = {"Host": host, "User-Agent": user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        self.headers = {name.encode(): to_bytes(value.strip()) for name, value in (defaults | configured).items()}
        self._configured = frozenset(configured)
        self.cookies = {name: value.strip() for name, value in cookies.items()}

        values = [value for name, value in configured.items() if not _ORDINARY_HEADER.fullmatch(name)]
        tokens = [value.rpartition(" ")[2] for value in values]  # without "Bearer"
        secrets = [*tokens, *cookies.values(), settings.password or ""]
        self.secrets = tuple(secret for secret in secrets if len(secret) > 2)  # "1" or "en" would match anything

    def merge(self, given: Mapping[str, str]) -> tuple[dict[bytes, bytes], dict[str, str]]:
        """Adds a request's own headers and cookies to the host's. Where both have one, the configured one stays."""
        headers, cookies = self.headers.copy(), self.cookies
        for name, value in given.items():
            if (name := name.title()) == "Cookie":
                cookies = _split_cookies(value) | cookies
            elif name not in self._configured:
                headers[name.encode()] = value.strip(" ").encode()
        return headers, cookies


def _split_cookies(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition("=") for pair in header.split(";") if pair.strip())
    return dict((name, value) if equals else ("", name) for name, equals, value in pairs)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # the environment may hold bytes that are not UTF-8
