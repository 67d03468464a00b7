"""Defines the `[hosts."NAME"]` tables: settings for single hosts, and their synonyms."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from crawlbus_fetcher.fields import check_selector
from crawlbus_fetcher.settings import Render
from crawlbus_shared.errors import ListEntryError, SettingError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import absolute, host_of, normalize

RobotsRule: TypeAlias = Literal["robots.txt", "noindex", "nofollow"]
Auth: TypeAlias = Literal["basic", "digest", "ntlm", "negotiate"]

_NAME_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+\]|[^\s/\\?#:@*]+)(?::(\d{1,5}))?")
_SCHEME_OF_PORT = {"80": "http", "443": "https"}
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING_HEADERS = ("content-length", "transfer-encoding", "upgrade")
_NEEDS = {
    "login": ("username", "password"),
    "token_url": ("client_id", "client_secret"),
    "client_id": ("token_url",),
    "client_secret": ("token_url",),
    "scope": ("token_url",),
    "client_key": ("client_cert",),
}


@dataclass
class HostSettings:
    """Settings for one host. A name without a port covers ports 80 and 443."""

    delay: Annotated[float, setting("Overrides fetcher.delay for this host.", ge=0, le=86400)] | None = None
    per_host: Annotated[int, setting("Overrides fetcher.per_host for this host.", ge=1)] | None = None
    synonyms: Annotated[list[str], setting("Other names of this host. Links to them are read as links to it.")] = field(
        default_factory=list
    )
    content: Annotated[str, setting("A CSS selector for the main content of this host's pages.")] | None = None
    ignore: Annotated[str, setting("A CSS selector for the parts of a page to leave out of its text.")] | None = None
    render: Annotated[Render, setting("Overrides fetcher.render for this host.")] | None = None
    username: Annotated[str, setting("The user name for `login`, or else for `auth`.")] | None = None
    password: Annotated[str, setting("That user's password.", secret=True)] | None = field(default=None, repr=False)
    headers: Annotated[dict[str, str], setting("Headers sent to this host alone.", secret=True)] = field(
        default_factory=dict, repr=False
    )
    cookies: Annotated[dict[str, str], setting("Cookies sent to this host alone.", secret=True)] = field(
        default_factory=dict, repr=False
    )
    verify_tls: Annotated[bool, setting("Check this host's certificate. Prefer http.ca_file to false.")] = True
    disregard: Annotated[list[RobotsRule], setting("The rules for robots to disregard, on a host of your own.")] = (
        field(default_factory=list)
    )
    login: Annotated[str, setting("The URL of the sign-in form that takes username and password.")] | None = None
    auth: Annotated[Auth, setting("The kind of HTTP authentication, for a host without `login`.")] = "basic"
    cookie_file: Annotated[Path, setting("Cookies exported from a browser, in Netscape's format or JSON.")] | None = (
        None
    )
    client_cert: Annotated[Path, setting("A PEM file with the certificate to show to this host.")] | None = None
    client_key: Annotated[Path, setting("A PEM file with its key, if that is not in client_cert.")] | None = None
    token_url: Annotated[str, setting("The URL that gives OAuth 2 tokens for client credentials.")] | None = None
    client_id: Annotated[str, setting("The client's name at token_url.")] | None = None
    client_secret: Annotated[str, setting("The client's secret.", secret=True)] | None = field(default=None, repr=False)
    scope: Annotated[str, setting("The OAuth scopes to ask for, with spaces between them.")] | None = None

    def __post_init__(self) -> None:
        check_selector("content", self.content)
        check_selector("ignore", self.ignore)
        _check_fields("headers", self.headers)
        _check_fields("cookies", self.cookies)
        if self.password is not None and self.username is None:
            raise SettingError("password", "a password needs a username beside it")
        if ":" in (self.username or "") and not self.login:
            raise SettingError("username", "a user name cannot hold a colon; put the password in the key password")
        for name in self.headers:
            if name.lower() in _FRAMING_HEADERS:
                raise SettingError("headers", f"{name} belongs to the connection and cannot be set; remove it")
            if name.lower() == "authorization" and self.username is not None and not self.login:
                raise SettingError("headers", "give either a username or an Authorization header, not both")
            if name.lower() == "authorization" and (self.token_url or self.auth != "basic"):
                raise SettingError("headers", "the sign-in writes the Authorization header; remove it")
        if any(";" in value for value in self.cookies.values()):
            raise SettingError("cookies", 'a value holds a semicolon; list each cookie, as in { a = "1", b = "2" }')
        self._check_sign_in()

    @property
    def login_url(self) -> str | None:
        return absolute(self.login) if self.login else None

    @property
    def signs_in(self) -> bool:
        """Tells whether requests need more than fixed headers."""
        return bool(self.login or self.token_url or self.cookie_file or self.auth != "basic")

    @property
    def sends_basic(self) -> bool:
        return self.username is not None and self.auth == "basic" and not self.login

    def _check_sign_in(self) -> None:
        _check_url("login", self.login)
        _check_url("token_url", self.token_url)
        for key, needed in _NEEDS.items():
            if getattr(self, key) is not None and (missing := [name for name in needed if not getattr(self, name)]):
                raise SettingError(key, f"this needs {' and '.join(missing)} beside it, and not empty")
        if self.auth != "basic":
            if self.login or self.token_url:
                raise SettingError("auth", f"give either auth or {'login' if self.login else 'token_url'}, not both")
            if not self.password and (self.username or self.auth != "negotiate"):
                raise SettingError("auth", f"{self.auth} needs username and password beside it")
            if self.auth != "digest":
                require_extra("ntlm", "spnego", "auth")
        if self.token_url and (other := next((key for key in ("username", "cookie_file") if getattr(self, key)), None)):
            raise SettingError("token_url", f"give either token_url or {other}, not both")


def _check_url(key: str, value: str | None) -> None:
    if value is not None and not absolute(value):
        raise SettingError(key, "write a whole URL, starting with https:// or http://")
    if value and re.match(r"[^/]*//[^/?#]*@", value):
        raise SettingError(key, "the URL cannot hold a user name or password; give them in keys of their own")


def _check_fields(key: str, fields: dict[str, str]) -> None:
    for name, value in fields.items():
        if not _TOKEN.fullmatch(name):  # not quoted, since it may be a whole "Name: secret" line
            raise SettingError(key, "a name may hold only letters, digits and marks such as - and _")
        if _CONTROL_CHARACTER.search(value.strip()):
            raise SettingError(key, f"the value of {name} holds a line break or a control character; remove it")


class Hosts:
    """Settings for single hosts, and synonyms so that mirrors are crawled once.

    Only `get` and `resolve` are public API. The constructor and the other methods may change in any release.
    """

    def __init__(self, tables: dict[str, HostSettings] | None = None) -> None:
        tables = tables or {}
        self._defaults = HostSettings()
        self._named: dict[str, HostSettings] = {}
        for name, settings in tables.items():
            if self._named.setdefault(_normalize_name(name, key=name), settings) is not settings:
                raise SettingError(name, "another table names the same host; merge the two")
        self._by_host = {_without_default_port(name): settings for name, settings in self._named.items()} | self._named
        urls = (absolute(url) for table in tables.values() for url in (table.login, table.token_url) if url)
        self._sign_in_hosts = {host_of(url) for url in urls if url}
        self._main_names: dict[str, str] = {}
        for name, settings in tables.items():
            for synonym in settings.synonyms:
                self._add_synonym(synonym, name)

    def get(self, host: str) -> HostSettings:
        """Returns the table of a host, spelled as in a normalised URL, or the defaults if it has none."""
        return self._by_host.get(host, self._defaults)

    def resolve(self, url: str) -> str:
        """Returns the URL on the main host if its own host is a synonym, and otherwise unchanged."""
        if not self._main_names or (main := self._main_names.get(host_of(url))) is None:
            return url
        scheme = _SCHEME_OF_PORT.get(main.rpartition(":")[2], url.partition(":")[0])
        return f"{scheme}://{_without_default_port(main)}/{url.split('/', 3)[3]}"

    # Internal from here on.

    @property
    def has_synonyms(self) -> bool:
        return bool(self._main_names)

    @property
    def tables(self) -> dict[str, HostSettings]:
        return self._named

    def selectors(self) -> list[tuple[str, str | None, str | None]]:
        """Lists each host that has a selector, with its `content` and `ignore`, in order of name."""
        tables = sorted(self._named.items())
        return [(name, table.content, table.ignore) for name, table in tables if table.content or table.ignore]

    def at_origin(self, origin: str) -> HostSettings:
        """Returns the table whose credentials apply. Unlike `get`, one named with port 443 does not cover http."""
        scheme, _, host = origin.partition("://")
        with_port = f"{host}:{443 if scheme == 'https' else 80}"
        return self._named.get(with_port) or self._named.get(host, self._defaults)

    def is_named(self, host: str) -> bool:
        return host in self._by_host or host in self._sign_in_hosts

    def _add_synonym(self, synonym: str, table: str) -> None:
        key, main = f"{table}.synonyms", _normalize_name(table, key=table)
        host = _without_default_port(_normalize_name(synonym, key=key))
        if host != _without_default_port(main) and host in self._by_host:
            raise SettingError(key, f"{synonym} has a table of its own; move its settings here")
        if self._main_names.setdefault(host, main) != main:
            raise SettingError(key, f"{synonym} is already a synonym of {self._main_names[host]}; list it once")


def disregard_advice(reason: str) -> str:
    """Says how to crawl what is kept out for the reason "robots" or "noindex"."""
    if reason == "robots":
        return 'for a host of your own, set disregard = ["robots.txt"] under [hosts]'
    return 'for a host of your own, set disregard = ["noindex"] under [hosts], with "nofollow" if its pages say so too'


def hostname_of(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def _normalize_name(name: str, key: str) -> str:
    """Spells a host's name as URLs do (lower case, Punycode), with its port if it has one."""
    parts = _NAME_AND_PORT.fullmatch(name.strip())
    if not parts or not normalize(f"http://{parts[0]}") or not (url := normalize(f"http://{parts[1]}")):
        raise ListEntryError(
            key,
            f"'{mask_passwords(name)}' is not a host; write one name without scheme, path or wildcard, "
            "such as wiki.example.org or wiki.example.org:8443",
            name,
        )
    return f"{host_of(url)}:{int(parts[2])}" if parts[2] else host_of(url)


def _without_default_port(name: str) -> str:
    bare, _, port = name.rpartition(":")
    return bare if port in _SCHEME_OF_PORT else name
