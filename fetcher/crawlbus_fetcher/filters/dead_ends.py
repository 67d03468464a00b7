"""Implements the `paths` filter.

A lost page costs more than a wasted request, so a word in a path is never enough to drop a URL.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from crawlbus_fetcher.filters import forge_urls
from crawlbus_fetcher.filters.forges import Forges
from crawlbus_fetcher.filters.patterns import IDENTIFIER, compile_patterns
from crawlbus_fetcher.filters.traps.notes import TrapNotes
from crawlbus_fetcher.parsers.base import Forge
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import BuiltInDrop, Drop
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import setting
from crawlbus_shared.urls import host_of, path_of, with_route_as_path

Kind = Literal["logins", "calendars", "sorting", "wiki", "actions", "sources", "forges"]

_SCRIPT = r"\.(?:php|aspx?|jspa?|cgi|cfm|do|action)"
_LOG_OUT = r"(?:log|sign)[-_]?(?:out|off)"
_ACCOUNT_PAGE = rf"(?:{_LOG_OUT}|(?:log|sign)[-_]?(?:in|on)|sign[-_]?up|(?:forgot|lost|reset)[-_]?password)"

# Every rule for a URL without a query needs one of these or a known forge, so most links cost one search.
_PREFILTER = re.compile(
    r"\?|log[-_]?[io]|sign[-_]?[iou]|password|calendar|special(?::|%3a)|/wp-|xmlrpc|/cdn-cgi/|/_sources/"
    r"|/-/|/commit/|/branch/|/tag/"
)

_DOCUMENTATION = re.compile(
    r"[/._-](?:docs?|documentation|guides?|manuals?|man|handbook|reference|ref|api|sdk|cli|commands?|commandline"
    r"|help|howto|how-to|tutorials?|examples?|library|learn|kb|faq|blog|developers?|latest|stable|v?\d+\.\d+)[/.]"
)
_ACCOUNT_PATH = re.compile(
    rf"^(?:/[a-z]{{2}})?(?:/(?:accounts?|users?|auth|admin|members?|customer|sessions?|sso))*/{_ACCOUNT_PAGE}/?$"
    rf"|/{_ACCOUNT_PAGE}{_SCRIPT}$|/{_LOG_OUT}$|/(?:accounts?|users?|auth)/{_LOG_OUT}/$"
)
_ACCOUNT_NAME = re.compile(rf"/{_ACCOUNT_PAGE}(?:/|\.\w+)?$")
_RETURN_ADDRESS = re.compile(r"&(?:next|continue|came_from|(?:os_)?destination|(?:return|redirect|back)\w*)=")
_SINGLE_SIGN_ON = re.compile(r"^https?://(?:login|sso|auth|accounts)\.|[?&](?:client_id|samlrequest|service)=")
_ACCOUNT_ACTION = re.compile(rf"&(?:action|do|mode)=(?:{_ACCOUNT_PAGE}|register)&")

_CALENDAR = rf"/(?:\w+[-_])?calendars?(?:{_SCRIPT})?"
_CALENDAR_PATH = re.compile(rf"{_CALENDAR}(?:/(?:day|week|month|year))?/\d{{4}}(?:[-/]\d\d?){{1,2}}/?$")
_CALENDAR_NAME = re.compile(rf"{_CALENDAR}(?:/|$)")
_DATE_PARAMETER = re.compile(r"&(?:date|day|week|month|year)=-?\d")

_SORT_PARAMETER = re.compile(
    r"&(?:(?:sort(?:[-_]?(?:by|order|dir|field|key))?|order[-_]?by)=|(?:order|dir|direction)=(?:asc|desc)&"
    r"|c=[nmsd][;&]o=[ad][;&])"
)
_LATER_PAGE = re.compile(r"&(?:(?:page|paged|pg)=(?![01]&)|(?:start|offset|after|cursor)=(?!0&))")

_WIKI_ACTION = re.compile(
    r"&(?:(?:ve)?action=(?:edit|editsource|history|diff|raw|purge|watch|unwatch|rollback|revert)"
    r"|do=(?:edit|diff|revisions|backlink|recent|media|export_\w+)|printable=yes)&"
    r"|&title=.*&(?:(?:diff|oldid)=|action=(?:info|submit)&)|&diff=\w+&oldid=|^&oldid=\d+&$"
)
_WIKI_TOOL = re.compile(
    r"(?:/|&title=)special(?::|%3a)(?:userlog|createaccount|recentchanges|whatlinkshere|contributions|log\b|search"
    r"|random|diff|mobilediff|permanentlink|citethispage|export|upload|watchlist|preferences|book\b)"
    r"|/(?:diffpages\w*|viewpreviousversions|editpage|createpage|copypage)\.action"
)
# Other sites have parameters of these names too, so they count only with DokuWiki's script, or alone.
_DOKUWIKI_TOOL = re.compile(
    r"/doku\.php(?:/[^&]*)?&(?:.*&)?(?:do=(?!show&)|idx=|rev=\d)|^[^&]*&do=(?:profile|index)&(?:sectok=\w*&)?$"
    r"|/lib/exe/(?:detail|mediamanager)\.php&"
)

_ACTION_PATH = re.compile(r"^/cdn-cgi/|/wp-admin/|/xmlrpc\.php$")
_ACTION_PARAMETER = re.compile(
    r"&(?:replytocom|add[-_]to[-_](?:cart|wishlist|compare))=|&action=(?:delete|reply|quote)&"
    r"|&share=(?:facebook|twitter|x|linkedin|email|reddit|pinterest)&"
)

SOURCE_COPY = re.compile(r"/_sources/[^?]+\.(?:txt|rst|md|ipynb)$")
SOURCE_COPY_REASON = "it looks like Sphinx's copy of a page's source"


@dataclass(frozen=True)
class _Url:
    """Holds a URL in lower case. The query has & at both ends, so that one pattern finds a parameter anywhere."""

    host: str
    path: str
    query: str
    forge: Forge | None = None  # of its host
    is_on_other_branch: bool = False


def _is_login(url: _Url) -> bool:
    if url.path.endswith("/wp-login.php") or _ACCOUNT_ACTION.search(url.query):
        return True
    if _ACCOUNT_NAME.search(url.path) and _RETURN_ADDRESS.search(url.query):
        return True
    subdomain = url.host.partition(".")[0]
    return bool(_ACCOUNT_PATH.search(url.path)) and not _DOCUMENTATION.search(f"/{subdomain}{url.path}")


def looks_like_sign_in(url: str) -> bool:
    """Tells from its address alone whether the target of a redirect is likely to be a sign-in page."""
    parts = _split(url.lower())
    return _is_login(parts) or bool(_RETURN_ADDRESS.search(parts.query) or _SINGLE_SIGN_ON.search(url.lower()))


def _split(lowered: str) -> _Url:
    lowered = with_route_as_path(lowered)
    return _Url(host_of(lowered), path_of(lowered), f"&{lowered.partition('?')[2]}&")


def _is_calendar(url: _Url) -> bool:
    if IDENTIFIER.search(url.query):
        return False
    if _CALENDAR_NAME.search(url.path) and _DATE_PARAMETER.search(url.query):
        return True
    return bool(_CALENDAR_PATH.search(url.path)) and not _DOCUMENTATION.search(url.path)


def _is_sorting(url: _Url) -> bool:
    # Some lists carry their order in every link, and those links are the only way to their later pages and items.
    return bool(_SORT_PARAMETER.search(url.query)) and not (
        _LATER_PAGE.search(url.query) or IDENTIFIER.search(url.query)
    )


def _is_wiki_tool(url: _Url) -> bool:
    address = url.path + url.query
    return bool(_WIKI_ACTION.search(url.query) or _WIKI_TOOL.search(address) or _DOKUWIKI_TOOL.search(address))


def _is_forge_tool(url: _Url) -> bool:
    return url.is_on_other_branch or forge_urls.is_tool(url.forge, url.path, url.query)


def _is_action(url: _Url) -> bool:
    if _ACTION_PARAMETER.search(url.query):
        return True
    return bool(_ACTION_PATH.search(url.path)) and not _DOCUMENTATION.search(url.path)


def _is_source_copy(url: _Url) -> bool:
    return bool(SOURCE_COPY.search(url.path))


_DEAD_ENDS: dict[Kind, tuple[Callable[[_Url], bool], str]] = {
    "logins": (_is_login, "it looks like a page for logging in, logging out or signing up"),
    "calendars": (_is_calendar, "it looks like one view of an endless calendar"),
    "sorting": (_is_sorting, "it looks like the same list in another sort order"),
    "wiki": (_is_wiki_tool, "it looks like a wiki's editor, history or other tool"),
    "actions": (_is_action, "it looks like an action, such as replying or adding to a cart, and not a page"),
    "sources": (_is_source_copy, SOURCE_COPY_REASON),
    "forges": (
        _is_forge_tool,
        "it looks like a forge's view of something other than its current files, issues or wiki",
    ),
}
_DEFAULT_VIEWS = ("calendars", "sorting")  # a list may redirect to its first order, and a calendar to this month


@dataclass
class DeadEnds:
    """Drops well-known dead ends, such as logins, calendars, sort orders and wiki tools. Seeds always pass."""

    progress: Progress = field(default_factory=Progress)
    kinds: Annotated[list[Kind], setting("The kinds of dead end to drop.")] = field(
        default_factory=lambda: list(_DEAD_ENDS)
    )
    allow: Annotated[list[str], setting("URLs that match one of these regexes always pass.")] = field(
        default_factory=list
    )

    def __post_init__(self) -> None:
        self._allowed = compile_patterns("allow", self.allow)
        self._notes = TrapNotes(self.progress, "filters.paths")
        self.forges = Forges()

    def __call__(self, link: Link) -> Link | Drop:
        lowered = link.url.lower()
        forge = self.forges.hosts.get(host_of(link.url)) if self.forges.hosts else None
        if link.via is None or not (forge or _PREFILTER.search(lowered)):
            return link
        if any(each.search(link.url) for each in self._allowed):
            return link
        url, kinds = _split(lowered), self.kinds
        if forge and "forges" in kinds:
            url = replace(url, forge=forge, is_on_other_branch=self.forges.is_on_other_branch(link.url, link.via))
            if forge_urls.has_content(forge, url.path):  # a file may be called login.php
                kinds = ["forges"]
        for kind in kinds:
            applies, sentence = _DEAD_ENDS[kind]
            if applies(url) and not (link.redirected and kind in _DEFAULT_VIEWS):
                if kind == "calendars":
                    self._notes.add(link.url, sentence)
                return BuiltInDrop(sentence)
        return link
