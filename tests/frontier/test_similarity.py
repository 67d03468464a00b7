"""Placeholders are told from ordinary edits, when either reaches every page of a site."""

import random
import string
from functools import cache

import pytest

from crawlbus_fetcher.frontier.models import StoredCopy
from crawlbus_fetcher.frontier.similarity import Change, Changes, describe, dropped_words
from crawlbus_shared.items import Page, content_digest

PAGES = 30


@cache
def words(count, *seed):
    """Returns made-up prose in which, as in real text, some words are far more common than others."""
    rng = random.Random(repr(seed))
    ranks = (int(20_000 ** rng.random()) for _ in range(count))
    return " ".join("".join(random.Random(rank).choices(string.ascii_lowercase, k=6)) for rank in ranks)


def reference(number):
    return f"{random.Random(number).getrandbits(32):08x}"


SITES = {
    "articles": lambda n: words(400, n),
    "paragraphs": lambda n: words(30, n),
    "one line": lambda n: f"The room{n} is open on weekdays",
    "heavy theme": lambda n: f"{words(150, 'theme')} {words(60, n)}",
    "Chinese": lambda n: "。".join(chr(0x4E00 + 20 * n + place) * 3 for place in range(20)),
}
WALLS = {
    "keeps the title": lambda n, old: "Please sign in to read this page.",
    "short ID": lambda n, old: f"Access denied. Reference #{reference(n)}",
    "only an ID": lambda n, old: f"Error {reference(n)}",
    "random token": lambda n, old: f"Your session has expired. Quote x{reference(n)}z to the help desk.",
    "names the page": lambda n, old: f"There is no page named “topic-{n}”.",
    "long": lambda n, old: f"Sign in to see /topic-{n} {words(3000, 'terms')}",
    "blank": lambda n, old: "",
    "two walls": lambda n, old: "Please sign in first" if n % 2 else "The service is down for maintenance",
    "Chinese": lambda n, old: f"访问被拒绝。请先登录。编号{reference(n)}",
}
EDITS = {
    "footer": lambda n, old: f"{old} Copyright Example Limited, all rights reserved.",
    "long footer": lambda n, old: f"{old} {words(2000, 'footer')}",
    "theme": lambda n, old: words(200, "new theme") + " " + old.removeprefix(words(150, "theme")),
    "version": lambda n, old: f"Version 2.0 {old}",
    "rewrite": lambda n, old: words(len(old.split()) + 20, "rewritten", n),
}


def placeholders(old_text, new_text):
    def copy_of(page):
        describe(copy := StoredCopy(content_digest(page), 0), page)
        return copy

    changes, compared = [], Changes()
    for n in range(PAGES):
        old, new = (
            Page(url=f"http://a.test/topic-{n}", version=1, title=f"Topic {n}", text=text)
            for text in (old_text(n), new_text(n, old_text(n)))
        )
        changes.append(Change(copy_of(old), copy_of(new), dropped_words(copy_of(old), new)))
        compared.add(changes[-1])
    return sum(map(compared.is_placeholder, changes))


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("wall", WALLS)
def test_wall_is_a_placeholder(site, wall):
    assert placeholders(SITES[site], WALLS[wall]) == PAGES


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("edit", EDITS)
def test_mass_edit_is_no_placeholder(site, edit):
    assert placeholders(SITES[site], EDITS[edit]) == 0


def test_wall_inside_the_theme_is_a_placeholder():
    assert placeholders(SITES["heavy theme"], lambda n, old: f"{words(150, 'theme')} Please sign in.") == PAGES


def test_wall_after_a_teaser_is_a_placeholder():
    assert placeholders(SITES["articles"], lambda n, old: f"{old[:150]} Subscribe now to keep reading this") == PAGES


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("In stock at our shop for {n}.50 euros", "In stock at our shop for {n}.75 euros"),
        ("The printer is looked after by ann{n} this week", "The printer is looked after by bob{n} this week"),
        ("Release 1.0 of package{n}", "Release 2.0 of package{n}"),
        ("alpha text{n}", "beta text{n}"),
        ("larva", "moth"),
    ],
)
def test_short_similar_pages_may_all_change(old, new):
    assert placeholders(lambda n: old.format(n=n), lambda n, _: new.format(n=n)) == 0
