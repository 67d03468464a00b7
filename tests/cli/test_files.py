"""Files on a share, from the crawl to the search."""

import json
from io import BytesIO
from pathlib import Path
from urllib.parse import urljoin

import pytest
from warcio import StatusAndHeaders, WARCWriter

from support.command import QUICK
from support.documents import pdf, sample, scanned_pdf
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


def test_a_refresh_with_ocr_reads_an_unchanged_scan(cli, website):
    scan = Answer(scanned_pdf("The lighthouse needs painting", before=pdf("Cover")), headers={"ETag": '"1"'})
    site = website({"/": '<embed src="scan.pdf">', "/scan.pdf": scan})
    cli("crawl", site.url, *QUICK)
    assert "page 2 (a scan or a picture; --ocr" in cli.ask("why", f"{site.url}/scan.pdf")["detail"]
    cli("crawl", site.url, "--ocr", *QUICK)
    assert "Keeping the last run's --ocr" in cli("crawl", *QUICK).stderr
    assert paths(cli, "lighthouse") == ["/scan.pdf"]


@pytest.mark.parametrize("source", ["site", "folder", "warc"])
def test_documents_are_found_by_type_and_section(cli, website, source):
    files = {name: sample(name) for name in ("harvest.odp", "stock.xls", "handbook.docx", "encrypted.docx")}
    files["api.json"] = b'{"openapi": "3.0.0", "paths": {"/trees": {"get": {"summary": "cellword"}}}}'
    answers = {f"/{name}": Answer(body, content_type="application/octet-stream") for name, body in files.items()}
    site = website({"/": anchors(*answers), **answers})
    if source == "folder":
        Path("share").mkdir()
        for name, body in files.items():
            Path("share", name).write_bytes(body)
        options = ("indexer.sources=folder", "sources.folder.path=share", f"sources.folder.base_url={site.url}")
        cli("index", *(f"-D{option}" for option in options))
    elif source == "warc":
        with Path("a.warc").open("wb") as file:
            writer, headers = WARCWriter(file, gzip=False), StatusAndHeaders("200 OK", [], protocol="HTTP/1.1")
            for name, body in files.items():
                url = urljoin(site.url, name)
                writer.write_record(writer.create_warc_record(url, "response", BytesIO(body), http_headers=headers))
        cli("index", "-Dindexer.sources=warc", "-Dsources.warc.path=a.warc")
    else:
        cli("crawl", site.url, *QUICK)
    for kind, title in {"odp": "Yields", "excel": "Stock", "docx": "Grafting", "openapi": "GET /trees"}.items():
        (hit,) = cli.ask("search", f"cellword type:{kind}")["hits"]
        assert hit["section"] == {"title": title, "url": hit["url"]}
    assert cli.ask("search", "footerword type:docx")["hits"][0]["section"] is None
    assert "encrypted" in cli.ask("why", urljoin(site.url, "encrypted.docx"))["detail"]


def test_why_names_what_was_not_read(cli):
    page = {"format": 1, "kind": "page", "url": "http://a.example/a", "title": "A", "text": "apples"}
    for version, unread, detail in ((1, ["page 2", "a chart"], "it was read without page 2; a chart"), (2, [], "")):
        Path("a.jsonl").write_text(json.dumps(page | {"version": version, "unread": unread}) + "\n")
        cli("index", "--from", "a.jsonl")
        answer = cli.ask("why", page["url"])
        assert (answer["indexed"], answer["detail"]) == (True, detail)
