"""The digest that ignores the parts which vary among copies of one error page."""

import pytest

from crawlbus_fetcher.frontier.similarity import fuzzy_digest
from crawlbus_shared.items import Page


def digest_of(part):
    return fuzzy_digest(Page(url="http://site.test/", version=1, title="Sign in", text=f"Request {part} was refused."))


@pytest.mark.parametrize("position", range(16))
def test_id_with_one_digit_is_ignored(position):
    assert digest_of("a" * position + "7" + "b" * (15 - position)) == digest_of("9:41") is not None


@pytest.mark.parametrize("part", ["a" * 20, "a" * 14 + "7", "404", "3:1"])
def test_words_and_small_numbers_are_kept(part):
    assert digest_of(part) is None
