"""Chooses the proxy, if any, that a request goes through."""

import ipaddress
import urllib.request
from urllib.parse import unquote_to_bytes

import ada_url
import httpcore

from crawlbus_shared.errors import ConfigError

PROXY_HELP = (
    "not an http, https or socks5 proxy; write it like http://proxy.example.org:3128, "
    "and percent-encode any marks in a user name or password"
)
_SCHEMES = {"http:": "http", "https:": "https", "socks:": "socks5", "socks5:": "socks5", "socks5h:": "socks5"}
_MAX_SOCKS_CREDENTIAL_BYTES = 255


def parse_proxy(text: str) -> httpcore.Proxy | None:
    """Parse a proxy's URL. Return None if it is malformed or has an unsupported scheme."""
    try:
        url = ada_url.URL(text if "://" in text else f"http://{text.strip()}")
    except ValueError:
        return None
    scheme = _SCHEMES.get(url.protocol)
    if not scheme or not url.hostname or "@" in url.pathname + url.search + url.hash:
        return None
    auth = unquote_to_bytes(url.username), unquote_to_bytes(url.password)
    if scheme == "socks5" and max(map(len, auth)) > _MAX_SOCKS_CREDENTIAL_BYTES:
        return None
    port = int(url.port) if url.port else None
    address = httpcore.URL(scheme=scheme, host=url.hostname.strip("[]"), port=port, target="/")
    return httpcore.Proxy(address, auth=auth if any(auth) else None)


class Proxies:
    """Applies the `proxy` setting, or else the environment's variables. NO_PROXY applies to both."""

    def __init__(self, configured: str | None) -> None:
        self._configured = configured
        self._environment = urllib.request.getproxies_environment()
        self._no_proxy = self._environment.get("no", "").replace(",", " ").split()

    def choose(self, scheme: str, name: str, port: int) -> httpcore.Proxy | None:
        """Return the proxy for an origin, or None for a direct connection."""
        if any(_covers(entry, name, port) for entry in self._no_proxy):
            return None
        if self._configured is not None:
            return parse_proxy(self._configured) if self._configured else None
        for key in (scheme, "all"):
            if text := self._environment.get(key, "").strip():
                if proxy := parse_proxy(text):
                    return proxy
                raise ConfigError(f"{key.upper()}_PROXY is {PROXY_HELP}")
        return None


def _covers(entry: str, name: str, port: int) -> bool:
    """Tell whether an entry of NO_PROXY covers a host. urllib knows neither networks nor `*.domain`."""
    try:
        return ipaddress.ip_address(name) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        host = f"[{name}]:{port}" if ":" in name else f"{name.rstrip('.')}:{port}"
        no_proxy = {"no": entry.removeprefix("*.").rstrip(".")}
        return bool(urllib.request.proxy_bypass_environment(host, no_proxy))  # type: ignore[attr-defined]
