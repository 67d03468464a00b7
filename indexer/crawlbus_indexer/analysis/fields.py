"""Builds the terms that say where on a page a word is, and those behind `site:`, `lang:` and `type:`."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from crawlbus_indexer.analysis.tokenizer import lower
from crawlbus_shared.formats import FORMAT_BY_MEDIA_TYPE
from crawlbus_shared.urls import normalize_typed

# A zone's terms start with its mark. Unmarked terms cover all that a page says, and decide whether it matches.
ZONE_MARKS = {"text": "", "title": "t/", "headings": "h/", "description": "d/", "url": "u/"}
FOLDER_MARK = "p/"
RESTRICTED_TERM = "readers=*"
HOST_ALONE = "="  # before a host in `site:`, it leaves out subdomains, other ports and named sites
NO_LANGUAGE = "und"  # the standard tag for an undetermined language

_MAX_FOLDERS = 8
_SPACE = re.compile(r"\s")


def field_mark(name: str) -> str:
    """Returns the prefix of the terms of an extra field."""
    return f"{_label('f', name)}/"


def filter_term(kind: str, value: str) -> str:
    """Returns the term for the value of a `site:`, `lang:` or `type:` filter."""
    if kind == "site":
        address = value.lstrip("*.").split("://", 1)[-1]
        host, _, path = (normalize_typed(f"http://{address}") or f"http://{address}").partition("://")[2].partition("/")
        port = ":80" if address.partition("/")[0].endswith(":80") else ""  # normalising drops it
        return _label(kind, unquote(f"{host}{port}/{path}".rstrip("/")))
    return _label(kind, value.replace("_", "-") if kind == "lang" else value.lstrip("."))


def host_terms(host: str) -> tuple[str, ...]:
    """Returns the terms of one host's pages. Those with a port are never given to its subdomains."""
    ports = [""] if re.search(r":\d+$", host) else [":80", ":443"]
    return tuple(filter_term("site", host + port) for port in ports)


def site_term(name: str) -> str:
    """Returns the term of the pages of a `[sites.NAME]` table. A host may have the same name."""
    return _label("named", name)


def group_term(group: str) -> str:
    """Returns the term of the pages that a group may read. It is a hash, since letter case and spaces must count."""
    return f"readers={hashlib.blake2b(group.encode(errors='replace'), digest_size=16).hexdigest()}"


def filter_terms(url: str, language: str, content_type: str) -> Iterator[str]:
    """Yields every filter term that should find this page."""
    yield from (_label("site", site) for site in _sites(url))
    if language:
        subtags = language.split("-", 3)
        yield from (_label("lang", "-".join(subtags[: count + 1])) for count in range(len(subtags)))
    names = (known.name, *known.aliases) if (known := FORMAT_BY_MEDIA_TYPE.get(content_type)) else ()
    for name in dict.fromkeys((content_type, content_type.partition("/")[2], *names)):
        yield _label("type", name)


def _sites(url: str) -> Iterator[str]:
    """Yields the host with and without its port, the domains above it, and the folders down to the page."""
    host, _, path = url.partition("://")[2].partition("?")[0].partition("/")
    name = re.sub(r":\d+$", "", host)
    if name == host:
        host += ":443" if url.startswith("https:") else ":80"
    if not name[-1:].isdigit():
        labels = name.split(".")[-_MAX_FOLDERS:]
        yield from (".".join(labels[start:]) for start in range(len(labels)))
    folders = [folder for folder in unquote(path).split("/") if folder][:_MAX_FOLDERS]
    for site in {host, name}:
        yield from ("/".join([site, *folders[:count]]) for count in range(len(folders) + 1))


@lru_cache(maxsize=1024)  # neighbouring pages share all labels but one
def _label(kind: str, value: str) -> str:
    return f"{kind}={_SPACE.sub('+', lower(value))}"
