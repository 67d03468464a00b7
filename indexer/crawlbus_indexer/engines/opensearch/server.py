"""Sends requests to OpenSearch, retries them, and translates its failures into clear errors."""

import logging
import random
import ssl
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec
import opensearchpy
import urllib3

from crawlbus_indexer.engines.access import ServerAccess, ServerUnavailableError
from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.tls import create_context

_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)
_CONNECT_TIMEOUT = 5
_READ_TIMEOUT = 60
_FIRST_RETRY_DELAY = 0.1
_MAX_REASON = 300  # characters

logging.getLogger("opensearch").propagate = False  # it logs a traceback for each failure that is retried here


class IndexNotFoundError(CorruptIndexError):
    """Reports that the server no longer has the index."""


class TooLargeError(CrawlbusError):
    """Reports a request that was refused for its size. A smaller one may succeed."""


class BackOff:
    """Waits twice as long before each retry, until a timeout."""

    def __init__(self, timeout: float) -> None:
        self._deadline, self._pause = time.monotonic() + timeout, _FIRST_RETRY_DELAY

    def wait(self, error: ServerUnavailableError) -> None:
        """Sleeps before the next attempt, or raises the error once the timeout has passed."""
        if time.monotonic() + self._pause > self._deadline:
            raise error
        time.sleep(self._pause * random.uniform(0.75, 1))  # so that several indexers do not return together
        self._pause *= 2


class Server:
    def __init__(self, url: str, access: ServerAccess) -> None:
        self.name, self._access = f"OpenSearch at {url}", access
        parts = urlsplit(url)
        is_secure = parts.scheme == "https"
        credentials = f"{access.user}:{access.password}"
        self._connection = opensearchpy.Urllib3HttpConnection(
            host=parts.hostname or "",
            port=parts.port or (443 if is_secure else 80),
            url_prefix=parts.path,
            use_ssl=is_secure,
            ssl_context=create_context(access.ca_file, "indexer.engine_ca_file") if is_secure else None,
            headers=urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8") if access.user else None,
            timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=_READ_TIMEOUT),
        )

    def close(self) -> None:
        self._connection.close()

    def request(self, method: str, path: str, body: object = None, *, timeout: float = 2) -> dict[str, Any]:
        """Sends a request that is safe to repeat, and retries it while the server is unavailable."""
        back_off = BackOff(timeout)
        while True:
            try:
                return self.send(method, path, None if body is None else msgspec.json.encode(body))
            except ServerUnavailableError as error:
                back_off.wait(error)

    def check_index(self, name: str) -> None:
        """Checks that an index exists. It searches, since some other requests miss every index during start-up."""
        self.request("POST", f"/{name}/_search", {"size": 0, "query": {"match_none": {}}})

    def send(self, method: str, path: str, body: bytes | None) -> dict[str, Any]:
        try:
            _, _, response = self._connection.perform_request(method, path, body=body)
            return msgspec.json.decode(response, type=dict[str, Any])
        except opensearchpy.ConnectionError as error:
            raise self._unreachable(error.info) from None
        except opensearchpy.TransportError as error:
            cause = error.info.get("error") if isinstance(error.info, dict) else None
            raise self.error_for(int(error.status_code), cause) from None
        except (msgspec.DecodeError, UnicodeError):
            raise self._not_opensearch("no JSON") from None

    def require(self, response: dict[str, Any], key: str) -> Any:
        """Returns a member that every such response of OpenSearch has."""
        if key not in response:
            raise self._not_opensearch(f"no '{key}'")
        return response[key]

    def error_for(self, status: int, cause: object) -> Exception:
        """Returns the error for a failed request or bulk item. Only a missing index counts as damage."""
        reason = f"{status}: {explanation}" if (explanation := explain(cause)) else f"status {status}"
        if status in _TRANSIENT_STATUSES:
            return ServerUnavailableError(f"{self.name} is too busy or not ready ({reason}).")
        if status == 401:
            return CrawlbusError(f"{self.name} {self._authentication_problem()}")
        if status == 403:
            return CrawlbusError(
                f"{self.name} forbids this ({reason}). Check that the user may manage, write and read the indices "
                "crawlbus-*, that it has the cluster permission indices:data/write/bulk, and that no block is set."
            )
        if status == 413:
            return TooLargeError(
                f"{self.name} refuses a request as too large. Raise its http.max_content_length, or its proxy's limit."
            )
        if not isinstance(cause, dict):
            return self._not_opensearch(reason)
        if cause.get("type") == "index_not_found_exception":
            return IndexNotFoundError(f"{self.name} no longer has it")
        return CrawlbusError(f"{self.name} failed ({reason}). See its log; what was stored is safe.")

    def _authentication_problem(self) -> str:
        user = self._access.user
        if user and self._access.password:
            return f"does not accept the password of '{user}'. Check the user and the password."
        if user:
            return f"needs the password of '{user}'. Set CRAWLBUS_ENGINE_PASSWORD, or indexer.engine_password."
        return "needs a user and a password. Set CRAWLBUS_ENGINE_USER and CRAWLBUS_ENGINE_PASSWORD."

    def _not_opensearch(self, reason: str) -> CrawlbusError:
        return CrawlbusError(f"The answer of {self.name} is not one of OpenSearch ({reason}). Check the URL.")

    def _unreachable(self, error: object) -> BaseException:
        """Translates the error that the client caught during a request, which may also be a bug."""
        assert isinstance(error, BaseException)
        if isinstance(error, UnicodeError):
            return self._not_opensearch("no JSON")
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
        return ServerUnavailableError(f"Cannot reach {self.name} ({reason}).")


def _root_cause(error: BaseException) -> BaseException:
    """Finds the system's error inside those that urllib3 wraps around it."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return error


def explain(cause: object) -> str:
    """Returns the innermost reason of one of OpenSearch's errors."""
    if not isinstance(cause, dict):
        return ""
    inner = explain(cause.get("caused_by")) or explain(next(iter(cause.get("root_cause") or ()), None))
    return inner or " ".join(str(cause.get("reason") or cause.get("type") or "").split())[:_MAX_REASON]
