import csv

import pytest

from components.driving import opened, page, store
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.items import Failed, Gone, Outlink, Unchanged
from crawlbus_shared.logs import Logs
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.storages.logs import FetchLog, LinkLog

HOME = "https://example.org/"


@pytest.fixture
def logs(workspace, tmp_path):
    return Logs(workspace, tmp_path / "logs" / "fetched.tsv")


def rows(path):
    with path.open(newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


async def test_the_fetch_log_has_a_row_for_each_outcome(logs):
    shared = {"version": 1, "fetched_at": 86400.5}
    reports = [
        page("/", status=200, size=12, depth=0, **shared),
        Gone(url=HOME + "a", reason="redirect", target=HOME, status=301, depth=1, via=HOME, **shared),
        Failed(url=HOME + "b", detail="timed out", **shared),
        Unchanged(url=HOME + "c", status=304, **shared),
    ]
    await store(FetchLog(logs), reports[:2])
    await store(FetchLog(logs), reports[2:])
    time = "1970-01-02T00:00:00.500Z"
    assert rows(logs.fetch_path) == [
        ["time", "url", "outcome", "status", "content_type", "bytes", "depth", "via", "detail"],
        [time, HOME, "page", "200", "text/html", "12", "0", "", ""],
        [time, HOME + "a", "redirect", "301", "", "", "1", HOME, HOME],
        [time, HOME + "b", "failed", "", "", "", "", "", "timed out"],
        [time, HOME + "c", "unchanged", "304", "", "", "", "", ""],
    ]


async def test_no_text_can_break_a_row(logs):
    texts = {"a\tb\r\nc\0d\u2028e\x85f": "a b c d e f", '"open': '"open', 'say "hi"': 'say "hi"', "\ud800": "?"}
    await store(LinkLog(logs), [page("/", links=[Outlink(HOME + "a", text) for text in texts])])
    assert [row[1:] for row in rows(logs.links_path)[1:]] == [[HOME, HOME + "a", text] for text in texts.values()]
    assert [line.count("\t") for line in logs.links_path.read_text().splitlines()] == [3] * 5


async def test_link_text_is_never_a_formula(logs):
    texts = ["=1+1", "+A1", "-A1", "@SUM(1,2)", " =1", "\t=1"]
    await store(LinkLog(logs), [page("/", links=[Outlink(HOME + "a", text) for text in [*texts, "a=1"]])])
    assert [row[3] for row in rows(logs.links_path)[1:]] == [
        "'=1+1",
        "'+A1",
        "'-A1",
        "'@SUM(1,2)",
        "' =1",
        "' =1",
        "a=1",
    ]


async def test_a_torn_row_is_dropped_and_a_rotated_log_gets_a_header(logs):
    async with opened(FetchLog(logs)) as log:
        await log.store(Batch([page("/a")]))
        with logs.fetch_path.open("ab") as file:
            file.write(b"2024\thttps://exam" + bytes(100_000))
        await log.store(Batch([page("/b")]))
        rotated = logs.fetch_path.rename(logs.fetch_path.with_suffix(".1"))
        await log.store(Batch([page("/c")]))
    assert [row[1] for row in rows(rotated)] == ["url", HOME + "a", HOME + "b"]
    assert [row[1] for row in rows(logs.fetch_path)] == ["url", HOME + "c"]


async def test_foreign_file_is_not_modified(workspace, tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(CrawlbusError, match="header"):
        await store(FetchLog(Logs(workspace, tmp_path / "notes")))
    assert (tmp_path / "notes").read_text() == "my notes"


def test_the_logs_cannot_share_a_file(workspace, tmp_path):
    with pytest.raises(ConfigError):
        Logs(workspace, tmp_path / "log", tmp_path / "log")
