"""Finds the elements that configured CSS selectors match, as their ordinals in document order."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from cssselect import HTMLTranslator
from lxml import etree

from crawlbus_fetcher.parsers.html.repair import event_parser

_MAX_DEPTH = 1000


def select(markup: bytes, selectors: Iterable[str]) -> dict[int, list[str]]:
    """Map the ordinal of each matched element to the selectors that match it."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)
    root = etree.fromstring(markup, parser)
    if root is None or parser.error_log.filter_from_fatals():
        builder = _ShallowTreeBuilder()
        etree.fromstring(markup, event_parser(builder))
        root = next(iter(builder.document), builder.document)  # a page may be one long comment
    matches: dict[etree._Element, list[str]] = {}
    for css in selectors:
        for element in _compile(css)(root):
            matches.setdefault(element, []).append(css)
    return {number: matches[element] for number, element in enumerate(root.iter("*")) if element in matches}


@lru_cache(maxsize=256)
def _compile(css: str) -> etree.XPath:
    return etree.XPath(HTMLTranslator().css_to_xpath(css))


class _ShallowTreeBuilder:
    """Builds a tree for a page that nests too deep for lxml, by making the deepest elements siblings."""

    def __init__(self) -> None:
        self.document = etree.Element("document")
        self._open = [self.document]

    def start(self, tag: str, attrib: Mapping[str, str]) -> None:
        element = etree.SubElement(self._open[min(len(self._open) - 1, _MAX_DEPTH)], "unnamed")
        with suppress(ValueError):  # HTML allows names and values that XML does not
            element.tag = tag
        for name, value in attrib.items():
            with suppress(ValueError):
                element.set(name, value)
        self._open.append(element)

    def end(self, tag: str) -> None:
        self._open.pop()

    def close(self) -> None:
        """The tree is already complete."""
