"""One notice behind many URLs."""

import pytest

from crawlbus_fetcher.frontier.removal_guard import likeness_of
from crawlbus_shared.items import Page


def likeness(part):
    return likeness_of(Page(url="http://site.test/", version=1, title="Sign in", text=f"Request {part} was refused."))


@pytest.mark.parametrize("place", range(16))
def test_an_id_is_left_out_wherever_its_only_digit_is(place):
    assert likeness("a" * place + "7" + "b" * (15 - place)) == likeness("9:41") is not None


@pytest.mark.parametrize("part", ["a" * 20, "a" * 14 + "7", "404", "3:1"])
def test_words_and_small_numbers_stay(part):
    assert likeness(part) is None
