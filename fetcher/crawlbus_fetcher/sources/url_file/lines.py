"""Finds the URLs on one line of a plain list, or in one cell."""

import re

from crawlbus_fetcher.typed_urls import WEAK, has_web_scheme, looks_like_url, unwrap, url_score

_COMMENT = re.compile(r"#|```|//(\s|$|https?:)")
_TRAILING_COMMENT = re.compile(r"\s(#|//\s).*")
_BULLET_OR_LABEL = re.compile(r"^(([-*+•–]|\d+[.)])\s+|[\w ]+[:=](?=https?://))")
_MARKDOWN_LINK = re.compile(r"\[[^\[\]]*\]\(((?:[^\s()]|\([^\s()]*\))+)[^()]*\)")
_NEXT_URL = re.compile(r"[,;|](?=https?://)")
_URL_AS_PARAMETER = re.compile(r"[=/]https?://")
# One URL with spaces in its path, which ends in a file name, a slash or a query.
_SPACED_URL = re.compile(
    r"https?://[^/ ]+/(?!\S*\.[a-z]{2,5} )\S*[^\s/,;]( [^\s(\-–]\S*)*? \S*(\.[a-z]{2,5}|/\S*|\?\S+)"
)
MAX_SPACED_URL_LENGTH = 2048  # bounds that pattern's backtracking


def is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def urls_in_line(text: str) -> list[str]:
    """Return the URLs in unwrapped text, without bullets, labels, notes and a trailing comment."""
    if " " not in text and text.isprintable() and has_web_scheme(text) and text.count("://") == 1:
        return [text.rstrip(",;")]
    text = _BULLET_OR_LABEL.sub("", _TRAILING_COMMENT.sub("", text).strip())
    text = _MARKDOWN_LINK.sub(r" \1 ", text).strip()
    if len(text) <= MAX_SPACED_URL_LENGTH and text.count("://") == 1 and _SPACED_URL.fullmatch(text):
        return [text]
    runs = ([word] if _URL_AS_PARAMETER.search(word) else _NEXT_URL.split(word) for word in text.split())
    words = [word for run in runs for piece in run if (word := unwrap(piece.rstrip(",;")))]
    if all(url_score(word) > WEAK for word in words) or (len(words) == 1 and looks_like_url(words[0])):
        return words
    absolute = [word.removesuffix(".") for word in words if has_web_scheme(word)]
    return absolute or [word for word in words[:1] if url_score(word) > WEAK]
