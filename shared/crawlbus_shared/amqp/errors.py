"""Translates pika's errors into temporary ones, which are retried, and permanent ones, which name a remedy."""

import re
import ssl
from collections.abc import Iterator

from crawlbus_shared.errors import CrawlbusError

ACCESS_REFUSED, NOT_FOUND, RESOURCE_LOCKED, PRECONDITION_FAILED, NOT_ALLOWED = 403, 404, 405, 406, 530


class UnavailableError(CrawlbusError):
    """Raised when the broker is temporarily unavailable. The message gives only the cause."""


class NotFoundError(UnavailableError):
    """Raised when a queue or an exchange does not exist, or its node is down."""


class PreconditionError(UnavailableError):
    """Raised when the broker closes a channel over a late acknowledgement, or over a declaration that conflicts."""


class TooLargeError(CrawlbusError):
    def __init__(self, address: str, limit: int) -> None:
        super().__init__(f"The broker at {address} takes at most {limit} bytes a message. Raise its max_message_size.")
        self.limit = limit


def translate(error: BaseException, address: str) -> CrawlbusError:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return CrawlbusError(
                f"The certificate of the broker at {address} is not trusted: {cause.verify_message}. "
                "Use a host name that it covers, and name a private authority with `ca_file` in [broker]."
            )
        if isinstance(cause, ssl.SSLError) and re.search("WRONG_VERSION|ALERT|RECORD_LAYER", str(cause.reason)):
            return CrawlbusError(
                f"TLS with the broker at {address} failed: {cause.reason}. Check the port, which is usually 5671."
            )
        if code := getattr(cause, "reply_code", None):
            return _from_reply(code, getattr(cause, "reply_text", ""), error, address)
    return UnavailableError(_describe(causes))


def _from_reply(code: int, reply: str, error: BaseException, address: str) -> CrawlbusError:
    from pika.exceptions import ProbableAuthenticationError

    text = re.sub(r"^[A-Z_]+ - ", "", reply).rstrip(".")
    if code == NOT_FOUND:
        return NotFoundError(text)
    if code == PRECONDITION_FAILED:
        limit = re.search(r"max size (\d+)", text)  # RabbitMQ states this limit nowhere else
        return TooLargeError(address, int(limit[1])) if limit else PreconditionError(text)
    if code == ACCESS_REFUSED and any(isinstance(cause, ProbableAuthenticationError) for cause in _causes(error)):
        text, remedy = "the login is wrong", "Check the user name and the password in the broker's URL."
    # RabbitMQ has one code for a wrong virtual host and for one that is full or restarting.
    elif code == ACCESS_REFUSED or (code == NOT_ALLOWED and not re.search("limit|is down", text)):
        remedy = "Check the virtual host at the end of the broker's URL, and the user's permissions on it."
    else:
        return UnavailableError(text)
    return CrawlbusError(f"The broker at {address} refused: {text}. {remedy}")


def _describe(causes: list[BaseException]) -> str:
    from pika import exceptions
    from pika.adapters.utils.connection_workflow import AMQPConnectorStackTimeout

    timeouts = (
        TimeoutError,
        AMQPConnectorStackTimeout,
        exceptions.AMQPHeartbeatTimeout,
        exceptions.ConnectionBlockedTimeout,
    )
    not_amqp = (
        exceptions.IncompatibleProtocolError,
        exceptions.InvalidFrameError,
        exceptions.UnexpectedFrameError,
        exceptions.FrameTooLargeError,
    )
    for cause in causes:
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
    if any(isinstance(cause, timeouts) for cause in causes):
        return "it does not answer"
    if any(isinstance(cause, not_amqp) for cause in causes):
        return "it does not answer in AMQP, so the port may be wrong or need amqps://"
    return "the connection was lost"


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Yields the error and every error that pika wrapped in it."""
    yield error
    inner = [*error.args, *getattr(error, "exceptions", ()), getattr(error, "exception", None), error.__cause__]
    for cause in inner:
        if isinstance(cause, BaseException):
            yield from _causes(cause)
