"""Files on a share, from the crawl to the search."""

import json
from pathlib import Path

from support.command import QUICK
from support.documents import pdf
from support.website import Answer, anchors


def paths(cli, query):
    return ["/" + hit["url"].split("/", 3)[3] for hit in cli.ask("search", query)["hits"]]


def test_a_file_is_found_by_its_name(cli, website):
    download = Answer(pdf("Keep every receipt."), headers={"Content-Disposition": "inline; filename=Hotel_rates.pdf"})
    files = {"/Travel%20Policy%202026.pdf": Answer(pdf("Book second class.")), "/get?id=7": download}
    site = website({"/": anchors("/news", *files), "/news": "Read the travel policy on hotel rates.", **files})
    cli("crawl", site.url, *QUICK)
    for query in ("travel policy", '"travel policy 2026"', "Travel Policy 2026.pdf"):
        assert paths(cli, query)[0] == "/Travel%20Policy%202026.pdf"
    for query in ("hotel rates", "Hotel_rates.pdf", '"hotel rates" type:pdf'):
        assert paths(cli, query)[0] == "/get?id=7"


def test_why_names_what_was_not_read(cli):
    page = {"format": 1, "kind": "page", "url": "http://a.example/a", "title": "A", "text": "apples"}
    for version, unread, detail in ((1, ["page 2", "a chart"], "it was read without page 2; a chart"), (2, [], "")):
        Path("a.jsonl").write_text(json.dumps(page | {"version": version, "unread": unread}) + "\n")
        cli("index", "--from", "a.jsonl")
        answer = cli.ask("why", page["url"])
        assert (answer["indexed"], answer["detail"]) == (True, detail)
