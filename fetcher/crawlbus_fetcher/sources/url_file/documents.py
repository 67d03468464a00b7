"""Reads URLs from JSON, JSON Lines, sitemaps, feeds and HTML."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

from crawlbus_fetcher.parsers.sitemaps import read_locations
from crawlbus_fetcher.sources.url_file.entries import Entry, UnreadableListError, is_url_label
from crawlbus_fetcher.typed_urls import WEAK, has_web_scheme, looks_like_url, unwrap, url_score

_URL_KEYS = ("url", "uri", "href", "loc")
# Strings come first, so that only what stands outside them counts as a comment or a trailing comma.
_HANDWRITTEN = re.compile(r"""("(?:[^"\\\n]|\\.)*+"?)|'([^'\n]*)'|(?://|```).*|,(?=(?:\s|//.*+)*+[\]}])""")
_JSON_LINE = re.compile(r"\s*\{.*\}\s*")
_NEXT_VALUE = re.compile(r"\S")


def read_json(file: TextIO) -> Iterator[Entry]:
    """Yield the URLs in JSON Lines as they arrive, or those in one JSON document."""
    first = file.readline()
    if not (_JSON_LINE.fullmatch(first) and first.count("{") <= first.count("}")):
        yield from _parse_json(first + file.read(), 1)
        return
    for number, line in enumerate(chain([first], file), 1):
        try:
            yield from _parse_json(line, number)
        except UnreadableListError:
            yield Entry(number, "", problem="this line is not valid JSON")


def _parse_json(document: str, first_line: int) -> Iterator[Entry]:
    try:
        for value in _decode_values(document):
            for url in _urls_in_json(value, is_list=True, is_top=True):
                yield Entry(first_line, unwrap(url).encode(errors="replace").decode(), document=document)
    except RecursionError:
        raise UnreadableListError("its JSON is nested too deeply. Put one URL on each line.") from None


def _decode_values(document: str) -> list[object]:
    """Decode one JSON value, or several in a row. Allow comments, single quotes and trailing commas."""
    with suppress(ValueError):
        return [json.loads(document)]  # takes far less memory than the substitution below
    text = _HANDWRITTEN.sub(lambda match: match[1] or (json.dumps(match[2]) if match[2] else ""), document)
    text, values, end = text.strip("\ufeff\x1a\0"), [], 0
    try:
        while start := _NEXT_VALUE.search(text, end):
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            values.append(value)
    except ValueError as error:
        raise UnreadableListError(f"it is not valid JSON ({error}). Correct it, or put one URL on each line.") from None
    return values


def _urls_in_json(value: object, is_list: bool = False, is_top: bool = False) -> Iterator[str]:
    """Yield the strings that are meant as URLs. With `is_list`, that is every string of an array."""
    if isinstance(value, list):
        for member in value:
            if is_list and isinstance(member, list):  # a row of a table
                yield from (cell for cell in member if isinstance(cell, str) and url_score(cell) > WEAK)
                yield from _urls_in_json([cell for cell in member if not isinstance(cell, str)])
            elif not isinstance(member, str):
                yield from _urls_in_json(member)
            elif member and (is_list or has_web_scheme(member)):
                yield member
    elif isinstance(value, dict):
        found = [key for key in value if has_web_scheme(key)]
        for key, member in value.items():
            is_url = isinstance(member, str) and key.lower() in _URL_KEYS
            found += [member] if is_url else _urls_in_json(member, is_list=is_url_label(key))
        yield from found or _unlabelled_urls(value, is_top)


def _unlabelled_urls(record: dict[str, object], is_top: bool) -> list[str]:
    """Return all values of a top-level object that maps names to URLs, and otherwise an object's likeliest URL."""
    strings = {key: value for key, value in record.items() if isinstance(value, str)}
    labelled = [value for key, value in strings.items() if is_url_label(key) and looks_like_url(value)]
    absolute = [value for value in strings.values() if has_web_scheme(value)]
    if is_top and not labelled and len(absolute) == len(strings):
        return absolute
    return sorted(labelled + absolute, key=lambda url: not has_web_scheme(url))[:1]


def read_markup(document: str) -> Iterator[Entry]:
    """Yield the addresses in a sitemap or a feed, or the links in HTML such as exported bookmarks."""
    locations = read_locations(document)
    for text in _links_in_html(document) if locations is None else locations:
        if text:
            yield Entry(1, unwrap(text), document=document)
    if locations is not None and not document.rstrip("\0\x1a \t\n").endswith(">"):
        yield Entry(document.count("\n") + 1, "", problem="the file breaks off here")


def _links_in_html(document: str) -> list[str]:
    from lxml import etree

    links: list[str] = []

    class LinkCollector:  # builds no tree, whose depth is limited: bookmark files never close their <DT>
        def start(self, tag: str, attributes: dict[str, str]) -> None:
            if tag == "a" and (link := attributes.get("href", "").strip()):
                # A relative link such as notes.md must not be taken for a host.
                links.append(link if ":" in link or link.startswith(("/", "www.")) else f"./{link}")

        def close(self) -> None: ...

    collector: Any = LinkCollector()  # lxml's stubs ask for methods that are optional
    etree.HTML(document.encode(), etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True))
    return links
