"""What the front end and `why` do past their limits, which the tests lower."""

import asyncio
import itertools
import json

import pytest

from crawlbus.web import caching
from crawlbus.web.caching import Cached
from crawlbus_fetcher.frontier import status
from support.website import Answer, anchors

LOW_LIMITS = """
from crawlbus_fetcher.frontier import status
from crawlbus_indexer.catalog import link_graph
status.MAX_SEARCHED_PAGES = link_graph.MAX_PAGES = 1
"""


def test_the_front_end_says_what_a_task_is_too_large_for(machine, website, serve):
    first = website({"/": "first" + anchors("/missing")})
    machine.crawl(first.url, website({"/": "second" + anchors(first.url + "/missing")}).url)
    machine.save("sitecustomize.py", LOW_LIMITS)
    machine.env["PYTHONPATH"] = str(machine.folder)
    front = serve()
    assert all("There are 2 pages" in front.text(path, 422) for path in ("/tree", "/graph"))
    assert front.page("/broken").xpath("//ul//a/@href") == [first.url + "/"]
    assert "other pages may hold these links too" in front.text("/broken")


def test_why_searches_the_own_host_first_and_says_when_it_stops(machine, website, command, monkeypatch):
    nofollow = {"X-Robots-Tag": "nofollow"}
    first = website({"/": "first"})
    second = website({"/": Answer("second" + anchors("/behind", first.url + "/far"), headers=nofollow)})
    machine.crawl(first.url, second.url)

    def why(url):
        return json.loads(command(machine, "why", url, "--json").out)

    assert why(first.url + "/far")["via"] == second.url + "/" and not why(first.url + "/nowhere")["unchecked"]
    monkeypatch.setattr(status, "MAX_SEARCHED_PAGES", 1)
    assert why(second.url + "/behind")["via"] == second.url + "/"
    far = why(first.url + "/far")
    assert far["via"] is None and "no crawled page" not in far["detail"] and "first 1 page" in far["unchecked"][0]
    assert why("http://elsewhere.test/")["reason"] == "scope"
    machine.crawl(first.url, "-D", "filters.scope.enabled=false")
    assert why("http://elsewhere.test/")["reason"] == "unknown"


@pytest.mark.parametrize(("may_lag", "seen"), [(False, [0, 1]), (True, [0, 0])])
def test_only_a_value_that_may_lag_is_given_while_the_next_is_computed(monkeypatch, may_lag, seen):
    for name in ("_MIN_TTL", "_TTL_PER_CPU_SECOND", "_MIN_COST_TO_LAG"):
        monkeypatch.setattr(caching, name, 0)
    numbers = itertools.count()

    def compute():
        if (number := next(numbers)) >= 2:
            raise OSError("unreadable")
        return number

    async def ask():
        cached = Cached(compute, may_lag=may_lag)
        assert [await cached.get(), await cached.get()] == seen
        with pytest.raises(OSError, match="unreadable"):
            async with asyncio.timeout(30):
                while await cached.get() in (0, 1):
                    await asyncio.sleep(0.01)

    asyncio.run(ask())
