"""The URLs on one line of a plain list, or in one cell."""

import re

from crawlbus_fetcher.sources.url_list import certainty, has_web_scheme, looks_like_url, unwrap

_COMMENT = re.compile(r"#|```|//(\s|$|https?:)")
_TRAILING_COMMENT = re.compile(r"\s(#|//\s).*")
_BULLET_OR_LABEL = re.compile(r"([-*+•–]|\d+[.)])\s+|[\w ]+[:=](?=https?://)")
_MARKDOWN_LINK = re.compile(r"\[[^\[\]]*\]\(((?:[^\s()]|\([^\s()]*\))+)[^()]*\)")
_NEXT_URL = re.compile(r"[,;|](?=https?://)")
# A path with spaces in it, which ends in a file name, a slash or a query.
_SPACED_URL = re.compile(r"[^/ ]*(//)?[^/ ]+/\S*[^\s/,;]( [^\s(\-–]\S*)*? \S*(\.[a-z]{2,5}|/\S*|\?\S+)")
_ENDS_IN_FILE_NAME = re.compile(r"\.[a-z]{2,5}$")


def is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def urls_in_line(text: str) -> list[str]:
    """Leaves out bullets, labels, notes and a trailing comment. `text` is already unwrapped."""
    if " " not in text and text.isprintable() and has_web_scheme(text) and text.count("://") == 1:
        return [text.rstrip(",;")]
    text = _TRAILING_COMMENT.sub("", text).strip()
    if prefix := _BULLET_OR_LABEL.match(text):
        text = text[prefix.end() :]
    text = _MARKDOWN_LINK.sub(r" \1 ", text).strip()
    words = [word for part in text.split() for piece in _split_run(part) if (word := unwrap(piece.rstrip(",;")))]
    if _is_one_url(text, words):
        return [text]
    if all(certainty(word) > 1 for word in words) or (len(words) == 1 and looks_like_url(words[0])):
        return words
    with_scheme = [word.removesuffix(".") for word in words if has_web_scheme(word)]
    return with_scheme or [word for word in words[:1] if certainty(word) > 1]


def _split_run(text: str) -> list[str]:
    """Splits URL,URL, unless the second is a parameter of the first."""
    return [text] if re.search(r"[=/]https?://", text) else _NEXT_URL.split(text)


def _is_one_url(text: str, words: list[str]) -> bool:
    if len(words) < 2 or len(text) > 2048 or not looks_like_url(words[0]) or "://" in text[len(words[0]) :]:
        return False
    if _ENDS_IN_FILE_NAME.search(words[0]) or not has_web_scheme(text):
        return False
    return _SPACED_URL.fullmatch(text) is not None
