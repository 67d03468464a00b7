"""Hides the passwords of URLs. Results are printed as they are, so whatever takes in text from outside calls this."""

import re

_UP_TO_PASSWORD = r"""
    (?! (?<=http) ://[^/:\s@]+ :\d{1,5} [/?\#"'<>)\],;]   # a web address with a port, and an @ further on
      | (?<=https) ://[^/:\s@]+ :\d{1,5} [/?\#"'<>)\],;] )
    ( :// (?!\[)
      (?! (?:localhost | [\w-]+\.[\w.-]+) :\d+ [/?\#]     # the same for other schemes, where that is less certain
        | [\w.-]+ :\d+ (?: [^\w\s@]*+ (?:\s|$) | /(?:[^\s@]*/)?@ ) )
      [^/:\s]* : )
"""
_PASSWORD = r"(?:(?!://)\S)* @ | \S* @"  # up to the last @ of this URL, or else a password with :// in it
_PASSWORD_WITH_SPACES = r"(?!\d+/) (?:(?!://)[^@\n])* (?:@[^\s@]*)* @"
_IN_TEXT = re.compile(f"{_UP_TO_PASSWORD} (?: {_PASSWORD} )", re.X | re.I)
_IN_MESSAGE = re.compile(f"{_UP_TO_PASSWORD} (?: {_PASSWORD} | {_PASSWORD_WITH_SPACES} )", re.X | re.I)


def mask_passwords(message: str) -> str:
    """Masks passwords in a typed value or a message that may quote one, even those that lack percent-encoding."""
    return _IN_MESSAGE.sub(r"\1***@", message) if "@" in message else message


def mask_page_text(text: str) -> str:
    """Masks passwords in the text of a page or a report, where a URL ends at the first space."""
    return _IN_TEXT.sub(r"\1***@", text) if "@" in text else text


def mask_marked_text(text: str, marks: list[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
    """Works like `mask_page_text`, and moves the marked ranges along. A mark on a password is dropped."""
    for match in reversed(list(_IN_TEXT.finditer(text))) if "@" in text else ():
        first, last = match.end(1), match.end() - 1
        text, shift = f"{text[:first]}***{text[last:]}", len("***") - (last - first)
        before = [(start, end) for start, end in marks if end <= first]
        marks = before + [(start + shift, end + shift) for start, end in marks if start >= last]
    return text, marks
