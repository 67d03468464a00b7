"""Takes a session from the cookies that curl or a browser has exported.

http.cookiejar's reader refuses much that exporters write, such as a file without its first line, and knows no JSON.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import msgspec

from crawlbus_fetcher.downloader.auth.errors import SignInError
from crawlbus_fetcher.downloader.auth.probe import Probe
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Answer
from crawlbus_fetcher.downloader.sessions import CookieStore
from crawlbus_fetcher.hosts import hostname_of
from crawlbus_shared.text_files import open_text

_MAX_LENGTH = 16 * 1024 * 1024
_EXPORT = "export the cookies again from a browser that is signed in"
# Copying a file through a terminal or a mail turns its tabs into spaces.
_ROW = re.compile(
    r"(?P<http_only>#HttpOnly_)?(?P<domain>[^#\s]\S*)\s+(?P<subdomains>TRUE|FALSE)\s+(?P<path>/\S*)\s+(?P<secure>TRUE|FALSE)"
    r"(?:\s+(?P<expires>-?\d+(?:\.\d+)?)\s+|\t\t)(?P<name>[^\t]+(?=\t)|\S+)\s*(?P<value>.*)",
    re.I,
)


class Cookie(msgspec.Struct, rename="camel"):
    """Has the keys that browser extensions and Playwright write."""

    domain: str
    name: str
    value: str
    path: str = "/"
    secure: bool = False
    host_only: bool | None = None
    expires: float | None = None
    expiration_date: float | None = None
    http_only: bool = False

    @property
    def has_expired(self) -> bool:
        return 0 < (self.expires or self.expiration_date or 0) <= time.time()  # 0 and -1 mean a session's cookie

    def is_for(self, hostname: str) -> bool:
        domain = hostname_of(self.domain.lower())
        if self.host_only or (self.host_only is None and not domain.startswith(".")):
            return hostname == domain.lstrip(".")
        return f".{hostname}".endswith(f".{domain.lstrip('.')}")


class _State(msgspec.Struct):
    cookies: list[Cookie]


@dataclass
class Export:
    """The cookies of a file, for all hosts."""

    cookies: list[Cookie] = field(repr=False)

    def for_host(self, host: str) -> list[Cookie]:
        return [cookie for cookie in self.cookies if cookie.is_for(hostname_of(host))]

    def copy_to(self, jar: CookieStore, host: str) -> None:
        """Adds the cookies of one host that have not expired, as if that host had set them."""
        lines = []
        for cookie in self.for_host(host):
            domain = "" if cookie.host_only or not cookie.domain.startswith(".") else f"; Domain={cookie.domain}"
            if not cookie.has_expired:
                flags = "; Secure" * cookie.secure + "; HttpOnly" * cookie.http_only
                lines.append(f"{cookie.name}={cookie.value}; Path={cookie.path}{domain}{flags}")
        jar.store(f"https://{host}/", httpx.Headers([(b"set-cookie", line.encode()) for line in lines]))


def read_export(path: Path) -> Export:
    """Reads a file in Netscape's format or in JSON. Its errors never quote the file."""
    try:
        with open_text(path.open("rb")) as file:
            text = file.read(_MAX_LENGTH + 1)
        if len(text) > _MAX_LENGTH:
            raise ValueError(f"it is longer than {_MAX_LENGTH:,} characters; export only the site's own cookies")
        if not text.lstrip().startswith(("[", "{")):
            return Export(list(_read_rows(text)))
        found: list[Cookie] | _State = msgspec.json.decode(text, type=list[Cookie] | _State, strict=False)
        return Export(found.cookies if isinstance(found, _State) else found)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SignInError(f"cannot read the cookie_file {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_rows(text: str) -> Iterator[Cookie]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if row := _ROW.fullmatch(line):
            domain = f".{row['domain'].lstrip('.')}" if row["subdomains"].upper() == "TRUE" else row["domain"]
            secure, expires = row["secure"].upper() == "TRUE", float(row["expires"] or 0)
            name, is_http_only = row["name"].strip(), bool(row["http_only"])
            yield Cookie(domain, name, row["value"], row["path"], secure, expires=expires, http_only=is_http_only)
        elif line and (not line.startswith("#") or line.startswith("#HttpOnly_")) and not _is_nameless(line):
            raise ValueError(
                f"line {number} is not a cookie in Netscape's format, which has seven fields with tabs between them: "
                "domain, TRUE or FALSE, path, TRUE or FALSE, expiry in seconds, name and value"
            )


def _is_nameless(line: str) -> bool:
    return bool(_ROW.fullmatch(f"{line}\tname"))


@dataclass
class CookieFile:
    """Gets the session of a host that has `cookie_file`. It reads the file again when the session ends."""

    host: str
    path: Path
    pause: float = 0

    def __post_init__(self) -> None:
        self._cookies: list[Cookie] = []
        self._session = Session()

    async def start(self, probe: Probe, wall: Answer | None) -> Session:
        export = read_export(self.path)
        if not (cookies := export.for_host(self.host)):
            raise SignInError(f"{self.path} has no cookie for {hostname_of(self.host)}; {_EXPORT}")
        if cookies != self._cookies:  # or else the server may have renewed them since
            if all(cookie.has_expired for cookie in cookies):
                raise SignInError(f"its cookies in {self.path} have expired; {_EXPORT}")
            self._cookies, self._session = cookies, Session()
            export.copy_to(self._session.cookies, self.host)
        passed, stopped = await probe.test(self._session, wall)
        if stopped and not passed:
            raise SignInError(f"the session in {self.path} has ended; {_EXPORT}")
        return self._session
