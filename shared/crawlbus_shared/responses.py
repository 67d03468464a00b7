"""The raw responses that reports carry for storages which keep bodies."""

import mimetypes
from functools import cache

from crawlbus_shared.items import Failed, Gone, Page, Response

_MISSING_FROM_PYTHON = {
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".rst": "text/plain",
    ".xhtml": "application/xhtml+xml",
    ".webp": "image/webp",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


def header(response: Response, name: str) -> str | None:
    return next(iter(headers(response, name)), None)


def headers(response: Response, name: str) -> list[str]:
    return [value for key, value in response.headers if key.lower() == name]


def response_to_keep(report: Page | Gone | Failed) -> Response | None:
    """None also for a page that a filter refused, and for a body that was not read to its end."""
    return None if isinstance(report, Gone) and report.reason in ("filtered", "too-large") else report.response


@cache
def media_types() -> mimetypes.MimeTypes:
    """File name extensions and their types. Unlike the functions of `mimetypes`, it is the same on every machine."""
    types = mimetypes.MimeTypes()
    for extension, media_type in _MISSING_FROM_PYTHON.items():
        types.add_type(media_type, extension)
    return types
