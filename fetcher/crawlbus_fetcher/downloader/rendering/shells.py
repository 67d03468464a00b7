"""Recognises a shell: a page that has little or no content until its scripts have run."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from lxml import etree
from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.parsers.html.roles import ARIA_ROLES, TAG_ROLES, Role, role_from_names

_MAX_SHELL_TEXT = 300  # characters
_MAX_TEXT_BESIDE_GAP = 120
_MAX_NOTICE = 200
# A page with many tags is a shell only if it shows an empty mount, and one with very many is none.
_MANY_TAGS, _VERY_MANY_TAGS = 100, 1500
_BLOCK = 16 * 1024

_SCRIPT = re.compile(rb"<script\b(?![^<>]{0,500}type=.?(?:application/(?:ld\+)?json|text/template))", re.I)
_PARAGRAPH = re.compile(rb"<p>([^<{\\]{40,})")
_UNSEEN = frozenset({"head", "script", "style", "template", "svg", "dialog", "button"})
_CONTENT_ROLES = (None, Role.MAIN, Role.ARTICLE, Role.SECTION)
_MEDIA = frozenset({"img", "frame", "iframe", "embed", "object", "input"})
_CONTAINERS = frozenset({"div", "section", "article", "main", "ul", "ol", "dl", "table", "tbody"})
_NOTICE = re.compile(
    r"^\W*(?:(?:\w+ ){0,3}(?:is|are) )?(?:loading|please wait|one moment|initiali[sz]ing|wird geladen|lädt|chargement"
    r"|cargando|carregando|caricamento|laden|загрузка|(?:正在)?加载|読み込み中|로딩)"
    r"|(?:enable|activate|turn on|requires?|needs?|without) javascript|javascript (?:is|must be) ",
    re.I,
)
_MOUNT_NAME = (
    r"_*+(?:(?:react|vue|main|page|q)[-_]?)?(?:app|root|next|nuxt|gatsby|docusaurus|svelte|swagger-ui|redoc|content|main)"
    r"(?:[-_](?:root|container|mount))?"
)
_MOUNT_ID = re.compile(_MOUNT_NAME, re.I)
_MOUNT_TAGS = frozenset({"main", "redoc", "rapi-doc", "elements-api", "app-root", "router-view", "ng-view", "ui-view"})
_LEFT_EMPTY = r"[^<>]{0,200}+>(?:\s*+<(?:div|span|p|img|svg|circle|!--)[^<>]{0,200}+>){0,8}+\s*+[^<]{0,60}+</"
_FEW_TAGS = r"[^<>]{0,200}+>(?:\s*+[^<]{0,60}+<(?!/main)[^<>]*+>){0,40}?\s*+[^<]{0,60}+"
_EMPTY_AT_END = r"[^<>]{1,200}+>\s*+</div>\s*+<(?:script|footer|/main|/body)"
# Several patterns, since one that begins with a literal is searched for much faster than a choice.
_EMPTY_MOUNT = re.compile(rf"""=(?<=id=)(?:["']?{_MOUNT_NAME}(?![\w.-]){_LEFT_EMPTY}|{_EMPTY_AT_END})""".encode())
_EMPTY_MAIN = re.compile(rf"main(?<=<main)(?={_FEW_TAGS}</main)(?:{_LEFT_EMPTY}|{_FEW_TAGS}<\w[^<>]*+>\s*+</)".encode())
_EMPTY_ANGULAR_ROOT = re.compile(rf"-root(?<=<app-root){_FEW_TAGS}</app-root".encode())
_TEMPLATE_ATTRIBUTES = ("ng-app", "data-ng-app", "v-cloak", "v-for", "x-for")


class Content(Enum):
    """Says how much of its content a page shows."""

    NONE = auto()  # at most menus and a notice such as "Loading"
    PART = auto()  # a few words, beside an empty place for more
    LITTLE = auto()  # a few words, which may well be all
    PLENTY = auto()

    @property
    def is_missing(self) -> bool:
        return self in (Content.NONE, Content.PART)


@dataclass
class _Survey:
    """What a page holds outside its menus, header and footer."""

    length: int = 0  # of its text, without notices
    has_notice: bool = False
    has_media: bool = False
    has_mount: bool = False  # an empty element of a kind that applications are drawn into
    has_gap: bool = False  # any other empty container that a script could find


def has_scripts(html: bytes) -> bool:
    return bool(_SCRIPT.search(html))


def is_plainly_static(html: bytes) -> bool:
    """Recognises most static pages without parsing them, so that a static site is crawled no slower."""
    tags = prose = start = 0
    is_in_head = True
    while 0 <= start < len(html):
        script = html.find(b"<script", start, start + _BLOCK + len(b"<script"))
        end = start + _BLOCK if script < 0 else script
        if is_in_head and (body := html.find(b"<body", start, end)) >= 0:
            tags, start, is_in_head = 0, body, False  # bundlers fill the head with links
        tags += html.count(b"<", start, end)
        prose += sum(len(text.strip()) for text in _PARAGRAPH.findall(html, start, end))
        if tags >= _VERY_MANY_TAGS or prose > 3 * _MAX_SHELL_TEXT:  # a margin for footers and banners
            return True
        start = end if script < 0 else html.find(b"</script", script)
    return tags >= _MANY_TAGS and not any(
        each.search(html) for each in (_EMPTY_MOUNT, _EMPTY_MAIN, _EMPTY_ANGULAR_ROOT)
    )


def judge_content(html: bytes, content_type: str | None) -> Content:
    """Judges a page by its markup."""
    text = html_to_unicode(content_type, html)[1]
    root = etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", collect_ids=False))
    if root is None:
        return Content.NONE
    survey = _survey(root)
    if survey.length >= _MAX_SHELL_TEXT:
        return Content.PLENTY
    if _is_redirect(root):
        return Content.LITTLE
    if not survey.length and (survey.has_mount or survey.has_gap or survey.has_notice or not survey.has_media):
        return Content.NONE
    if _is_search_page(root):
        return Content.LITTLE
    has_room = survey.has_mount or survey.has_notice or (survey.has_gap and survey.length < _MAX_TEXT_BESIDE_GAP)
    return Content.PART if has_room else Content.LITTLE


def _survey(root: etree._Element) -> _Survey:
    survey, walk = _Survey(), etree.iterwalk(root, events=("start", "end", "comment"))
    for event, element in walk:
        if event != "start":
            _count_text(element.tail, survey)
        elif _is_beside_content(element):
            walk.skip_subtree()
        else:
            _count_text(element.text, survey)
            _count_element(element, survey)
        if survey.length >= _MAX_SHELL_TEXT:
            break
    return survey


def _count_text(text: str | None, survey: _Survey) -> None:
    if text and (text := " ".join(text.split())):
        if len(text) < _MAX_NOTICE and _NOTICE.search(text):
            survey.has_notice = True
        else:
            survey.length += len(text)


def _count_element(element: etree._Element, survey: _Survey) -> None:
    tag, name = str(element.tag), element.get("id", "")
    survey.has_media |= tag in _MEDIA
    survey.has_mount |= any(attribute in element.attrib for attribute in _TEMPLATE_ATTRIBUTES)
    if tag in _MOUNT_TAGS or _MOUNT_ID.fullmatch(name):
        survey.has_mount |= not element.xpath("boolean(.//text()[normalize-space()][not(parent::script)] | .//img)")
    elif "-" in tag or (tag in _CONTAINERS and name):
        survey.has_gap |= not len(element) and not (element.text or "").strip()


def _is_beside_content(element: etree._Element) -> bool:
    tag = str(element.tag)
    if tag in ("html", "body"):  # their classes describe the layout
        return False
    role = ARIA_ROLES.get(element.get("role", "")) or TAG_ROLES.get(tag)
    return tag in _UNSEEN or (role or role_from_names(element.get("class"), element.get("id"))) not in _CONTENT_ROLES


def _is_redirect(root: etree._Element) -> bool:
    return any(
        meta.get("http-equiv", "").lower() == "refresh" for meta in root.xpath("//meta[not(ancestor::noscript)]")
    )


def _is_search_page(root: etree._Element) -> bool:
    """Detects the search page of a static manual, which stays empty until someone types a query."""
    return bool(root.xpath("boolean(//*[contains(@id, 'search-results') or contains(@id, 'searchresults')])"))
