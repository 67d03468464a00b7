"""Normalises URLs, so that each has one spelling, and takes them apart."""

import re
import string
from functools import lru_cache

import ada_url

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_UNFINISHED_ESCAPE = re.compile(r"%[0-9A-Fa-f]?$")
# Most URLs that come back from a crawl: no character of the path needs any treatment.
_PLAIN_URL = re.compile(r"(https?://[\w.:-]{1,300}+/)(?:[\w-][\w.-]*+/?)*+", re.ASCII)

_ROUTE = re.compile(r"#(?:!?/|!(?!/))(?!#|$)[^#]*")  # a fragment by which a scripted site chooses its page

_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid|sessionid)=[^/;]*|/\((?:[AFS]\([\w-]{20,}\))+\)(?=/)", re.I)
_TRACKING_PARAMETER = re.compile(
    r"""
    (?: utm_\w+ | mtm_\w+ | pk_(?:campaign|kwd|keyword|source|medium|content|cid) | hsa_\w+
      | gclid | gclsrc | gad_source | gad_campaignid | gbraid | wbraid | dclid | srsltid | _ga | _gl
      | fbclid | igshid | msclkid | twclid | ttclid | yclid | li_fat_id | _openstat | mc_cid | mc_eid | mkt_tok
      | _hsenc | _hsmi | __hstc | __hssc | __hsfp | hsctatracking | vero_id | oly_anon_id | oly_enc_id | wt\.mc_id
      | jsessionid | phpsessid | aspsessionid\w* | asp\.net_sessionid | cfid | cftoken | oscsid | zenid
    ) (?:=|$)
    # These names also select content (a story, a conference session), so the value decides.
    | (?:session[_-]?id | sess_?id) = (?!\d{1,9}$)
    | (?:sid | session) = (?=.*\d) [0-9a-z]{16,} $
    """,
    re.I | re.X,
)

_WEB_SCHEME = re.compile(r"https?:[/\\]", re.I)
_OTHER_SCHEME = re.compile(r"(?:tel|sms|fax|callto|mailto|javascript|data|urn|isbn|doi):", re.I)
_TYPED_HOST = re.compile(r"(?P<name>\[[0-9a-fA-F:.]+\]|[^\s/?#:@\\]+)(?::(?P<port>\d+))?(?=[/?#]|$)")
_IP_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+|\[.*\]")
_HOST_NAME = re.compile(r"(?:[a-z0-9_][a-z0-9_-]*\.)+[a-z][a-z0-9-]+\.?|[a-z0-9][a-z0-9_-]*")
_LOCAL_SUFFIXES = (".localhost", ".local", ".lan", ".internal", ".home.arpa")


def absolute(url: str, base: str | None = None) -> str | None:
    """Returns the http(s) URL that a browser would request, without fragment or credentials, or else None."""
    try:
        href: str = ada_url.normalize_url(url) if base is None else ada_url.join_url(base, url)
    except ValueError:
        return None
    if not href.startswith(("http://", "https://")):
        return None
    href = href.partition("#")[0]
    if "@" in href:
        scheme, _, authority, rest = href.split("/", 3)
        href = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    return href


def normalize(url: str, base: str | None = None) -> str | None:
    """Returns the absolute URL with its escapes normalised and no tracking or session parameters, or else None.

    Of the fragment it keeps only a route, such as #/travel.
    """
    if base is None and (plain := _PLAIN_URL.fullmatch(url)) and _is_normal_root(plain[1]):
        return url
    if (href := absolute(url, base)) is None:
        return None
    if "#" in url and (page := normalize(href)):
        return page + route_of(_ESCAPE.sub(_normalize_escape, ada_url.join_url(page, url[url.index("#") :])))
    # This runs for every link, so each step is guarded by a cheap test that most URLs fail.
    if "%" in href:
        href = _ESCAPE.sub(_normalize_escape, href)
    if "?" in href or ";" in href or "/(" in href:
        return _strip_tracking(href)
    return href


def route_of(url: str) -> str:
    """Returns a URL's fragment with its "#" if that is a route, such as #/travel or #!travel, and otherwise ""."""
    route = _ROUTE.match("#" + url.partition("#")[2].partition(":~:")[0])
    return route[0] if route else ""


def with_route_as_path(url: str) -> str:
    """Spells /#/travel as /travel, for rules that judge a page by the words of its path."""
    return re.sub(r"/?#!?/?", "/", url, count=1) if "#" in url else url


@lru_cache(maxsize=1024)
def _is_normal_root(root: str) -> bool:
    return absolute(root) == root


def _normalize_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    # After a stray percent sign, decoding could make an escape that was not there.
    if character in _UNRESERVED and not _UNFINISHED_ESCAPE.search(escape.string, escape.start() - 2, escape.start()):
        return character
    return escape[0].upper()


def _strip_tracking(href: str) -> str | None:
    origin = origin_of(href)
    path, _, query = href[len(origin) :].partition("?")
    query = "&".join(pair for pair in query.split("&") if pair and not _TRACKING_PARAMETER.match(pair))
    path, sessions = _SESSION_IN_PATH.subn("", path)
    href = f"{origin}{path}?{query}" if query else origin + path
    return normalize(href) if sessions else href  # what is left of a segment may be ".."


def normalize_typed(text: str) -> str | None:
    """Normalises a URL that a person typed, whose scheme may be missing. Returns None if it is no web URL."""
    text = text.strip().lstrip("\ufeff").lstrip()
    if _WEB_SCHEME.match(text):
        return normalize(text)
    text = text.removeprefix("//")
    typed = _TYPED_HOST.match(text)
    if not typed or _OTHER_SCHEME.match(text) or not (host_url := normalize(f"http://{typed['name']}")):
        return None
    name = host_of(host_url)
    if _IP_ADDRESS.fullmatch(typed["name"]):
        is_local = True
    elif _HOST_NAME.fullmatch(name) and ("." in name or typed["port"] or " " not in text):
        is_local = "." not in name or name.endswith(_LOCAL_SUFFIXES)
    else:
        return None
    is_secure = typed["port"] == "443" if typed["port"] else not is_local
    return normalize(f"{'https' if is_secure else 'http'}://{text}")


def is_web_url(url: str) -> bool:
    """Tells whether a URL is safe to show as a link. Another program may report a page under any scheme."""
    return url.startswith(("http://", "https://"))


def host_of(url: str) -> str:
    """Returns a normalised URL's host, with its port unless that is the scheme's default."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def path_of(url: str) -> str:
    """Returns a normalised URL's path, without its query or route."""
    return url[url.index("/", 8) :].partition("?")[0].partition("#")[0]
