"""Checks a request's host, origin and token. Header names must be in lower case."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Mapping

from crawlbus.web.sessions import Sessions
from crawlbus.web.settings import ServeSettings

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class RefusedError(Exception):
    """Raised to answer a request with an HTTP error status and a message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class AccessPolicy:
    """Decides which requests are allowed, for a server that listens on `address`."""

    def __init__(self, settings: ServeSettings, address: str, sessions: Sessions | None = None) -> None:
        self.sessions = sessions
        self._token, self._configured_names = settings.token, set(settings.server_name)
        self._proxies = [ipaddress.ip_network(network) for network in settings.trusted_proxies]
        self._proxy_headers = [*_PROXY_HEADERS, *([settings.groups_header.lower()] if settings.groups_header else [])]
        self.is_local = is_loopback(address)
        self._names = {settings.host.lower(), *self._configured_names}
        if not self.is_local:
            self._names |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}

    @property
    def has_token(self) -> bool:
        return self._token is not None

    @property
    def is_public(self) -> bool:
        """Whether other machines are meant to reach it, directly or through a proxy."""
        return not self.is_local or bool(self._configured_names)

    def check_host(self, headers: Mapping[str, str], *, is_write: bool) -> None:
        """Rejects an unknown Host header, which guards against DNS rebinding."""
        reads_under_any_name = not (self.is_local or self._configured_names or is_write)
        if not reads_under_any_name and not self._is_own_host(headers.get("host", "")):
            raise RefusedError(403, "This server is not known by that name. Start it with --server-name NAME.")

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """Rejects a cross-site request (CSRF). A browser always names the origin; a script need not."""
        site, source = headers.get("sec-fetch-site"), headers.get("origin", headers.get("referer"))
        is_own = site in (None, "same-origin", "none")
        if is_own and source is not None:
            host = source.lower().partition("://")[2].partition("/")[0]
            # A proxy may have rewritten Host.
            is_own = host == headers.get("host", "").lower() or (site == "same-origin" and self._is_own_host(host))
        if not is_own:
            raise RefusedError(403, "This request came from another site. Use this server's own form.")

    def check_operator(self, headers: Mapping[str, str], session: str = "") -> None:
        """Rejects a request that may use only search."""
        if self.is_operator(headers, session):
            return
        if self._token is None:
            raise RefusedError(403, "Only search is open here. For the rest, start the server with CRAWLBUS_TOKEN set.")
        raise RefusedError(401, "This needs the token. Sign in, or send the header Authorization: Bearer TOKEN.")

    def is_operator(self, headers: Mapping[str, str], session: str = "") -> bool:
        if self._token is None:
            return not self.is_public and not any(name in headers for name in self._proxy_headers)
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        is_signed_in = self.sessions is not None and self.sessions.is_valid(session)
        return is_signed_in or (scheme.lower() == "bearer" and self.is_token(offered))

    def is_trusted_proxy(self, address: str) -> bool:
        parsed = _parse_ip(address)
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed  # as a listener on :: sees an IPv4 client
        return parsed is not None and any(parsed in network for network in self._proxies)

    def is_token(self, offered: str) -> bool:
        return self._token is not None and _constant_time_equal(offered.strip(), self._token)

    def _is_own_host(self, host: str) -> bool:
        if not (parts := _HOST.fullmatch(host.lower())):
            return False
        name = parts["address"] or parts["name"]
        if name in self._names or f"[{name}]" in self._names or name == "localhost" or name.endswith(".localhost"):
            return True
        return is_loopback(name) if self.is_local else _parse_ip(name) is not None


def is_loopback(address: str) -> bool:
    return (parsed := _parse_ip(address)) is not None and parsed.is_loopback


def _parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _constant_time_equal(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())
