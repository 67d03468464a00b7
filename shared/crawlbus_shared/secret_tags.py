"""Notices that a secret has changed, without storing anything that gives it away."""

import hashlib
from functools import lru_cache

_TAG_BYTES = 2


@lru_cache(2000)
def secret_tag(secret: str, salt: str) -> str:
    """Returns a tag that changes with the secret, except once in 65,536 times.

    It is slow to compute, and so short that countless wrong guesses fit it too. That is not enough for a password
    that a person chose, so never pass one.
    """
    encoded = secret.encode(errors="backslashreplace")
    return hashlib.scrypt(encoded, salt=salt.encode(), n=2**13, r=8, p=1, dklen=_TAG_BYTES).hex()
