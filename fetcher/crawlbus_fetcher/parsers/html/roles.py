"""Classifies elements as content, menu, header or footer by their tag, ARIA role, class and id."""

import re
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    MAIN = auto()
    ARTICLE = auto()
    SECTION = auto()  # has a header and footer of its own
    MENU = auto()  # the markup says so
    HEADER = auto()
    FOOTER = auto()
    NAMED_MENU = auto()  # its class or id says so
    NAMED_HEADER = auto()
    SIDEBAR = auto()  # holds a menu as often as content
    FALLBACK = auto()  # seen only without scripts, or as the choices of a form


TAG_ROLES = {
    "main": Role.MAIN,
    "article": Role.ARTICLE,
    "section": Role.SECTION,
    "blockquote": Role.SECTION,
    "figure": Role.SECTION,
    "nav": Role.MENU,
    "search": Role.MENU,
    "header": Role.HEADER,
    "footer": Role.FOOTER,
    "aside": Role.SIDEBAR,
    "noscript": Role.FALLBACK,
    "select": Role.FALLBACK,
    "video": Role.FALLBACK,
    "audio": Role.FALLBACK,
}
ARIA_ROLES = {
    "main": Role.MAIN,
    "article": Role.ARTICLE,
    **dict.fromkeys(("navigation", "search", "menu", "menubar"), Role.MENU),
    "banner": Role.HEADER,
    "contentinfo": Role.FOOTER,
    "complementary": Role.SIDEBAR,
}

_NAME_PREFIX = r"(?:(?:site|page|main|top|bottom|global|left|right|side|sub|primary|secondary)[-_]?)?"
_NAME_SUFFIX = r"(?:[-_]{0,2}(?:bar|wrap|wrapper|container|area|links|inner|top|bottom))?"
_NAME_PATTERNS = (
    (Role.FOOTER, re.compile(rf"{_NAME_PREFIX}foot(?:er)?{_NAME_SUFFIX}")),
    (Role.MENU, re.compile(r"cookie[-_]?(?:banner|notice|consent|bar)")),
    (Role.NAMED_HEADER, re.compile(rf"{_NAME_PREFIX}(?:header|masthead){_NAME_SUFFIX}")),
    (
        Role.NAMED_MENU,
        re.compile(rf"{_NAME_PREFIX}(?:nav|navigation|breadcrumbs?){_NAME_SUFFIX}|nav(?:header|footer)|skip[-_]?nav"),
    ),
    (
        Role.SIDEBAR,
        re.compile(
            r"pagination|pager|topbar|toolbar"
            r"|(?!(?:has|with|no)[-_])(?:.*[-_])?(?:\w*(?:menu|sidebar)|nav|navbar|breadcrumbs?)(?:[-_].*|bar|s)?"
        ),
    ),
)
# Generators make a section's id from its heading, which may well be "Navigation" or "Footer".
_SECTION_CLASS = re.compile(r"sect(?:ion|\d)|chapter|refsect\d|level\d")


@lru_cache(maxsize=4096)
def role_from_names(classes: str | None, identifier: str | None) -> Role | None:
    """Guess an element's role from its class and id."""
    names = (classes or "").lower().split()
    if identifier and not any(map(_SECTION_CLASS.fullmatch, names)):
        names.append(identifier.lower())
    for role, pattern in _NAME_PATTERNS:
        if any(len(name) < 50 and pattern.fullmatch(name) for name in names):
            return role
    return None
