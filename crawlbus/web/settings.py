"""The `[serve]` table."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Annotated

from crawlbus_shared.errors import ListEntryError, SettingError
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import normalize, normalize_typed, origin_of

MIN_TOKEN_LENGTH = 16


@dataclass
class ServeSettings:
    """The web front end."""

    host: Annotated[str, setting("The address to listen on; 0.0.0.0 is every IPv4 address.", min_length=1)] = (
        "127.0.0.1"
    )
    port: Annotated[int, setting("The port to listen on; 0 takes any free one.", ge=0, le=65535)] = 8080
    token: (
        Annotated[str, setting("Opens all that is not search, and the metrics port (CRAWLBUS_TOKEN).", secret=True)]
        | None
    ) = field(default=None, repr=False)
    server_name: Annotated[list[str], setting("A name that people reach the server by.")] = field(default_factory=list)
    allow_origin: Annotated[list[str], setting("A site whose scripts may search and read pages; * is any.")] = field(
        default_factory=list
    )
    title: Annotated[str, setting("The name at the top of each page.", min_length=1)] = "crawlbus"
    groups_header: Annotated[str, setting("The header in which a sign-in proxy lists the asker's groups.")] | None = (
        None
    )
    trusted_proxies: Annotated[list[str], setting("The addresses or networks that `groups_header` counts from.")] = (
        field(default_factory=list)
    )
    log_searches: Annotated[bool, setting("Counts what people search for, with no address or identity.")] = False
    workers: (
        Annotated[
            int,
            setting("How many searches start at once, each in a process. By default one for each core, up to 8.", ge=1),
        ]
        | None
    ) = None
    search_timeout: Annotated[float, setting("The seconds after which a search is stopped.", gt=0)] = 20.0

    def __post_init__(self) -> None:
        self.host = self.host.strip().strip("[]")
        if not re.fullmatch(r"[\w.-]+|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,}(%\w+)?", self.host):
            raise SettingError("host", "give an address or a name alone, such as 0.0.0.0; the port has its own key")
        if self.token is not None:
            self.token = self.token.strip()
            if len(self.token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", self.token):
                problem = (
                    f"use {MIN_TOKEN_LENGTH} or more ASCII characters with no space, as from `openssl rand -hex 16`"
                )
                raise SettingError("token", problem)
        if self.groups_header is not None and not re.fullmatch(r"[\w-]+", self.groups_header, re.ASCII):
            raise SettingError("groups_header", "give the header's name alone, such as X-Forwarded-Groups")
        if self.groups_header and not self.trusted_proxies:
            raise SettingError(
                "groups_header", 'also give the address of the proxy, as trusted_proxies = ["127.0.0.1"]'
            )
        self.trusted_proxies = [_network(address) for address in self.trusted_proxies]
        self.server_name = [_server_name(name) for name in self.server_name]
        self.allow_origin = [_origin(origin) for origin in self.allow_origin]


def _server_name(text: str) -> str:
    """Returns the host name in the text, which may also hold a port or be a whole URL."""
    if "*" in text or not (url := normalize_typed(text)):
        raise ListEntryError("server_name", f"'{text}' is not a host name; write it like search.example.org", text)
    return re.sub(r":\d+$", "", url.split("/")[2]).rstrip(".")


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        problem = f"'{text}' is not an IP address or network; write it like 10.0.0.5 or 10.0.0.0/24"
        raise ListEntryError("trusted_proxies", problem, text) from None


def _origin(text: str) -> str:
    """Returns the origin as a browser spells it."""
    if text.strip() == "*":
        return "*"
    if "*" in text or not (url := normalize(text)):
        raise ListEntryError("allow_origin", f"'{text}' is not an origin; write it like https://docs.example.org", text)
    return origin_of(url)
