"""What an element's tag, role, class and id say about its place in a page."""

import re
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    MAIN = auto()
    ARTICLE = auto()
    PART = auto()  # has a header and footer of its own
    MENU = auto()  # the markup says so
    HEADER = auto()
    FOOTER = auto()
    NAMED_MENU = auto()  # its class or id says so
    NAMED_HEADER = auto()
    SIDEBAR = auto()  # holds a menu as often as content
    FALLBACK = auto()  # seen only without scripts, or as the choices of a form


ROLE_OF_TAG = {
    "main": Role.MAIN,
    "article": Role.ARTICLE,
    "section": Role.PART,
    "blockquote": Role.PART,
    "figure": Role.PART,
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

_PLACE = r"(?:(?:site|page|main|top|bottom|global|left|right|side|sub|primary|secondary)[-_]?)?"
_BOX = r"(?:[-_]{0,2}(?:bar|wrap|wrapper|container|area|links|inner|top|bottom))?"
_NAMES = (
    (Role.FOOTER, re.compile(rf"{_PLACE}foot(?:er)?{_BOX}")),
    (Role.MENU, re.compile(r"cookie[-_]?(?:banner|notice|consent|bar)")),
    (Role.NAMED_HEADER, re.compile(rf"{_PLACE}(?:header|masthead){_BOX}")),
    (Role.NAMED_MENU, re.compile(rf"{_PLACE}(?:nav|navigation|breadcrumbs?){_BOX}|nav(?:header|footer)|skip[-_]?nav")),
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
def role_of_names(classes: str | None, identifier: str | None) -> Role | None:
    names = (classes or "").lower().split()
    if identifier and not any(map(_SECTION_CLASS.fullmatch, names)):
        names.append(identifier.lower())
    for role, pattern in _NAMES:
        if any(len(name) < 50 and pattern.fullmatch(name) for name in names):
            return role
    return None
