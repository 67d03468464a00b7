import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
PAGES = sorted([*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_links_and_anchors_exist(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_named_source_files_exist(page):
    for name in re.findall(r"`((?:crawlbus\w*|tests|benchmarks|scripts)/[\w/.]+)`", prose(page)):
        assert (TOP / name).exists() or any(TOP.glob(f"*/{name}")), name


def test_index_lists_every_page():
    index = TOP / "docs/README.md"
    listed = {index.parent / path for path, _ in links(index)}
    assert set(TOP.glob("docs/**/*.md")) - listed == {index}
