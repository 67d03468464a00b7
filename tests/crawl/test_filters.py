"""The built-in filters end traps, and leave real sites whole."""

import itertools
import random
import re
from collections import deque
from datetime import date, timedelta

import pytest

from crawlbus_fetcher.filters.dead_ends import DeadEnds
from crawlbus_fetcher.filters.length import Length
from crawlbus_fetcher.filters.traps.filter import Traps
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.progress import Progress
from crawlbus_shared.urls import normalize
from support.website import anchors

SITE = "http://site.test"
SMALL = {"max_chain": 100, "max_variants": 500}
chance = random.Random(7)


def walk(start, links_of, most, **settings):
    """Crawls a site that is a function from a path to hrefs. Gives the number of pages, and the summary's notes."""
    progress = Progress()
    filters = [Length(), DeadEnds(progress), Traps(progress, **settings)]
    queue, passed = deque([Link(SITE + start)]), {SITE + start}
    while queue and len(passed) <= most:
        page = queue.popleft()
        for href in links_of(page.url.removeprefix(SITE)):
            link = Link(normalize(href, page.url), page.url, page.depth + 1)
            if link.url not in passed and not any(isinstance(each(link), Drop) for each in filters):
                passed.add(link.url)
                queue.append(link)
    return len(passed), progress.notes


def numbers(path):
    return [int(number) for number in re.findall(r"-?\d+", path)]


def token():
    return "a1" + chance.randbytes(6).hex()


def grid(form):
    return lambda path: [form.format(numbers(path)[0] + x, numbers(path)[1] + y) for x, y in ((1, 0), (0, 1))]


def days(path):
    return [f"?on={date.fromisoformat(path[-10:]) + timedelta(step)}" for step in (1, -1)]


def facets(path):
    return [f"{path}&{name}={value}" for name in "abcdefgh" if f"{name}=" not in path[7:] for value in "xyz"]


TRAPS = {
    "a folder in itself": ("/t/", lambda _: ["more/"], 10),
    "a relative menu on an error page": ("/t/", lambda _: ["a/x.html", "b/x.html", "c/x.html"], 400),
    "a growing name": ("/t", lambda path: [path + "x"], 20),
    "branching names": ("/t", lambda path: [path + "a", path + "b"], 120),
    "branching names before an extension": ("/t.html", lambda p: [p.replace(".", f"-{x}.") for x in "ab"], 120),
    "branching digits": ("/t1", lambda path: [path + "0", path + "1"], 630),
    "a language in front of a language": ("/t", lambda path: [f"/{x}{path}" for x in ("en", "de", "fr")], 150),
    "a session of an unknown name": ("/a", lambda _: [f"/{x}?visit={token()}" for x in "abc"], 310),
    "a session in the path": ("/a", lambda _: [f"/{token()}/{x}" for x in "ab"], 10_010),
    "numbered folders": ("/t/", lambda path: [f"{len(path)}/"], 20),
    "branching numbered folders": ("/t/", lambda path: [f"{len(path)}{n}/" for n in range(3)], 600),
    "branching random folders": ("/t/", lambda _: [f"{token()}/index.html" for _ in range(3)], 200),
    "a growing query": ("/t?a=1", lambda path: [path + "&a=1"], 10),
    "a return address in itself": ("/t", lambda path: ["/t?from=" + path.replace("%", "%25").replace("?", "%3F")], 20),
    "next page": ("/t?page=1", lambda path: [f"?page={numbers(path)[0] + 1}"], 101),
    "next page in the path": ("/t/1", lambda path: [f"/t/{numbers(path)[0] + 1}"], 101),
    "next page, with a print view": ("/t?n=1", lambda p: [f"?n={numbers(p)[0] + 1}", f"/print?n={numbers(p)[0]}"], 202),
    "next page, with items": ("/t?n=1", lambda p: [f"?n={numbers(p)[0] + 1}", f"/i{numbers(p)[0]}"] * ("?" in p), 2001),
    "a pager": ("/t?page=1", lambda path: [f"?page={numbers(path)[0] + n}" for n in range(10)], 501),
    "days": ("/t?on=2020-01-01", days, 101),
    "two counters": ("/t?x=0&y=0", grid("?x={}&y={}"), 510),
    "a map": ("/t/0/0", grid("/t/{}/{}"), 1900),
    "facets": ("/t?shop=1", facets, 400),
    "random values": ("/t?v=0", lambda _: [f"?v={token()}" for _ in range(3)], 101),
    "random numbers": ("/t?id=0", lambda _: [f"?id={chance.randrange(10**9, 10**10)}" for _ in range(3)], 501),
    "random paths": ("/t/" + token(), lambda _: [token(), token()], 5001),
}


@pytest.mark.parametrize("name", TRAPS)
def test_trap_is_stopped_and_reported(name):
    start, links_of, most = TRAPS[name]
    pages, notes = walk(start, links_of, most, **SMALL)
    assert pages <= most
    assert len(notes) == 1 and "crawler trap" in notes[0]


def related(form, size):
    return lambda path: [form.format(n) for n in (2 * numbers(path)[-1], 2 * numbers(path)[-1] + 1) if n <= size]


def long_list(page, item):
    def links_of(path):
        number = numbers(path)[0]
        return [] if path == item.format(number) else [page.format(min(number + 1, 400)), item.format(number)]

    return links_of


def categories(path):
    if path == "/":
        return [f"/list?cat={n}&page=1" for n in range(40)]
    category, page = numbers(path)
    return [f"?cat={category}&page={min(page + 1, 40)}"]


def archive(path):
    return [f"{n:02}/" for n in range(1, 12)] if path.count("/") < 5 else ["post.html"]


def translated(path):
    if path.startswith("/fr/") or path.endswith("-2.html"):
        return []
    return ["post-2.html", "/fr" + path] if path.endswith(".html") else archive(path)


REAL_SITES = {
    "deep pages with a translation and a second part": ("/blog/", translated, 1 + 11 + 11**2 + 4 * 11**3),
    "items that link to each other": ("/item?id=1", related("?id={}", 3000), 3000),
    "a wiki without short URLs": ("/index.php?title=Windows1", related("?title=Windows{}", 3000), 3000),
    "numbered pages": ("/p/1", related("/p/{}", 6000), 6000),
    "ten numbered pages below each": ("/p/1", lambda p: [p + str(n) for n in range(10) if len(p) < 8], 11_111),
    "one list of everything": ("/", lambda path: [f"/v?key={token()}" for _ in range(6000 * (path == "/"))], 6001),
    "a long list": ("/news?page=1", long_list("/news?page={}", "/story/{}"), 800),
    "a long list on one script": ("/i.php?page=1", long_list("/i.php?page={}", "/i.php?id={}"), 800),
    "a long list in paths": ("/page/1/", long_list("/page/{}/", "/post{}/"), 800),
    "many lists": ("/", categories, 1601),
    "an archive by date": ("/blog/", archive, 1 + 11 + 11**2 + 2 * 11**3),
}


@pytest.mark.parametrize("name", REAL_SITES)
def test_ordinary_site_is_not_a_trap(name):
    start, links_of, size = REAL_SITES[name]
    assert walk(start, links_of, size, **SMALL) == (size, [])


def test_allow_lets_a_long_chain_through():
    assert walk("/1", lambda p: [f"/{min(numbers(p)[0] + 1, 300)}"], 300, allow=[r"/\d+$"], **SMALL) == (300, [])


def test_page_refused_on_a_long_route_passes_on_a_short_one():
    traps = Traps(Progress())
    assert isinstance(traps(Link(f"{SITE}/2001", f"{SITE}/2000", 2000)), Drop)
    assert isinstance(traps(Link(f"{SITE}/2001", f"{SITE}/contents", 2)), Link)


@pytest.mark.parametrize(
    "path",
    [
        "/login",
        "/accounts/logout/",
        "/app/signin?next=/a",
        "/wp-login.php",
        "/calendar/2031/05",
        "/calendar.php?month=5&year=2031",
        "/files/?C=M;O=A",
        "/list?sort=name",
        "/w/index.php?title=A&action=history",
        "/wiki/Special:RecentChanges",
        "/post?replytocom=5",
        "/en/latest/_sources/usage/index.rst.txt",
    ],
)
def test_dead_ends_are_dropped_unless_they_are_seeds(path):
    assert isinstance(DeadEnds()(Link(SITE + path, SITE + "/", 1)), Drop)
    assert isinstance(DeadEnds()(Link(SITE + path)), Link)


def test_pages_named_like_dead_ends_pass():
    paths = """/library/calendar.html /docs/login /auth-password.html /java.base/javax/security/auth/login/Login.html
        /java.xml/javax/xml/xml/class-use/XML.html /calendar?event=7&date=2031-05-01 /list?sort=name&page=2
        /w/index.php?title=Logout /blog/2020/01/01/ /1/1/1/1/1/ /howto/sorting.html /cli/logout /_sources/""".split()  # noqa: SIM905
    assert walk("/", lambda path: paths * (path == "/"), 99) == (len(paths) + 1, [])


def test_length_limit_is_exact():
    url = f"{SITE}/".ljust(2048, "a")
    assert isinstance(Length()(Link(url)), Link)
    assert "2,049 characters" in Length()(Link(url + "a")).detail


def test_trap_stays_bounded_on_refresh(fetcher, website):
    counter = itertools.count()
    site = website(
        {"/": anchors("/t/", "/list?page=1", "/real"), "/real": "dunlin"},
        lambda visit: (
            str(next(counter)) + anchors(f"?page={numbers(visit.path)[0] + 1}" if "?" in visit.path else "a/")
        ),
    )
    job = fetcher.run(site.url, "-D", "filters.traps.max_chain=30")
    assert "crawler trap" in job.stderr
    assert fetcher.pages["/real"] == "dunlin"
    assert "trap" in fetcher.newest()["/list?page=31"]["detail"]
    first = sorted(site.fetched)
    site.visits.clear()
    fetcher.run(site.url, "-D", "filters.traps.max_chain=30")
    assert sorted(site.fetched) == first and len(first) < 40
