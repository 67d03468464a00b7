"""A link to a section without an anchor quotes its heading, and a snippet starts below the heading."""

import pytest

from crawlbus import Section
from indexer.corpus import SITE, page

FILLER = "Nothing of note. " * 80
TEXT = f"Options\n--clean\n{FILLER}See --quiet.\n--jobs\nRun in parallel.\n--quiet\nPrint no progress at all."
SECTIONS = [
    Section("Options", "", 0, 1),
    Section("--clean", "clean", TEXT.index("--clean")),
    Section("--jobs", "", TEXT.index("--jobs")),
    Section("--quiet", "", TEXT.rindex("--quiet")),
]
PAGES = [page("options", TEXT, sections=SECTIONS)]


@pytest.mark.parametrize(
    ("query", "link"),
    {
        "clean": "options#clean",
        "parallel": "options#clean:~:text=%2D%2Djobs",
        "progress": "options#clean:~:text=%2D%2Dquiet,-Print%20no%20progress",  # mentioned earlier too
    }.items(),
)
def test_section_link(shared_corpus, query, link):
    assert shared_corpus.search(query).hits[0].section.url == SITE + link


def test_a_snippet_does_not_repeat_its_heading(shared_corpus):
    (hit,) = shared_corpus.search("jobs parallel").hits
    assert hit.section.title == "--jobs" and hit.snippet.startswith("Run in parallel.")
