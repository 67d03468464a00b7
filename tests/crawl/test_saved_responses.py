"""A saved response has the same effect on a stored page as the live response."""

import json

import pytest

from components.archives import record
from support.website import Answer, anchors, moved

ANSWERS = {
    **{f"/{status}": moved("/", status) for status in (300, 301, 302, 303, 307, 308)},
    **{f"/{status}": Answer(status=status) for status in (204, 205, 401, 404, 410, 500)},
    "/203": Answer("new", 203),
    "/whole": Answer("new", 206, headers={"Content-Range": "bytes 0-2/3"}),
    "/part": Answer("new", 206, headers={"Content-Range": "bytes 0-2/9"}),
    "/loop": moved("/loop"),
    "/nowhere": Answer(status=302),
}


def as_http(answer):
    headers = "".join(f"{name}: {value}\r\n" for name, value in answer.headers.items())
    return f"HTTP/1.1 {answer.status} Status\r\n{headers}\r\n{answer.body}".encode()


def effects(reports):
    return {
        report["url"].rpartition("/")[2]: (report["kind"], report.get("reason"), report.get("detail"))
        for report in reports
        if "url" in report and "/" + report["url"].rpartition("/")[2] in ANSWERS
    }


@pytest.mark.parametrize(("allow_removals", "kind_of_302"), [("false", "failed"), ("true", "gone")])
def test_saved_and_live_statuses_give_the_same_reports(fetcher, machine, website, allow_removals, kind_of_302):
    paths = [*ANSWERS, *(f"/stays{n}" for n in range(10))]  # so that the guard lets the removals through
    site = website({"/": anchors(*paths), **{path: f"old {path}" for path in paths}})
    fetcher.run(site.url)
    site.routes.update(ANSWERS)
    flag = ("-D", f"fetcher.allow_removals={allow_removals}")
    fetcher.run(site.url, "--retries", 0, *flag)
    live = effects(fetcher.sent)

    archive = b"".join(record(site.url + path, as_http(answer)) for path, answer in ANSWERS.items())
    (machine.folder / "in.warc").write_bytes(archive)
    (machine.folder / "saved.toml").write_text(
        '[sources.archive]\ntype = "warc"\npath = "in.warc"\n[fetcher]\nsources = ["archive"]\n'
    )
    machine.run("fetch", "-c", "saved.toml", "--data", "saved", *flag, "--to", "saved.jsonl")
    saved = effects(map(json.loads, (machine.folder / "saved.jsonl").read_bytes().splitlines()))

    assert saved == live and len(saved) == len(ANSWERS)
    assert (saved["301"][0], saved["302"][0], saved["whole"][0]) == ("gone", kind_of_302, "page")
