"""Lists the manuals that ranking is measured on, and reads the queries and right answers for each."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urldefrag

from lxml import html

Entries = Iterator[tuple[str, str]]  # a query, and the target of one of its links
Answers = dict[str, set[str]]  # for each query, the paths of the right pages

DOCS = Path("/usr/share/doc")
# Sphinx says what kind of thing an entry is, as in "loads() (in module json)". Nobody would type that.
SPHINX_KINDS = re.compile(r"(?<=\()(?:in module|class in|built-in \w+)|(?:method|attribute|module)(?=\))")
QUESTIONS = Path(__file__).with_name("questions")


def docbook_entries(page: html.HtmlElement) -> Entries:
    def walk(terms: html.HtmlElement, context: str) -> Entries:
        query = context
        for child in terms:
            if child.tag == "dt":
                query = f"{context} {(child.text or '').strip().removesuffix(',')}"
                yield from ((query, link.get("href")) for link in child.findall("a[@class='indexterm']"))
            else:
                for nested in child.findall("dl"):
                    yield from walk(nested, query)

    for terms in page.xpath("//dl[not(ancestor::dl)]"):
        yield from walk(terms, "")


def sphinx_entries(page: html.HtmlElement) -> Entries:
    def walk(items: list[html.HtmlElement], context: str) -> Entries:
        for item in items:
            name = (item.text or "").strip() or item.xpath("string(a)")
            query = re.sub("[()]", " ", SPHINX_KINDS.sub("", f"{context} {name}"))
            yield from ((query, link.get("href")) for link in item.findall("a"))
            yield from walk(item.findall("ul/li"), f"{context} {name.split(' (')[0]}")

    return walk(page.xpath("//table[contains(@class, 'genindextable')]//td/ul/li"), "")


def texinfo_entries(page: html.HtmlElement) -> Entries:
    return ((link.text_content(), link.get("href")) for link in page.xpath("//td/a[contains(@href, '#index-')]"))


def sqlite_entries(page: html.HtmlElement) -> Entries:
    return ((link.text_content(), link.get("href")) for link in page.xpath("//ul[@class='lessindent']/li/a"))


def no_entries(page: html.HtmlElement) -> Entries:
    return iter(())


class Manual(NamedTuple):
    package: str  # Debian's
    root: Path
    index: str  # a pattern for the names of the index pages
    entries: Callable[[html.HtmlElement], Entries]
    one_page: str = ""  # the name of a copy of the whole manual, index included


MANUALS = {
    "postgres": Manual("postgresql-doc-15", DOCS / "postgresql-doc-15/html", "bookindex.html", docbook_entries),
    "python": Manual("python3.11-doc", DOCS / "python3.11/html", "genindex*", sphinx_entries),
    "django": Manual("python-django-doc", DOCS / "python-django-doc/html", "genindex*", sphinx_entries),
    "octave": Manual("octave-doc", DOCS / "octave/octave.html", "*-Index.html", texinfo_entries),
    "sqlite": Manual("sqlite3-doc", DOCS / "sqlite3", "keyword_index.html", sqlite_entries),
    # Fit no factors to these.
    "git": Manual("git-doc", DOCS / "git-doc", "howto-index.html", no_entries),
    "sphinx": Manual("sphinx-doc", DOCS / "sphinx-doc/html", "genindex*", sphinx_entries),
    "maxima": Manual(
        "maxima-doc", DOCS / "maxima-doc/html", "maxima_377.html", texinfo_entries, "maxima_singlepage.html"
    ),
}


def sample_terms(manual: Manual, count: int, seed: int) -> Answers:
    answers: Answers = defaultdict(set)
    for index in manual.root.glob(manual.index):
        for query, target in manual.entries(html.parse(index).getroot()):
            path = unquote(urldefrag(target).url)
            if any(map(str.isalpha, query)) and (manual.root / path).is_file():
                answers[" ".join(query.split())].add(path)
    return {query: answers[query] for query in random.Random(seed).sample(sorted(answers), min(count, len(answers)))}


def read_questions(name: str) -> Answers:
    """Reads a manual's model-labelled questions: each line has one, a tab, and the pages that answer it."""
    path = QUESTIONS / f"{name}.tsv"
    lines = [line.split("\t") for line in path.read_text().splitlines()] if path.exists() else []
    answers = {question: set(pages.split()) for question, pages in lines}
    if missing := [page for pages in answers.values() for page in pages if not (MANUALS[name].root / page).is_file()]:
        raise FileNotFoundError(f"{path} names pages that this edition of the manual lacks: {' '.join(missing)}")
    return answers
