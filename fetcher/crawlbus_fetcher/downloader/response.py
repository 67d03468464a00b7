"""The result of a request: a Download, or a DownloadError."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.parse import quote_from_bytes

import httpx

from crawlbus_shared.items import Response
from crawlbus_shared.passwords import mask_passwords

ErrorKind = Literal["unreachable", "interrupted", "too-large", "refused"]

_MAX_RETRY_AFTER = 86400.0
_SECONDS = re.compile(r"\d+(?:\.\d+)?")
_PRINTABLE = bytes(range(0x20, 0x7F))
_CREDENTIAL_HEADER = re.compile(r"cookie|auth(?!or\b)|token|secret|session|passw|credential|csrf|xsrf|jwt|key\b")
_TRANSFER_HEADERS = ("content-encoding", "transfer-encoding", "content-length")


class DownloadError(Exception):
    """Raised when a request gives no usable response. Its `kind` says why.

    - unreachable: no answer at all;
    - interrupted: the answer began, and then broke or took too long;
    - too-large: the body is past its limit;
    - refused: a retry will not help.
    """

    def __init__(self, kind: ErrorKind, detail: str, limit: int | None = None) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail
        self.limit = limit  # the bytes that a body which is too large went past

    def __str__(self) -> str:
        return self.detail

    @classmethod
    def too_large(cls, limit: int) -> "DownloadError":
        return cls("too-large", f"the body is larger than the limit of {limit:,} bytes", limit)


@dataclass
class Download:
    """A response with its decompressed body."""

    status: int
    headers: httpx.Headers = field(repr=False)
    body: bytes = field(
        default=b"", repr=False
    )  # decompressed; empty unless the status is 2xx or `error_bodies` is set
    set_cookie: bool = False  # the answer changed the host's cookies
    has_cookies: bool = False  # from this answer or an earlier one
    secrets: tuple[str, ...] = field(default=(), repr=False)  # what the request carried, and a server may echo
    script_cookies: tuple[str, ...] = field(default=(), repr=False)  # of a sign-in, for the tab that draws the page
    certificate: bytes | None = field(default=None, repr=False)  # the server's, with a 401 over TLS
    drawing_seconds: float | None = None  # set if the body is the page as a browser drew it
    needs_scripts: str = ""  # for a shell that was not drawn: a clause that says how to get it drawn
    is_empty_shell: bool = False  # such a shell has no content of its own

    def __post_init__(self) -> None:
        self.fields = dict(self.headers.items())  # by lower-case name; httpx reads all headers for each look-up
        self.content_type = content_type_of(self.headers)

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400 and self.status != 304

    @property
    def location(self) -> str | None:
        """Return the first Location, unresolved. Bytes that are not ASCII are percent-encoded, as browsers do."""
        value = next((value for name, value in self.headers.raw if value and name.lower() == b"location"), None)
        return None if value is None else quote_from_bytes(value, safe=_PRINTABLE)

    @property
    def retry_after(self) -> float | None:
        """Return the seconds to wait, at most a day. A date is compared with the response's own Date header."""
        if "retry-after" not in self.fields:
            return None
        values = self.headers.get_list("retry-after")
        if _SECONDS.fullmatch(values[0]):
            return min(float(values[0]), _MAX_RETRY_AFTER)
        if (then := parse_http_date(values[0])) is None:
            return None
        now = parse_http_date(self.fields.get("date", "")) or time.time()
        return min(max(then - now, 0.0), _MAX_RETRY_AFTER)

    def to_response(self) -> Response:
        """Convert to the form that storages keep, with headers that match the body and hold no credentials."""
        headers = []
        for raw_name, raw_value in self.headers.raw:
            name, value = raw_name.decode("latin-1"), raw_value.decode(self.headers.encoding)
            if name.lower() == "content-length":
                headers.append((name, str(len(self.body))))
            elif name.lower() not in _TRANSFER_HEADERS and not self._may_be_secret(name.lower(), value):
                headers.append((name, mask_passwords(value)))
        return Response(self.status, headers, self.body)

    def _may_be_secret(self, name: str, value: str) -> bool:
        if name == "content-type":
            return False
        return bool(_CREDENTIAL_HEADER.search(name)) or any(secret in value for secret in self.secrets)


def content_type_of(headers: httpx.Headers) -> str | None:
    """Choose the Content-Type as browsers do: the last valid one, with an earlier one's charset if it has none."""
    values = [value for value in headers.get_list("content-type") if "/" in value and not value.startswith("*/*")]
    if not values:
        return None
    name = values[-1].partition(";")[0].strip().lower()
    with_charset = [value for value in values if value.lower().startswith(name) and "charset" in value.lower()]
    return (with_charset or values)[-1]


def parse_http_date(text: str) -> float | None:
    """Convert an HTTP date to a timestamp, or to None if it is invalid."""
    try:
        moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
