"""Sessions that end, passwords that are wrong, and what a crawl keeps of either."""

import asyncio
import gzip
import tarfile
import threading
from contextlib import closing

import pytest

from crawlbus_fetcher.downloader.response import DownloadError
from support.command import QUICK
from support.portal import PASSWORD, WALLS, cookies
from support.redis import Redis
from support.waiting import eventually
from support.website import Answer

PATHS = [f"/n{number}" for number in range(1, 13)]


@pytest.mark.parametrize("wall", WALLS)
def test_requests_in_flight_share_one_new_sign_in(portals, client, wall):
    portal, site, keys = portals(13, wall)
    reader = client(site, **keys)
    for expected_tries in (1, 2, 3):
        downloads = reader.get_all(PATHS)
        assert all(f"token{path[2:]}<".encode() in each.body for path, each in zip(PATHS, downloads, strict=True))
        assert len(portal.tries) == expected_tries
        portal.sessions.clear()


@pytest.mark.parametrize("status", [401, 403, 404])
def test_forbidden_pages_cause_no_sign_in(portals, client, status):
    portal, site, keys = portals(routes=dict.fromkeys(PATHS, Answer("not for you", status)))
    reader = client(site, **keys)
    reader.get()
    assert [each.status for each in reader.get_all(PATHS)] == [status] * len(PATHS)
    assert len(portal.tries) == 1


def test_late_reply_leaves_the_new_session_alone(portals, client):
    portal, site, keys = portals()
    reader, renewed = client(site, **keys), threading.Event()
    reader.get()
    portal.sessions.clear()
    portal.pages["/n1"] = lambda visit: (renewed.set(), "fresh")[1]
    site.routes["/late"] = lambda visit: renewed.wait(60) and Answer("old", headers={"Set-Cookie": "session=; Path=/"})
    assert [each.body for each in reader.get_all(["/late", "/n1"])] == [b"old", b"fresh"]
    assert reader.get("/n2").status == 200 and len(portal.tries) == 2


@pytest.mark.parametrize("wall", WALLS)
def test_wrong_password_is_tried_once(portals, client, wall):
    portal, site, keys = portals(wall=wall)
    reader = client(site, **keys | {"password": "mistyped"})
    for error in reader.get_all(PATHS) + reader.get_all(PATHS):
        assert isinstance(error, DownloadError) and "That did not match" in error.detail
    assert len(portal.tries) == 1


def test_refusal_in_unknown_words_is_not_tried_again(portals, client):
    _, site, keys = portals(wall="401", routes={"/": "public", "/check": "<p>Das ging schief."})
    reader = client(site, **keys)
    reader.get()
    assert all(isinstance(error, DownloadError) for error in reader.get_all(PATHS))
    assert site.fetched.count("/check") == 1


def test_sign_in_outlasts_a_request_that_is_given_up(portals, client):
    portal, site, keys = portals()
    reader, arrived, given_up = client(site, **keys | {"password": "mistyped"}), threading.Event(), threading.Event()
    site.routes["/check"] = lambda visit: (arrived.set(), given_up.wait(60), portal(visit))[2]

    async def give_up():
        request = asyncio.create_task(reader.download("/"))
        await asyncio.to_thread(arrived.wait, 60)
        request.cancel()
        await asyncio.wait([request])
        given_up.set()

    reader.runner.run(give_up())
    with pytest.raises(DownloadError, match="did not match"):
        reader.get()
    assert len(portal.tries) == 1


def test_crawl_renews_its_session_and_stores_no_secret(portals, machine, account):
    portal, site, keys = portals(30, "form", lifetime=12)
    portal.pages["/n29"] = lambda visit: f"<title>Debug</title>common {cookies(visit)['session']}"
    flags = account(site, '[fetcher]\nstorages = ["index", "warc"]\n[storages.warc]\npath = "pages.warc.gz"\n', **keys)
    job = machine.crawl(site.url, *flags, "--verbose")
    assert len(machine.hits("common")) == 30 and machine.hits("doorway") == []
    machine.run("backup", "task.tar", *flags)
    with tarfile.open(machine.folder / "task.tar") as backup:
        kept = [backup.extractfile(member).read() for member in backup if member.isfile()]
    kept += [file.read_bytes() for file in (machine.folder / "crawlbus-data").rglob("*") if file.is_file()]
    kept += [gzip.decompress((machine.folder / "pages.warc.gz").read_bytes()), job.stderr.encode()]
    assert not any(secret.encode() in content for secret in (PASSWORD, *portal.issued) for content in kept)


def test_changed_password_fails_the_run_and_keeps_every_page(portals, machine, account):
    portal, site, keys = portals(routes={"/": "<title>Public</title><a href=/n1>next</a>"})
    flags = account(site, **keys)
    machine.crawl(site.url, *flags)
    portal.password = "changed"
    assert f"Cannot sign in to {site.host}" in machine.crawl(site.url, *flags, status=1).stderr
    assert len(portal.tries) == 2 and machine.hits("common") == ["/n1", "/n5"]


def test_wall_without_an_account_names_login(portals, machine):
    _, site, _ = portals(wall="form")
    assert "login, username and password" in machine.crawl(site.url, status=1).stderr


@pytest.mark.extended
@pytest.mark.parametrize("is_right", [True, False])
def test_several_fetchers_and_a_separate_indexer(portals, machines, account, cleanup, rabbit, task, is_right):
    portal, site, keys = portals(60, lifetime=25)
    redis, joined = cleanup.enter_context(closing(Redis())), threading.Event()
    site.routes["/door"] = lambda visit: joined.wait(100) and portal.show_form()
    portal.password = PASSWORD if is_right else "changed"
    shared, indexer = ("--task", task, "--frontier", redis.url), machines("indexer")
    flags = *account(site, **keys), *QUICK, *shared, "--broker", rabbit.url, "--timeout", 100
    seeds = [site.url + path for path in ("/", *PATHS)]
    jobs = [machines(f"fetcher{number}").start("fetch", *seeds, *flags) for number in range(3)]
    desk = machines("desk")
    eventually(lambda: '"fetchers": 3' in desk.run("status", "--json", *shared, status=None).stdout, timeout=90)
    joined.set()
    for job in jobs:
        job.wait(0 if is_right else 1)
    if is_right:
        indexer.run("index", "--task", task, "--broker", rabbit.url, "--until-done")
        assert len(indexer.hits("common", "--task", task)) == 60
    else:
        assert len(portal.tries) == 1
