"""Recognises and cleans up URLs as users type or paste them."""

import re

from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.urls import normalize, normalize_typed

WEAK = 1  # the score of a name that could be a host, but also john.smith or setup.py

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
MAX_QUOTED_LENGTH = 100


def unwrap(text: str) -> str:
    """Strip the spaces, quotes, formula and invisible characters that surround a pasted URL."""
    text = (text if text.isascii() and text.isprintable() else _INVISIBLE.sub("", text)).strip()
    while len(text) > 1 and _WRAPPERS.get(text[0]) == text[-1] and text != "```":  # the end of a code fence
        text = text[1:-1].strip()
    return formula[1] if text.startswith("=") and (formula := _FORMULA.fullmatch(text)) else text


def has_web_scheme(text: str) -> bool:
    return _WEB_SCHEME.match(text) is not None


def is_file_name(text: str) -> bool:
    return "/" not in text and _FILE_NAME.fullmatch(text) is not None


def looks_like_url(text: str) -> bool:
    """Return whether the text is meant as a URL, even a broken one. A single word is not, though it could be a host."""
    if has_web_scheme(text):
        return True
    parts = _WITHOUT_SCHEME.fullmatch(text)
    if not parts or is_file_name(name := parts["name"]):
        return False
    if _ADDRESS.fullmatch(name) or _DOMAIN.fullmatch(name):
        return True
    return name[0].isalpha() and bool(parts["port"] or text.endswith("/"))


def url_score(text: str) -> int:
    """Rate how likely the text is to be a URL, from 0 to 1000."""
    if has_web_scheme(text):
        return 1000
    if not looks_like_url(text):
        return 0
    return 500 if _COMMON_HOST.search(text) else 50 if _COUNTRY_HOST.fullmatch(text) else WEAK


def to_seed(text: str) -> str | None:
    """Return the normalised URL, or None. An e-mail address is not taken for a host with a user name."""
    if has_web_scheme(text):
        return None if _SCHEME_TWICE.match(text) else normalize(text)
    if not (parts := _WITHOUT_SCHEME.fullmatch(text)):
        return None
    # Only the host decides the scheme, since the query may hold another URL.
    origin = normalize_typed(parts["name"] + (parts["port"] or ""))
    return origin and normalize(origin.removesuffix("/") + (parts["rest"] or ""))


def quote_for_message(text: str) -> str:
    """Quote rejected text for a message, shortened and without passwords."""
    text = mask_passwords(text) if "://" in text else mask_passwords(f"://{text}").removeprefix("://")
    return repr(text if len(text) <= MAX_QUOTED_LENGTH else text[:MAX_QUOTED_LENGTH] + "…")
