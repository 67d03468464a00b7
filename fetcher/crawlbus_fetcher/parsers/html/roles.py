"""Classifies elements as content, menu, header or footer by their tag, ARIA role, class and id."""

import re
from collections.abc import Mapping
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
    FALLBACK = auto()  # seen only without scripts, or as the choices of a form or a tooltip
    COOKIE_BANNER = auto()  # its class or id says so
    DIALOG = auto()  # may be a cookie banner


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
    "dialog": Role.DIALOG,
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
    **dict.fromkeys(("dialog", "alertdialog"), Role.DIALOG),
}

_NAME_PREFIX = r"(?:(?:site|page|main|top|bottom|global|left|right|side|sub|primary|secondary)[-_]?)?"
_NAME_SUFFIX = r"(?:[-_]{0,2}(?:bar|wrap|wrapper|container|area|links|inner|top|bottom))?"
_NO_STATE = r"(?!(?:has|with|no|show)[-_])"  # such a class is on the page's wrapper
_BANNER = "banner|notice|notification|bar|popup|message|dialog|modal|warning|alert|disclaimer"
_NAME_PATTERNS = (
    (Role.FOOTER, re.compile(rf"{_NAME_PREFIX}foot(?:er)?{_NAME_SUFFIX}")),
    (
        Role.COOKIE_BANNER,
        re.compile(
            rf"{_NO_STATE}(?:.*cookies?[-_]*(?:consent|law|{_BANNER})|(?:.*[-_])?(?:consent|gdpr)[-_]*(?:banner|bar|popup))"
            r"(?:[-_].*)?|cc-(?:window|banner)|md-consent|onetrust-\w+-sdk|cybotcookiebotdialog|didomi-host"
            r"|cky-(?:consent-container|modal)|osano-cm-window|qc-cmp2-container|truste-consent-track"
        ),
    ),
    (Role.FALLBACK, re.compile(r"tt(?:name|deci|def|doc)")),  # Doxygen's tooltips, which quote other pages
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
    (Role.DIALOG, re.compile(rf"{_NO_STATE}.*(?:cookie|gdpr).*")),
)
# Generators make a section's id from its heading, which may well be "Navigation" or "Footer".
_SECTION_CLASS = re.compile(r"sect(?:ion|\d)|chapter|refsect\d|level\d")


def banner_role(attributes: Mapping[str, str]) -> Role | None:
    """Return the role of a landmark whose names or label suggest a cookie banner."""
    role = role_from_names(attributes.get("class"), None)  # a section's id is made from its heading
    if role in (Role.COOKIE_BANNER, Role.DIALOG):
        return role
    return Role.DIALOG if "cookie" in f"{attributes.get('aria-label')} {attributes.get('id')}".lower() else None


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
