"""Recognises and masks secret values."""

import re
from collections.abc import Iterable, Iterator, Mapping

from crawlbus_shared.passwords import mask_passwords

MASK = "***"
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|credential|cookie|header|authoriz|api_?key|webhook|bearer|signature"
    r"|(?<![a-z])(key|keys|pass|pwd|pw|auth|pin|sig|dsn)(?![a-z])",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"([\w-]{1,60})=([^&;\s]+)")
_USER_INFO = re.compile(r"^[^/:@\s]+:(?!//)\S+@|(?<=://)[^/:@\s]{16,}@")


def looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def mask_text(text: str) -> str:
    """Mask the secrets inside a URL or a connection string."""
    text = _ASSIGNMENT.sub(lambda match: f"{match[1]}={MASK}" if looks_secret(match[1]) else match[0], text)
    return mask_passwords(_USER_INFO.sub(f"{MASK}@", text))


def mask_user_info(address: str) -> str:
    """Mask the password in a server's URL, even one that reads like a port, since no path there has an @."""
    return re.sub(r"(://[^/:]*:).*@", rf"\1{MASK}@", address)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(inner)


def scrub(message: str, secrets: Iterable[str]) -> str:
    """Mask known secrets in a message that other code wrote."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 4:
            message = message.replace(secret, MASK).replace(repr(secret)[1:-1], MASK)
    return message
