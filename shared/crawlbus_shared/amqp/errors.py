"""Translates pika's errors into temporary ones, which are retried, and permanent ones, which name a remedy."""

import re
import ssl
from collections.abc import Iterator

from crawlbus_shared.errors import CrawlbusError


class UnavailableError(CrawlbusError):
    """Raised when the broker is temporarily unavailable. The message gives only the cause."""


class NotFoundError(UnavailableError):
    """Raised when a queue or an exchange does not exist, or its node is down."""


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
    # The reply is part of the protocol, as in "NOT_FOUND - no queue". While it connects, pika keeps it only as text.
    if reply := re.search(r"\b([A-Z_]{8,}) - (.*?)(?:\\?[\"']\)*(?: \(?host=.*)?)?$", _reply_text(causes)):
        return _from_reply(reply[1], reply[2].replace("\\", "").rstrip("."), address)
    return UnavailableError(_describe(causes))


def _reply_text(causes: list[BaseException]) -> str:
    replies = (getattr(cause, "reply_text", None) for cause in causes)
    return next(filter(None, replies), str(causes[-1]))


def _from_reply(code: str, text: str, address: str) -> CrawlbusError:
    if code == "NOT_FOUND":
        return NotFoundError(text)
    if code == "PRECONDITION_FAILED" and (limit := re.search(r"max size (\d+)", text)):
        return TooLargeError(address, int(limit[1]))
    if code == "PRECONDITION_FAILED" and "inequivalent" in text:
        remedy = "Something else declared it: delete it there, or use another --task."
    elif code == "ACCESS_REFUSED" and "Login" in text:
        text, remedy = "the login is wrong", "Check the user name and the password in the broker's URL."
    elif code in ("ACCESS_REFUSED", "NOT_ALLOWED") and not re.search("limit|is down", text):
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
        getattr(exceptions, "FrameTooLargeError", exceptions.InvalidFrameError),  # older versions of pika lack it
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
