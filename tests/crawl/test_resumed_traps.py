"""A trap costs a crawl that is resumed or refreshed no more than one that runs through."""

import datetime
import re

import pytest

from support.website import anchors

LIMITS = "-D", "filters.traps.max_chain=30", "-D", "filters.traps.max_variants=30"


def calendar(visit):
    day = datetime.date.fromisoformat(visit.path[-10:])
    return f"{day}" + anchors(*(f"/events?day={day - datetime.timedelta(days)}" for days in (1, 7, 30)))


def grid(visit):
    x, y = map(int, re.findall(r"\d+", visit.path))
    return f"{x} {y}" + anchors(f"/map?x={x + 1}&y={y}", f"/map?x={x}&y={y + 1}")


def growing_path(visit):
    return visit.path + anchors(f"{visit.path}part{len(visit.path)}/")


TRAPS = {
    "calendar": ("/events?day=2020-06-01", calendar, 12),
    "grid": ("/map?x=0&y=0", grid, 12),
    "growing path": ("/t/", growing_path, 7),
}


@pytest.mark.parametrize("kind", TRAPS)
@pytest.mark.extended
def test_trap_budget_lasts_through_a_resume(fetcher, website, kind):
    start, trap, pages_per_run = TRAPS[kind]
    whole, resumed = (website({"/": anchors(start)}, trap) for _ in range(2))
    fetcher.run(whole.url, *LIMITS, "--task", "whole", pace=("--delay", 0))
    for _ in range(2):
        fetcher.run(resumed.url, *LIMITS, "--max-pages", pages_per_run, pace=("--delay", 0))
    fetcher.run(resumed.url, *LIMITS, pace=("--delay", 0))
    assert sorted(resumed.fetched) == sorted(whole.fetched)


def test_refresh_spends_the_budget_on_the_pages_that_it_has(fetcher, website):
    start, trap, _ = TRAPS["grid"]
    site = website({"/": anchors(start)}, trap)
    fetcher.run(site.url, *LIMITS, "--order", "depth")
    known = set(site.fetched)
    for flags in ([], ["--max-pages", 10], []):
        fetcher.run(site.url, *LIMITS, "--order", "depth", *flags)
        assert set(site.fetched) == set(fetcher.pages) == known
