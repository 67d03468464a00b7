"""Seeds that are written in the configuration or on the command line."""

import re
from dataclasses import dataclass
from typing import Annotated

from crawlbus_shared.errors import SettingError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import mask_passwords, normalize, normalize_typed


@dataclass
class UrlList:
    """Seeds, listed in place."""

    urls: Annotated[list[str], setting("The seeds; the scheme may be left out.")]

    produces = (Link,)

    def __post_init__(self) -> None:
        self._unread = [Link(url) for url in dict.fromkeys(_checked(unwrap(text)) for text in self.urls)]

    async def read(self) -> Batch | None:
        links, self._unread = self._unread, []
        return Batch(links) if links else None


def _checked(text: str) -> str:
    if text.endswith(".toml") and "://" not in text:
        raise SettingError("urls", f"{quote_for_message(text)} looks like a configuration; name it with -c {text}")
    if is_file_name(text):
        raise SettingError(
            "urls", f"{quote_for_message(text)} looks like a file; to read URLs from it, use --urls {text}"
        )
    if url := to_seed(text):
        return url
    if text.startswith(("/", ".", "~", "file:")):
        remedy = "read a list of URLs with --urls FILE, or a folder of pages with the `folder` source"
        raise SettingError("urls", f"{quote_for_message(text)} is a path, not a web address; {remedy}")
    raise SettingError(
        "urls", f"{quote_for_message(text)} is not a web address; write it like https://example.org/docs/"
    )


_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\x1a]")
_WRAPPERS = {'"': '"', "'": "'", "<": ">", "“": "”", "„": "“", "‘": "’", "«": "»", "`": "`", "(": ")"}
# As scripts write a link, or text that must stay text, into a CSV file for a spreadsheet.
_FORMULA = re.compile(r'=(?:HYPERLINK\(\s*)?"+([^"]+)"+(?:\s*(?:[,;].*)?\))?', re.IGNORECASE)
_WEB_SCHEME = re.compile(r"https?:[/\\]", re.IGNORECASE)
_SCHEME_TWICE = re.compile(r"https?://https?:?//", re.IGNORECASE)  # pasted behind one that was typed
_WITHOUT_SCHEME = re.compile(r"(?://)?(?P<name>\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?P<port>:\d+)?(?P<rest>[/?#].*)?")
_ADDRESS = re.compile(r"localhost|\d{1,3}(\.\d{1,3}){3}|\[.*\]", re.IGNORECASE)
_DOMAIN = re.compile(r".*\.([^\W\d_]{2,}|xn--[\w-]+)\.?")
_FILE_NAME = re.compile(
    r".*\.(txt|[ct]sv|jsonl?|xml|x?html?|php|aspx?|pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|png|jpe?g|gif|svg|webp|ico"
    r"|css|js|exe|gz|tar|log|toml|ya?ml|ini|warc|mp[34])",
    re.IGNORECASE,
)
_COMMON_HOST = re.compile(r"^www\.|/|:\d|\.(com|org|net|edu|gov|int|io|dev|info|example|test|\d+)$", re.IGNORECASE)
_COUNTRY_HOST = re.compile(r"[a-z0-9.-]+\.(?!md|py|sh|rs|ts|cs|rb)[a-z]{2}")
_LONGEST_QUOTE = 100


def unwrap(text: str) -> str:
    """Takes off the spaces, quotes, formula and invisible characters that come along when a URL is pasted."""
    text = (text if text.isascii() and text.isprintable() else _INVISIBLE.sub("", text)).strip()
    while len(text) > 1 and _WRAPPERS.get(text[0]) == text[-1] and text != "```":  # the end of a code fence
        text = text[1:-1].strip()
    return formula[1] if text.startswith("=") and (formula := _FORMULA.fullmatch(text)) else text


def has_web_scheme(text: str) -> bool:
    return _WEB_SCHEME.match(text) is not None


def is_file_name(text: str) -> bool:
    return "/" not in text and _FILE_NAME.fullmatch(text) is not None


def looks_like_url(text: str) -> bool:
    """True for what is meant as a URL, even a broken one. A lone word is not, although it could be a host."""
    if has_web_scheme(text):
        return True
    parts = _WITHOUT_SCHEME.fullmatch(text)
    if not parts or is_file_name(name := parts["name"]):
        return False
    if _ADDRESS.fullmatch(name) or _DOMAIN.fullmatch(name):
        return True
    return name[0].isalpha() and bool(parts["port"] or text.endswith("/"))


def certainty(text: str) -> int:
    """0 for what is no URL, 1 for what may as well be john.smith or setup.py, and up to 1000 for the rest."""
    if has_web_scheme(text):
        return 1000
    if not looks_like_url(text):
        return 0
    return 500 if _COMMON_HOST.search(text) else 50 if _COUNTRY_HOST.fullmatch(text) else 1


def to_seed(text: str) -> str | None:
    """The normalised URL, or None. Text such as me@example.org would otherwise pass as a host with a user."""
    if has_web_scheme(text):
        return None if _SCHEME_TWICE.match(text) else normalize(text)
    if not (parts := _WITHOUT_SCHEME.fullmatch(text)):
        return None
    # Only the host decides the scheme, since the query may hold another URL.
    origin = normalize_typed(parts["name"] + (parts["port"] or ""))
    return origin and normalize(origin.removesuffix("/") + (parts["rest"] or ""))


def quote_for_message(text: str) -> str:
    """Text that was refused, made safe and short enough for a message."""
    text = mask_passwords(text) if "://" in text else mask_passwords(f"://{text}").removeprefix("://")
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")
