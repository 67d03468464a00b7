"""Guesses from an element's class what a style sheet makes of its text, since style sheets are never fetched."""

import re
from enum import Enum, auto
from functools import lru_cache


class Hint(Enum):
    LINE = auto()  # stands on a line of its own
    APART = auto()  # has room around it, as a tab or a badge has
    LINE_NUMBER = auto()
    ICON_FONT = auto()  # draws a name, such as "link", as a picture
    ICON = auto()  # may do so too
    CONTROL = auto()  # a link that a generator adds, such as "[edit]"
    TITLE = auto()  # the page's heading, though not marked as one


_PATTERNS = {
    Hint.LINE_NUMBER: r"(?:.*[-_])?(?:line[-_]?(?:nos?|nrs?|num(?:ber)?s?)|ln-numbers)"
    r"|(?:rouge-)?gutter|ln[tr]?|blob-num",
    Hint.ICON_FONT: r"(?:material|google)-(?:icons?|symbols)(?:-.*)?|mat-icon",
    Hint.CONTROL: r"(?:mw-)?editsection|viewcode-(?:link|back)|sl-anchor-link",
    Hint.ICON: r"(?:.*[-_])?icon[as]?",
    Hint.LINE: r"(?:(?:token|code|highlight|giallo)[-_])?line|(?:d-)?block",
    Hint.APART: r"(?:.*[-_])?(?:tab|tabs?[-_]+(?:item|label|title)|badge|chip|pill|btn|button)"
    r"|mlabel|classifier|footnote-ref(?:erence)?|sr-only|visually-?hidden|screen-reader-text",
    Hint.TITLE: r"headertitle",  # Doxygen's
}
_HINT = re.compile("|".join(f"(?P<{hint.name}>{pattern})" for hint, pattern in _PATTERNS.items()))
_MAX_NAME_LENGTH = 50
_MAX_CACHED, _MAX_CACHED_LENGTH = 8192, 500

# Class attributes that are known to give no hint. Most elements are looked up, for which a call is too slow.
PLAIN_CLASSES: set[str] = set()


@lru_cache(maxsize=256)
def hint_of(classes: str) -> Hint | None:
    """Return the first hint that any name in a class attribute gives."""
    names = (name for name in classes.lower().split() if len(name) < _MAX_NAME_LENGTH)
    if found := {match.lastgroup for match in map(_HINT.fullmatch, names) if match}:
        return next(hint for hint in _PATTERNS if hint.name in found)
    if len(PLAIN_CLASSES) >= _MAX_CACHED:
        PLAIN_CLASSES.clear()
        hint_of.cache_clear()
    if len(classes) <= _MAX_CACHED_LENGTH:
        PLAIN_CLASSES.add(classes)
    return None
