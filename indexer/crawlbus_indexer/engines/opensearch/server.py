"""Requests to OpenSearch: signing in, backing off, and putting its failures into words."""

import logging
import random
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import opensearchpy
import urllib3

from crawlbus_indexer.engines.access import Access, ServerAwayError
from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_shared.errors import ConfigError, CrawlbusError

PASSING_STATUSES = (408, 429, 502, 503, 504)
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.1
_MAX_REASON = 300  # characters

logging.getLogger("opensearch").propagate = False  # it logs a traceback for each failure that is retried here


class IndexNotFoundError(CorruptIndexError):
    """Reports that the server no longer has the index."""


class TooLargeError(CrawlbusError):
    """A smaller request may succeed."""


class BackOff:
    def __init__(self, patience: float) -> None:
        self._give_up, self._pause = time.monotonic() + patience, _FIRST_PAUSE_SECONDS

    def wait(self, error: ServerAwayError) -> None:
        """Raises the error once patience has run out."""
        if time.monotonic() + self._pause > self._give_up:
            raise error
        time.sleep(self._pause * random.uniform(0.75, 1))  # so that several indexers do not return together
        self._pause *= 2


class Server:
    def __init__(self, url: str, access: Access) -> None:
        self.name, self._access = f"OpenSearch at {url}", access
        parts = urlsplit(url)
        is_secure = parts.scheme == "https"
        credentials = f"{access.user}:{access.password}"
        self._connection = opensearchpy.Urllib3HttpConnection(
            host=parts.hostname or "",
            port=parts.port or (443 if is_secure else 80),
            url_prefix=parts.path,
            use_ssl=is_secure,
            ssl_context=_trust(access.ca_file) if is_secure else None,
            headers=urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8") if access.user else None,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=_ANSWER_SECONDS),
        )

    def close(self) -> None:
        self._connection.close()

    def ask(self, method: str, path: str, body: object = None, *, patience: float = 2) -> dict[str, Any]:
        """For a request that is safe to repeat."""
        back_off = BackOff(patience)
        while True:
            try:
                return self.send(method, path, None if body is None else msgspec.json.encode(body))
            except ServerAwayError as error:
                back_off.wait(error)

    def check_index(self, name: str) -> None:
        """By a search, since some other requests miss every index while the server is starting."""
        self.ask("POST", f"/{name}/_search", {"size": 0, "query": {"match_none": {}}})

    def send(self, method: str, path: str, body: bytes | None) -> dict[str, Any]:
        try:
            _, _, answer = self._connection.perform_request(method, path, body=body)
            return msgspec.json.decode(answer, type=dict[str, Any])
        except opensearchpy.ConnectionError as error:
            raise self._unreachable(error.info) from None
        except opensearchpy.TransportError as error:
            cause = error.info.get("error") if isinstance(error.info, dict) else None
            raise self.refusal(int(error.status_code), cause) from None
        except (msgspec.DecodeError, UnicodeError):
            raise self._stranger("no JSON") from None

    def require(self, response: dict[str, Any], key: str) -> Any:
        """Returns a member that every such response of OpenSearch has."""
        if key not in response:
            raise self._stranger(f"no '{key}'")
        return response[key]

    def refusal(self, status: int, cause: object) -> Exception:
        """For a request or one of its items. Only a missing index is damage, and so no CrawlbusError."""
        reason = f"{status}: {explanation}" if (explanation := explain(cause)) else f"status {status}"
        if status in PASSING_STATUSES:
            return ServerAwayError(f"{self.name} is too busy or not ready ({reason}).")
        if status == 401:
            return CrawlbusError(f"{self.name} {self._what_sign_in_lacks()}")
        if status == 403:
            return CrawlbusError(
                f"{self.name} forbids this ({reason}). Check that the user may manage, write and read the indices "
                "crawlbus-*, and that no block is set on them."
            )
        if status == 413:
            return TooLargeError(
                f"{self.name} refuses a request as too large. Raise its http.max_content_length, or its proxy's limit."
            )
        if not isinstance(cause, dict):
            return self._stranger(reason)
        if cause.get("type") == "index_not_found_exception":
            return IndexNotFoundError(f"{self.name} no longer has it")
        return CrawlbusError(f"{self.name} failed ({reason}). See its log; what was stored is safe.")

    def _what_sign_in_lacks(self) -> str:
        user = self._access.user
        if user and self._access.password:
            return f"does not accept the password of '{user}'. Check the user and the password."
        if user:
            return f"needs the password of '{user}'. Set CRAWLBUS_ENGINE_PASSWORD, or indexer.engine_password."
        return "needs a user and a password. Set CRAWLBUS_ENGINE_USER and CRAWLBUS_ENGINE_PASSWORD."

    def _stranger(self, reason: str) -> CrawlbusError:
        return CrawlbusError(f"The answer of {self.name} is not one of OpenSearch ({reason}). Check the URL.")

    def _unreachable(self, error: object) -> BaseException:
        """Translates the error that the client caught during a request, which may also be a bug."""
        assert isinstance(error, BaseException)
        if isinstance(error, UnicodeError):
            return self._stranger("no JSON")
        if not isinstance(error, OSError | urllib3.exceptions.HTTPError):
            return error
        cause = _root_cause(error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return CrawlbusError(
                f"The TLS certificate of {self.name} is not trusted ({cause.verify_message.rstrip('.')}). Give its "
                "authority's certificate in indexer.engine_ca_file or CRAWLBUS_ENGINE_CA_FILE, and use the host name "
                "that it was issued for."
            )
        if isinstance(cause, ssl.SSLError) and cause.reason and not cause.reason.startswith("UNEXPECTED_EOF"):
            reason = cause.reason.lower().replace("_", " ")
            return CrawlbusError(f"The TLS handshake with {self.name} failed ({reason}). Check that it serves https.")
        if isinstance(cause, TimeoutError):
            reason = "it does not answer in time"
        elif isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.strerror:
            reason = cause.strerror.lower()
        else:
            reason = "it closed the connection"
        return ServerAwayError(f"Cannot reach {self.name} ({reason}).")


def _root_cause(error: BaseException) -> BaseException:
    """Finds the system's error inside those that urllib3 wraps around it."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return error


def explain(cause: object) -> str:
    """The innermost reason of one of OpenSearch's errors."""
    if not isinstance(cause, dict):
        return ""
    inner = explain(cause.get("caused_by")) or explain(next(iter(cause.get("root_cause") or ()), None))
    return inner or " ".join(str(cause.get("reason") or cause.get("type") or "").split())[:_MAX_REASON]


def _trust(ca_file: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Many private authorities, OpenSearch's demo one among them, fail the strict checks.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not ca_file:
        return context
    try:
        data = Path(ca_file).read_bytes()
        text = data.replace(b"\0", b"").decode("ascii", errors="ignore")  # Windows may add a BOM, or save UTF-16
        context.load_verify_locations(cadata=text if "-----BEGIN" in text else data)
    except (OSError, ValueError) as error:
        problem = "it holds no certificate" if isinstance(error, ssl.SSLError | ValueError) else error.strerror
        raise ConfigError(f"Cannot use {ca_file} as indexer.engine_ca_file: {problem}. Name a PEM file.") from None
    return context
