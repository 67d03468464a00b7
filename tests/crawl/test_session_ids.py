"""Checks that session parameters are recognised by their behaviour, and that IDs of real pages are not."""

import itertools
import uuid
from urllib.parse import parse_qsl

import pytest

from support.website import Answer, anchors, moved

PAGES = ["/", "/a", "/b", "/c"]
IDS = [uuid.uuid5(uuid.NAMESPACE_URL, str(number)).hex for number in range(12)]
counter = itertools.count(1)


def token():
    return "a1" + uuid.uuid4().hex


def split(visit):
    path, _, query = visit.path.partition("?")
    return path, dict(parse_qsl(query))


def menu(path, session, name="sess"):
    return f"<p>page {path}</p>" + anchors(*(f"{target}?{name}={session}" for target in PAGES))


def redirecting(path, query):
    return menu(path, query["sess"]) if "sess" in query else moved(f"{path}?sess={token()}", 302)


SESSIONS = {
    "new on each page": lambda path, query: menu(path, token()),
    "new in each link": lambda path, query: f"<p>page {path}" + anchors(*(f"{to}?k={token()}" for to in PAGES * 2)),
    "carried along": lambda path, query: menu(path, query.get("sesskey") or token(), "sesskey"),
    "added by a redirect": redirecting,
    "a long number": lambda path, query: menu(path, 10**9 + next(counter), "id"),
    "shown in the text": lambda path, query: menu(path, session := token()) + f"<p>Session {session}",
    "beside a second one": lambda path, query: menu(path, f"{token()}&nonce={token()}"),
}


@pytest.mark.parametrize("kind", SESSIONS)
def test_session_parameter_is_removed(fetcher, website, kind):
    site = website(fallback=lambda visit: SESSIONS[kind](*split(visit)))
    job = fetcher.run(site.url, "--max-pages", 60)
    assert sorted(fetcher.pages) == PAGES and "is a session ID" in job.stderr
    assert len(site.fetched) < 40


def test_refresh_remembers_the_parameter(fetcher, website):
    site = website(fallback=lambda visit: menu(split(visit)[0], token()))
    fetcher.run(site.url)
    site.visits.clear()
    fetcher.run(site.url)
    assert sorted(site.fetched) == sorted(fetcher.pages) == PAGES


def test_short_session_id_is_noticed_by_its_copies(fetcher, website):
    site = website(fallback=lambda visit: menu(split(visit)[0], next(counter) % 10**6))
    fetcher.run(site.url, "--max-pages", 200)
    assert len(site.fetched) < 60
    fetcher.run(site.url)
    assert sorted(fetcher.pages) == PAGES


def test_session_kept_by_a_cookie_is_noticed_on_refresh(fetcher, website):
    def answer(visit):
        session = visit.headers.get("Cookie", "").removeprefix("s=") or token()
        return Answer(menu(split(visit)[0], session), headers={"Set-Cookie": f"s={session}"})

    site = website(fallback=answer)
    fetcher.run(site.url)
    fetcher.run(site.url)
    assert sorted(fetcher.pages) == PAGES


def chain(key):
    number = IDS.index(key)
    return f"<p>record {key}</p>" + anchors(f"/doc?key={IDS[(number + 1) % len(IDS)]}")


REAL_PAGES = {
    "the first is the default": lambda key: chain(key or IDS[0]),
    "they differ only in their ID": lambda key: chain(key) if key else chain(IDS[5]),
    "the first few are alike": lambda key: (
        (f"<p>record {key}" if key in IDS[6:] else "<p>No access") + anchors(f"/print?key={key or IDS[0]}")
    ),
    "they link to random others": lambda key: (
        f"<p>record {key or IDS[0]}" + anchors(f"/doc?key={IDS[next(counter) % len(IDS)]}")
    ),
}


@pytest.mark.parametrize("kind", REAL_PAGES)
def test_id_of_real_pages_is_kept(fetcher, website, kind):
    documents = [f"/doc?key={key}" for key in IDS]
    site = website({"/": anchors(*documents)}, lambda visit: REAL_PAGES[kind](split(visit)[1].get("key")))
    fetcher.run(site.url)
    assert set(documents) <= fetcher.pages.keys()


def test_name_may_be_a_session_on_one_path_and_an_id_on_another(fetcher, website):
    documents = [f"/doc?id={key}" for key in IDS]

    def answer(visit):
        path, query = split(visit)
        text = f"record {query.get('id')}" if path == "/doc" else ""
        return menu(path, token(), "id") + text + anchors(*documents)

    site = website(fallback=answer)
    fetcher.run(site.url, "--max-pages", 100)
    assert sorted(fetcher.pages) == sorted(PAGES + documents)


def test_id_beside_a_session_is_kept(fetcher, website):
    def answer(visit):
        session = token()
        return f"<p>record {split(visit)[1].get('key')}" + anchors(*(f"/doc?key={key}&s={session}" for key in IDS))

    fetcher.run(website(fallback=answer).url, "--max-pages", 100)
    assert sorted(fetcher.pages) == sorted(["/", *(f"/doc?key={key}" for key in IDS)])


def test_allowed_urls_keep_their_parameters(fetcher, website):
    site = website(fallback=lambda visit: menu(split(visit)[0], token()))
    fetcher.run(site.url, "--max-pages", 10, "-D", 'filters.traps.allow=["sess="]')
    assert sum("sess=" in path for path in fetcher.pages) == 9
