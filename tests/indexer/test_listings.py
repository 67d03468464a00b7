import pytest

from crawlbus import Outlink, Section
from crawlbus_indexer.analysis.listings import is_directory_listing
from indexer.corpus import page, url_of


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Index of /", True),
        ("Index of /hr/Travel 2026", True),
        ("Directory listing for /hr/", True),
        ("Directory Listing For [/hr/]", True),
        ("files.example.org - /hr/", True),
        ("/hr/", True),
        ("Index of terms", False),
        ("/etc/fstab", False),
        ("Linux - /proc explained", False),
    ],
)
def test_listings_are_known_by_their_titles(title, expected):
    assert is_directory_listing(title) is expected


def listing(folder):
    title = f"Index of /{folder}"
    return page(
        f"{folder}/",
        f"{title}\nTravel Policy.pdf\ntravel.zip\nphotos {len(folder)}.zip",
        title,
        sections=[Section(title, level=1)],
        links=[Outlink(url_of("travel/"), "travel/")],
    )


def test_a_file_outranks_the_listings_that_name_it(corpus):
    file = page("travel/Travel%20Policy.pdf", "Book second class. " * 300, "Rules", file_name="Travel Policy.pdf")
    corpus.add(file, listing("travel"), *(listing(f"travel/{year}") for year in range(1990, 2020)))
    for query in ("travel", "travel policy", "Travel Policy.pdf", "what is the travel policy?"):
        assert corpus.ranked(query)[0] == "travel/Travel%20Policy.pdf"
    assert len(corpus.find("photos")) == len(corpus.find("title:travel title:index")) == 31
