"""Reads the raw responses that reports carry for the storages that keep bodies."""

import mimetypes
from functools import cache

from crawlbus_shared.formats import FORMAT_BY_SUFFIX
from crawlbus_shared.items import Failed, Gone, Page, Response

_MISSING_FROM_PYTHON = {".xhtml": "application/xhtml+xml", ".webp": "image/webp"}


def header(response: Response, name: str) -> str | None:
    return next(iter(headers(response, name)), None)


def headers(response: Response, name: str) -> list[str]:
    return [value for key, value in response.headers if key.lower() == name]


def response_to_keep(report: Page | Gone | Failed) -> Response | None:
    """Returns the response to archive, or None if there is none, a filter dropped it, or its body is incomplete."""
    return None if isinstance(report, Gone) and report.reason in ("filtered", "too-large") else report.response


@cache
def media_types() -> mimetypes.MimeTypes:
    """Returns a table of file extensions and media types that, unlike the default, is the same on every machine."""
    types = mimetypes.MimeTypes()
    for extension, media_type in _MISSING_FROM_PYTHON.items():
        types.add_type(media_type, extension)
    for suffix, entry in FORMAT_BY_SUFFIX.items():
        if f".{suffix}" not in types.types_map[True]:
            types.add_type(entry.media_type, f".{suffix}")
    return types
