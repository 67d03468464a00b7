"""Recognises a sign-in page: one that asks who the visitor is, and has little else to say."""

import re

from lxml import etree

from crawlbus_fetcher.parsers.html.roles import ARIA_ROLES, TAG_ROLES, Role, role_from_names
from crawlbus_shared.items import Page

_MAX_TEXT_LENGTH = 6000  # with terms of use below the form
# Words outside the form and outside links, by what else speaks for a sign-in page.
_MAX_WORDS_UNLABELLED, _MAX_WORDS_IF_ASKED, _MAX_WORDS_IF_TITLED = 12, 60, 120
_MAX_LINKS = 8

SIGN_IN_WORDS = (
    r"(?:(?:sign|log)[- ]?(?:in|on)|anmeld(?:en|ung)|connexion|se connecter|iniciar sesi[oó]n|accedi|entrar|inloggen"
    r"|logga in|zaloguj(?: się)?|вход|войти|ログイン|登录|登入|로그인)"
)
_REQUIRED = rf"(?:{SIGN_IN_WORDS}|authentication) (?:is )?required|please {SIGN_IN_WORDS}(?: to .*)?"
_DEMAND = re.compile(_REQUIRED, re.I)
_TITLE = re.compile(rf"{_REQUIRED}|(?:[\w.]+ )?{SIGN_IN_WORDS}(?: page)?|{SIGN_IN_WORDS} (?:to|with) .*", re.I)
_TITLE_PARTS = re.compile(r"\s[-–—·•»]\s|[|:\[\]()]")
_REQUEST = re.compile(
    rf"(?:please|must|need to|have to) (?:be )?(?:sign|log)|not (?:signed|logged) in|{SIGN_IN_WORDS} to\b"
    r"|session (?:has )?(?:expired|ended|timed out)|enter your",
    re.I,
)
_BESIDE_CONTENT = frozenset(Role) - {Role.MAIN, Role.ARTICLE, Role.SECTION}
_NOT_SHOWN = frozenset({"head", "script", "style", "template", "dialog", "pre", "code", "figure"})
_IN_POSTED_FORM = "ancestor::form[translate(@method, 'POST', 'post') = 'post']"
_HIDDEN = re.compile(r"display\s*:\s*none", re.I)


def is_sign_in_page(html: str, page: Page, is_noindex: bool = False, ignore: str | None = None) -> bool:
    """Tells whether a page stands in the way of content. `page` is what was extracted from `html`.

    A form in a header, sidebar or dialog does not count, nor one that comes with an article about it, nor one
    that the CSS selector `ignore` matches.
    """
    if len(page.text) > _MAX_TEXT_LENGTH:
        return False
    first_heading = next((section.title for section in page.sections if section.level), "")
    names = [part.strip(" .!") for name in (page.title, first_heading) for part in _TITLE_PARTS.split(name)]
    is_titled = any(map(_TITLE.fullmatch, names))
    if is_noindex and any(map(_DEMAND.fullmatch, names)):  # wikis only link to their form
        return len(page.text.split()) <= _MAX_WORDS_IF_ASKED
    if not (is_titled or "assword" in html or "ASSWORD" in html or "SAMLRequest" in html):
        return False
    root = etree.fromstring(html.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", collect_ids=False))
    if root is None:
        return False
    for element in root.cssselect(ignore, translator="html") if ignore else ():
        element.set("hidden", "")
    is_short = len(page.text.split()) <= _MAX_WORDS_IF_ASKED
    if is_short and any(map(_is_content, root.xpath(f"//input[@name='SAMLRequest'][{_IN_POSTED_FORM}]"))):
        return True  # it forwards the visitor to an identity provider
    if (field := _credential_field(root, is_titled)) is None:
        return False
    form = next(field.iterancestors("form"), field)
    prose = " ".join(_prose(root, form))
    if is_titled:
        is_posted = form.get("method", "").lower() == "post"
        limit = _MAX_WORDS_IF_TITLED if is_posted else _MAX_WORDS_UNLABELLED
        return len(prose.split()) <= limit or (is_posted and is_noindex)
    if _REQUEST.search(prose):
        return len(prose.split()) <= _MAX_WORDS_IF_ASKED and (is_noindex or not _has_heading_after(form))
    return len(prose.split()) <= _MAX_WORDS_UNLABELLED and not _has_heading_after(form) and _has_few_links(root)


def _credential_field(root: etree._Element, is_titled: bool) -> etree._Element | None:
    """Finds the one password field of the content or, under a sign-in title, the name field that comes before it."""
    fields = [field for field in root.iter("input") if _is_content(field)]
    passwords = [field for field in fields if field.get("type", "").lower() == "password"]
    if passwords:  # more than one are for choosing a password
        return passwords[0] if len(passwords) == 1 or is_titled else None
    names = (field for field in fields if field.get("type", "text").lower() in ("text", "email"))
    return next((field for field in names if is_titled and field.xpath(_IN_POSTED_FORM)), None)


def _prose(root: etree._Element, form: etree._Element) -> list[str]:
    """Returns the content's text, without links and the form's own labels."""
    is_whole_page = len("".join(map(str, form.itertext())).split()) > _MAX_WORDS_IF_ASKED  # as in ASP.NET
    texts, walk = [], etree.iterwalk(root, events=("start", "end", "comment"))
    for event, element in walk:
        if event != "start":
            texts.append(element.tail or "")
        elif element.tag in ("a", "label") or _is_beside_content(element) or (element is form and not is_whole_page):
            walk.skip_subtree()
        else:
            texts.append(element.text or "")
    return texts


def _has_heading_after(form: etree._Element) -> bool:
    return any(map(_is_content, form.xpath("following::h1 | following::h2")))


def _has_few_links(root: etree._Element) -> bool:
    return sum(map(_is_content, root.iter("a"))) <= _MAX_LINKS


def _is_content(element: etree._Element) -> bool:
    return not any(map(_is_beside_content, (element, *element.iterancestors())))


def _is_beside_content(element: etree._Element) -> bool:
    tag, aria_role = str(element.tag), element.get("role", "")
    if tag in ("html", "body"):  # their classes describe the layout, and scripts unhide them
        return False
    role = ARIA_ROLES.get(aria_role) or TAG_ROLES.get(tag) or role_from_names(element.get("class"), element.get("id"))
    is_hidden = "hidden" in element.attrib or bool(_HIDDEN.search(element.get("style", "")))
    return role in _BESIDE_CONTENT or tag in _NOT_SHOWN or aria_role == "dialog" or is_hidden
