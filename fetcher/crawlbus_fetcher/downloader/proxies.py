"""Which proxy, if any, a request goes through."""

import ipaddress
import os
import re
from urllib.parse import unquote_to_bytes

import ada_url
import httpcore

from crawlbus_shared.errors import ConfigError

PROXY_FORM = "write it like http://proxy.example.org:3128, and percent-encode any marks in a user name or password"
_NAME_AND_PORT = re.compile(r"\[(.*)\](?::(\d+))?|([^:]*):(\d+)")


def parse_proxy(text: str) -> httpcore.Proxy | None:
    """None if the text is not the address of an http or https proxy."""
    try:
        url = ada_url.URL(text if "://" in text else f"http://{text.strip()}")
    except ValueError:
        return None
    if url.protocol not in ("http:", "https:") or "@" in url.pathname + url.search + url.hash:
        return None
    address = httpcore.URL(
        scheme=url.protocol[:-1], host=url.hostname.strip("[]"), port=int(url.port) if url.port else None, target="/"
    )
    auth = (unquote_to_bytes(url.username), unquote_to_bytes(url.password)) if url.username or url.password else None
    return httpcore.Proxy(address, auth=auth)


class Proxies:
    """The `proxy` setting, or else the environment as curl reads it. NO_PROXY applies to both."""

    def __init__(self, configured: str | None) -> None:
        self._configured = configured
        self._exempt = _variable("no_proxy").lower().replace(",", " ").split()

    def choose(self, scheme: str, name: str, port: int) -> httpcore.Proxy | None:
        if any(_covers(entry, name, port) for entry in self._exempt):
            return None
        if self._configured is not None:
            return parse_proxy(self._configured) if self._configured else None
        for variable in (f"{scheme}_proxy", "all_proxy"):
            if text := _variable(variable):
                if proxy := parse_proxy(text):
                    return proxy
                raise ConfigError(f"{variable.upper()} does not name an http or https proxy; {PROXY_FORM}")
        return None


def _variable(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _covers(entry: str, name: str, port: int) -> bool:
    """Whether an entry of NO_PROXY (*, a domain, an address or a network, perhaps with a port) covers a host."""
    if parts := _NAME_AND_PORT.fullmatch(entry):
        entry, only_port = parts[1] or parts[3] or "", parts[2] or parts[4]
        if only_port and int(only_port) != port:
            return False
    try:
        return ipaddress.ip_address(name) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{name.rstrip('.')}".endswith(f".{entry.lstrip('*').strip('.')}")
