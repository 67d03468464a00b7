"""One spelling for each URL."""

import re

import ada_url

_PASSWORD = re.compile(r"(://[^/:@\s]*:)\S*@")


def normalize(url: str, base: str | None = None) -> str | None:
    """The absolute http(s) URL without fragment or credentials, or None for anything else."""
    try:
        parsed = ada_url.URL(url, base)
    except ValueError:
        return None
    if parsed.protocol not in ("http:", "https:"):
        return None
    parsed.hash = parsed.username = parsed.password = ""
    return str(parsed.href)


def normalize_typed(text: str) -> str | None:
    """As `normalize`, for a URL that a person typed, whose scheme may be missing."""
    text = text.strip()
    return normalize(text if "://" in text else f"https://{text}")


def host_of(url: str) -> str:
    """The name of a normalised URL's host, with its port unless that is the scheme's own."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def path_of(url: str) -> str:
    """A normalised URL's path, without its query."""
    return url[url.index("/", 8) :].partition("?")[0]


def mask_passwords(text: str) -> str:
    """Hides the password of every URL in the text."""
    return _PASSWORD.sub(r"\1***@", text)
