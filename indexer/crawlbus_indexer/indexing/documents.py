"""Turns a page into what an engine and the lexicon keep.

An impact says how strongly a page is about a term. It depends on that page alone, never on the rest of the index.
"""

import math
import re
from collections import defaultdict
from itertools import chain
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from crawlbus_indexer.analysis.analyzer import Analyzer, analyzer_for, stemming_languages, words_of
from crawlbus_indexer.analysis.fields import (
    FOLDER_MARK,
    RESTRICTED_TERM,
    ZONE_MARKS,
    field_mark,
    filter_terms,
    group_term,
    site_term,
)
from crawlbus_indexer.analysis.languages import detect_language
from crawlbus_indexer.analysis.listings import is_directory_listing
from crawlbus_indexer.analysis.term_counts import AnalyzedText, TermCounter
from crawlbus_indexer.catalog.catalog import StoredPage
from crawlbus_indexer.catalog.models import Content, unpack_content
from crawlbus_indexer.catalog.readers import audience_of
from crawlbus_indexer.engines.protocol import MAX_IMPACT, Document
from crawlbus_shared.items import Section

_MAX_HEADING = 300  # characters
_MAX_URL_PATH = 300
_MAX_FIELDS = 100

# BM25's saturation and length normalisation. A fixed typical length stands in for the index's average.
_SATURATION = 2.0
_LENGTH_EFFECT = 0.5
_TYPICAL_WORDS = 1000

_TermsByImpact: TypeAlias = defaultdict[int, list[str]]


class Prepared(NamedTuple):
    document: Document
    language: str  # declared or detected
    is_declared: bool
    stemmers: tuple[str, ...]
    links: bytes
    field_names: list[str]
    audience: str
    vocabulary: str


def prepare(page: StoredPage, counter: TermCounter) -> Prepared:
    """Analyses a stored page for the engine and the lexicon."""
    content = unpack_content(page.content)
    language = content.language or detect_language(content.text, content.title)
    stemmers = stemming_languages(content.language, language)
    analyzer = analyzer_for(*stemmers)
    fields = dict(list(content.fields.items())[:_MAX_FIELDS])
    texts = [content.title, content.text, content.description, *fields.values(), *_name_spellings(content.file_name)]
    analyzed = counter.count(analyzer, texts)
    terms: _TermsByImpact = defaultdict(list)
    _add_text(terms, analyzed)
    _add_headings(terms, analyzer, content.sections)
    folders, name, file_name = _split_path(page.url)
    zones = {ZONE_MARKS["title"]: content.title, ZONE_MARKS["description"]: content.description}
    zones |= {ZONE_MARKS["url"]: name, FOLDER_MARK: folders}
    for mark, text in (zones | {field_mark(name): text for name, text in fields.items()}).items():
        if zone := set(analyzer.terms(text)):
            punctuated = analyzer.punctuated_terms(f"{text} {file_name}" if mark == ZONE_MARKS["url"] else text)
            terms[_length_impact(len(zone) // len(stemmers))] += map(mark.__add__, zone.union(punctuated))
    _add_file_name(terms, analyzer, content)
    if is_directory_listing(content.title):  # it has the names of its files, and must rank below them
        terms = defaultdict(list, {1: list(chain.from_iterable(terms.values()))})
    terms[1] += set(filter_terms(page.url, language, content.content_type))
    if content.site:
        terms[1].append(site_term(content.site))
    if content.readers:
        terms[1] += [RESTRICTED_TERM, *map(group_term, content.readers)]

    joined = {impact: " ".join(alike) for impact, alike in terms.items()}
    document = Document(page.key, page.stamp, page.url, analyzed.words, " ".join(words_of(content.title)), joined)
    is_declared, audience = bool(content.language), audience_of(content.readers)
    return Prepared(document, language, is_declared, stemmers, page.links, list(fields), audience, analyzed.vocabulary)


def heading_text(section: Section) -> str:
    """Returns the text to index for a heading. A defined term loses the parameters of its signature."""
    title = section.title[:_MAX_HEADING]
    return title if section.level else title.partition("(")[0] or title


def _add_text(terms: _TermsByImpact, analyzed: AnalyzedText) -> None:
    counts = analyzed.counts
    half = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * analyzed.length / _TYPICAL_WORDS)
    by_count = {count: terms[math.ceil(MAX_IMPACT * count / (count + half))] for count in set(counts.values())}
    for term, count in counts.items():
        by_count[count].append(term)


def _add_headings(terms: _TermsByImpact, analyzer: Analyzer, sections: list[Section]) -> None:
    """Gives each term of the headings the impact of the shortest heading that holds it."""
    mark, seen = ZONE_MARKS["headings"], set[str]()
    headings = {text: list(analyzer.terms(text)) for text in set(map(heading_text, sections))}
    for text, found in sorted(headings.items(), key=lambda heading: len(heading[1])):
        if new := {*found, *analyzer.punctuated_terms(text)} - seen:
            seen |= new
            terms[_length_impact(len(found) // len(analyzer.languages))] += map(mark.__add__, new)


def _add_file_name(terms: _TermsByImpact, analyzer: Analyzer, content: Content) -> None:
    """Counts a file's name as a second title."""
    if content.file_name and (name := set(analyzer.terms(_name_spellings(content.file_name)[-1]))):
        new = name.difference(analyzer.terms(content.title), analyzer.punctuated_terms(content.title))
        terms[_length_impact(len(name) // len(analyzer.languages))] += map(ZONE_MARKS["title"].__add__, new)


def _name_spellings(file_name: str) -> list[str]:
    """Returns a file's name as it is, and as words without the extension, so that a phrase finds it too."""
    name = file_name[:_MAX_URL_PATH]
    return [name, re.sub(r"\.\w{1,5}$|[_+.-]", " ", name)] if name else []


def _length_impact(terms: int) -> int:
    """Returns the impact of a word in a text of so many terms: it says more about a short title than a long one."""
    return math.ceil(MAX_IMPACT / math.sqrt(terms or 1))


def _split_path(url: str) -> tuple[str, str, str]:
    """Splits a URL's path into its folders, its last meaningful part without the extension, and its file name."""
    path = unquote(url.partition("?")[0].partition("://")[2].partition("/")[2][-_MAX_URL_PATH:])
    name = re.sub(r"(?:(?:^|/)index)?\.[A-Za-z]{2,4}$", "", path).rstrip("/").rpartition("/")[2]
    folders, _, file_name = path.rpartition("/")
    return folders, name, file_name
