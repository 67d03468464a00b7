import gzip
import io
import threading
from contextlib import closing
from uuid import uuid4

import lxml.html
import openpyxl
import pytest

from support.command import QUICK
from support.redis import Redis
from support.waiting import eventually
from support.website import anchors


def test_added_urls_are_fetched_by_next_crawl(serve, machine, website):
    site = website({"/a/": anchors("one", "/b/two"), "/a/one": "first", "/b/": "no links", "/b/two": "second"})
    front = serve()
    answer = front.add(f"{site.url}/a/")
    assert (answer["added"], answer["destination"], answer["fetcher_running"]) == (1, "frontier", False)
    assert "until you run `crawlbus crawl`" in answer["fetched_by"]
    machine.run("crawl", *QUICK)
    assert site.fetched == ["/a/", "/a/one"]

    front.add(f"{site.url}/b/", f"{site.url}/a/one")
    machine.run("crawl", *QUICK)
    assert sorted(site.fetched[2:]) == ["/a/one", "/b/", "/b/two"]  # the last was out of scope before
    assert front.search("second")["total"] == 1


def test_adding_a_removed_page_says_that_it_stays_out(serve, machine, website):
    site = website({"/": "otter"})
    machine.crawl(site.url)
    machine.run("remove", site.url)
    machine.run("remove", "--prefix", f"{site.url}/old/")
    page = serve().client.post("/add", data={"urls": f"{site.url}\n{site.url}/old/a\n{site.url}/new"}).text
    assert f"{site.url}/ stays out of the index" in page
    assert f"{site.url}/old/a stays out of the index" in page
    assert f"{site.url}/new stays out" not in page


@pytest.mark.parametrize("frontier", ["sqlite", pytest.param("redis", marks=pytest.mark.extended)])
def test_added_urls_are_fetched_by_running_crawl(serve, machine, website, cleanup, frontier):
    if frontier == "redis":
        frontier = cleanup.enter_context(closing(Redis())).url
    release = threading.Event()
    cleanup.callback(release.set)
    other = website({"/": anchors("/new"), "/new": "fresh", "/refused": "earlier"})
    site = website({"/": anchors("/slow", f"{other.url}/refused"), "/slow": lambda _: release.wait() and "slow"})
    front, crawl = serve("--frontier", frontier), machine.start("crawl", site.url, *QUICK, "--frontier", frontier)
    eventually(lambda: "/slow" in site.fetched and "scope:" in front.text("/why", url=f"{other.url}/refused"), 60)
    assert front.add(other.url)["fetcher_running"] is True
    eventually(lambda: sorted(other.fetched) == ["/", "/new", "/refused"])
    release.set()
    crawl.wait()
    assert front.search("fresh OR earlier")["total"] == 2


@pytest.mark.extended
def test_added_urls_go_to_url_queue_with_broker(serve, machine, website, rabbit):
    site, flags = website({"/": "one", "/two": "two"}), ("--broker", rabbit.url, "--task", f"t{uuid4().hex}")
    front = serve(*flags)
    answer = front.add(site.url)
    assert (answer["destination"], answer["fetcher_running"]) == ("queue", False)
    assert "crawlbus fetch" in answer["fetched_by"] and not list(machine.folder.rglob("frontier.sqlite"))
    eventually(lambda: 'crawlbus_queue_depth{queue="urls"} 1.0' in front.get("/metrics").text)
    assert "no fetcher is listening" in front.text("/monitor")
    machine.start("fetch", *flags, *QUICK)
    eventually(lambda: site.fetched == ["/"], 60)
    assert front.add(f"{site.url}/two")["fetcher_running"] is True
    eventually(lambda: site.fetched == ["/", "/two"])


def workbook(*rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def test_lists_are_read_as_people_save_them(serve, website):
    front, site = serve("-D", 'fetcher.exclude=["draft"]'), website()
    one, two = f"{site.url}/a?b=c", f"{site.url}/d"
    for request in (
        {"json": [one, two, one]},
        {"content": f"{one}\r\n{two}", "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"data": {"urls": f"# mine\n  {one}\n\n{two.removeprefix('http://')}"}},
        {"data": {"urls": one}, "files": {"file": ("list.txt.gz", gzip.compress(two.encode()))}},
        {"files": {"file": ("list.csv", f"Name;URL\r\nÄ;{one}\r\nB;{two}\r\n".encode("utf-16"))}},
        {"files": {"file": ("list.xlsx", workbook(["Name", "URL"], ["A", one], ["B", two]))}},
    ):
        answer = front.client.post("/api/urls", **request).json()
        assert (answer["added"], answer["skipped"]) == (2, 0), request
    assert "queued:" in front.text("/why", url=one)

    lines = [one, "file:///notes.txt", f"{site.url}/draft", f"http://me:hunter2@{site.host}/e"]
    answer = front.client.post("/api/urls", content="\n".join(lines)).json()
    assert (answer["added"], answer["skipped"]) == (2, 2) and "hunter2" not in str(answer)
    assert [problem.partition(":")[0] for problem in answer["problems"]] == ["line 2", "line 3", "line 4"]


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        pytest.param(lambda url: b"", 400, "no URL", id="empty"),
        pytest.param(lambda url: b"%PDF-1.4", 400, "a PDF", id="pdf"),
        pytest.param(lambda url: b"PK\x03\x04 cut", 400, "damaged", id="cut workbook"),
        pytest.param(lambda url: gzip.compress(url.encode())[:-9], 400, "damaged", id="cut gzip"),
        pytest.param(lambda url: b" " * (2**21 + 1), 413, "2,048 KiB", id="large"),
        pytest.param(lambda url: iter([b" " * 2**20] * 3), 413, "2,048 KiB", id="large and chunked"),
        pytest.param(lambda url: gzip.compress(b"\n" * 2**25, 1), 413, "20 MiB", id="large when unpacked"),
        pytest.param(lambda url: "\n".join(f"{url}/{n}" for n in range(10_001)), 413, "10,000 URLs", id="many"),
    ],
)
def test_a_refused_list_adds_nothing(library, body, status, complaint):
    response = library.client.post("/api/urls", content=body(library.url))
    assert response.status_code == status and complaint in response.json()["error"]
    assert not list(library.machine.folder.rglob("frontier.sqlite"))


def test_a_refused_form_keeps_what_was_typed(library):
    response = library.client.post("/add", data={"urls": "my notes\r\n</textarea><blink> and more"})
    page = lxml.html.fromstring(response.text)
    assert response.status_code == 400 and not page.xpath("//blink")
    assert page.xpath("//textarea")[0].value == "my notes\n</textarea><blink> and more"
    broken = library.client.post("/add", content="x", headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert broken.status_code == 400
