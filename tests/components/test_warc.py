import gzip
import sys

import brotli
import pytest

from components.archives import checked_records, record, response
from components.driving import opened, page, store
from crawlbus_fetcher.sources.warc_file import BrokenWarcError, read_records
from crawlbus_shared.errors import ConfigError, CrawlbusError, NewerFormatError
from crawlbus_shared.items import End, Failed, Gone, Response
from crawlbus_shared.storages.warc import WarcStorage

HTML = b"<title>Title</title><p>words"
PACKINGS = {
    "plain": b"".join,
    "gzip by record": lambda records: b"".join(map(gzip.compress, records)),
    "gzip as a whole": lambda records: gzip.compress(b"".join(records)),
}
each_name = pytest.mark.parametrize("name", ["out.warc", "out.warc.gz"])


def chunked(body):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))


async def read(bench, content):
    bench.save("in.warc", content)
    return {report.url.rpartition("/")[2]: report for report in (await bench.read("warc", path="in.warc"))[:-1]}


@pytest.mark.parametrize("packing", PACKINGS)
async def test_another_programs_archive(bench, packing, caplog):
    bench.tables["limits"] = {"page_bytes": 1000, "document_bytes": 1000}
    html = "Content-Type: text/html\r\n"
    zipped = html + "Content-Encoding: gzip"
    records = [
        record("", b"software: other", kind="warcinfo"),
        record("dns:example.org", b"127.0.0.1"),
        record("https://example.org/plain", b"GET / HTTP/1.1\r\n\r\n", kind="request"),
        response("/robots.txt"),
        response("/plain", headers=html + "Set-Cookie: id=secret"),
        response("/plain", b"", 304, date="2025-01-01T00:00:00Z"),
        response("/both", chunked(gzip.compress(HTML)), headers=zipped + "\r\nTransfer-Encoding: Chunked"),
        response("/brotli", brotli.compress(HTML), headers=html + "Content-Encoding: br"),
        record("<https://example.org/resource>", HTML, kind="resource", more=html),
        response("/bomb", gzip.compress(bytes(10**6)), headers=zipped),
        response("/large", bytes(100_000)),
        response("/cut", gzip.compress(HTML)[:-12], headers=zipped),
        response("/partial", more="WARC-Truncated: length\r\n"),
        response("/quiet", headers=html + "X-Robots-Tag: noindex"),
        response("/moved", b"", 301, "Location: plain#top"),
        response("/lost", status=404),
        response("/broken", status=500),
        response("/undated", date="yesterday"),
    ]
    reports = await read(bench, PACKINGS[packing](records))
    assert {name: getattr(it, "reason", getattr(it, "title", "failed")) for name, it in reports.items()} == {
        **dict.fromkeys(["plain", "both", "brotli", "resource"], "Title"),
        **dict.fromkeys(["bomb", "large"], "too-large"),
        **dict.fromkeys(["cut", "partial", "broken"], "failed"),
        "quiet": "noindex",
        "moved": "redirect",
        "lost": "not-found",
    }
    assert reports["moved"].target == "https://example.org/plain"
    assert reports["plain"].version == 1_714_564_800_000_000
    assert reports["both"].response == Response(200, [("Content-Type", "text/html")], HTML)
    assert "secret" not in repr(reports["plain"])
    assert "record 18" in caplog.text and bench.progress.set_aside == 1


@pytest.mark.parametrize("packing", ["plain", "gzip by record"])
def test_truncation_never_yields_a_partial_record(tmp_path, packing):
    first, whole = (PACKINGS[packing]([response("/a", HTML)] * count) for count in (1, 2))
    for size in range(len(first) + 2, len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        payloads = []
        try:
            payloads.extend(found.payload for found in read_records(tmp_path / "cut", 1000))
        except BrokenWarcError as error:
            assert error.is_at_end, size
        else:
            assert len(payloads) == 2, size
        assert payloads and set(payloads) == {HTML}, size


@pytest.mark.parametrize("framing", [f"Content-Length: {len(HTML)}", "Transfer-Encoding: chunked"])
async def test_response_that_ends_early_is_failed(bench, framing):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{framing}\r\n\r\n".encode()
    whole = head + (chunked(HTML) if "chunked" in framing else HTML)
    sizes = range(len("HTTP/1.1 200"), len(whole) if "Length" in framing else whole.rindex(b"0"))
    records = [record(f"https://example.org/{size}", whole[:size]) for size in [*sizes, len(whole)]]
    reports = await read(bench, b"".join(records))
    assert reports.pop(str(len(whole))).text == "words"
    assert [type(report) for report in reports.values()] == [Failed] * len(sizes)


async def test_interim_responses_trailers_and_segments(bench):
    hints = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    in_chunks = "Content-Type: text/html\r\nTransfer-Encoding: chunked"
    records = [
        record("https://example.org/hinted", hints + b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + HTML),
        record("https://example.org/hints-only", hints),
        response("/trailer", chunked(HTML)[:-2] + b"Expires: 0\r\n\r\n", headers=in_chunks),
        response("/joined", HTML, headers=in_chunks),
        response("/split", more="WARC-Segment-Number: 1\r\n"),
        record("https://example.org/split", b"rest", kind="continuation", more="WARC-Segment-Number: 2\r\n"),
    ]
    reports = await read(bench, b"".join(records))
    assert [reports[name].text for name in ("hinted", "trailer", "joined")] == ["words"] * 3
    assert isinstance(reports["hints-only"], Failed) and "segments" in reports["split"].detail


REFERENCES = {
    "id": "WARC-Refers-To: <urn:x:1>\r\n",
    "date": "WARC-Refers-To-Target-URI: https://example.org/a\r\nWARC-Refers-To-Date: 2024-05-01T12:00:00Z\r\n",
    "digest": "WARC-Payload-Digest: sha1:ABC\r\n",
}


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("status", [200, 304, None])
async def test_revisit_after_a_404_brings_back_the_body_from_another_file(bench, reference, status):
    zipped = "Content-Type: text/html\r\nContent-Encoding: gzip"
    original = response(
        "/a", gzip.compress(HTML), headers=zipped, more="WARC-Record-ID: <urn:x:1>\r\n" + REFERENCES["digest"]
    )
    fields = {
        "kind": "revisit",
        "date": "2024-07-01T00:00:00Z",
        "more": REFERENCES[reference] + "WARC-Truncated: length\r\n",
    }
    bench.save(
        "all/1.warc",
        response("/a", b"", status, **fields) if status else record("https://example.org/a", b"", **fields),
    )
    bench.save("all/2.warc", original + response("/a", status=404, date="2024-06-01T00:00:00Z"))
    first, gone, last = sorted((await bench.read("warc", path="all"))[:-1], key=lambda report: report.version)
    assert (first.text, gone.reason, last.text, bench.progress.notes) == ("words", "not-found", "words", [])


async def test_revisit_has_its_own_url_status_and_headers(bench):
    fields = {"kind": "revisit", "more": REFERENCES["digest"]}
    records = [
        response("/a", HTML, more=REFERENCES["digest"]),
        response("/copy", b"", **fields),
        response("/quiet", b"", headers="Content-Type: text/html\r\nX-Robots-Tag: noindex", **fields),
        response("/lost", b"", 404, **fields),
        response("/orphan", b"", kind="revisit", more=REFERENCES["id"]),
    ]
    reports = await read(bench, b"".join(records))
    assert (reports["copy"].text, reports["quiet"].reason, reports["lost"].reason) == ("words", "noindex", "not-found")
    assert "orphan" not in reports and "/orphan" in bench.progress.notes[0]


async def test_truncation_warns_and_damage_fails(bench, caplog):
    good = gzip.compress(response("/a"))
    assert set(await read(bench, good + gzip.compress(response("/b"))[:60])) == {"a"}
    assert "breaks off after record 1" in caplog.text and not bench.progress.failures
    assert set(await read(bench, good + b"damage" + good)) == {"a"}
    assert "damaged after record 1" in bench.progress.failures[0]


async def test_a_folder_of_archives(bench):
    bench.save("all/one.warc", response("/a"))
    bench.save("all/more/two.warc.gz", gzip.compress(response("/b")))
    bench.save("all/index.cdx", "other")
    assert len(await bench.read("warc", path="all")) == 3
    with pytest.raises(ConfigError, match="not a WARC"):
        await bench.read("warc", path="all/index.cdx")


@each_name
async def test_stored_archive_is_valid_and_reads_back(bench, workspace, name):
    odd_headers = [("Content-Encoding", "gzip"), ("Content-Length", "1"), ("X-Odd", "é\r\n\r\nx"), ("bad name", "")]
    image = Response(200, [("Content-Type", "image/png")], b"\x89PNG\r\n\r\nWARC/1.1")
    reports = [
        page("/a", 5, fetched_at=1_700_000_000.25, response=Response(200, odd_headers, HTML)),
        page("/empty", 6, b""),
        page("file:///notes.txt", 7, b"plain", "text/plain"),
        page("/bare", 8, response=None),
        Gone(url="https://example.org/logo", version=9, reason="unsupported", response=image),
        Gone(url="https://example.org/refused", version=10, reason="filtered", response=image),
        Gone(url="https://example.org/a", version=11, reason="not-found"),
        Failed(url="https://example.org/down", version=12, detail="no answer"),
    ]
    await store(WarcStorage(workspace, bench.folder / name), reports[:2], [*reports[2:], End()])
    kinds = [kind for kind, _, _ in checked_records(bench.folder / name)]
    assert kinds == ["response", "response", "resource", "metadata", "response", *["metadata"] * 3]
    back = (await bench.read("warc", path=name))[:-1]
    assert [(it.url, it.version) for it in back] == [(it.url, it.version) for it in reports]
    assert (back[0].title, back[0].fetched_at, back[0].response.body) == ("Title", 1_700_000_000.25, HTML)
    assert back[4].response.body == image.body and back[5].response is None
    assert [back[3], *back[6:]] == [reports[3], *reports[6:]]


@each_name
@pytest.mark.parametrize("zeros", [b"", bytes(5000)], ids=["cut", "zeroed"])
async def test_truncated_last_record_is_dropped(workspace, tmp_path, name, zeros):
    path = tmp_path / name
    await store(WarcStorage(workspace, path), [page("/a")])
    kept = path.stat().st_size
    await store(WarcStorage(workspace, path), [page("/b")])
    whole = path.read_bytes()
    for size in [*range(1, 200, 37), *range(kept, len(whole) - 4, 29)]:
        path.write_bytes(whole[:size] + zeros if size >= kept else zeros[:size] or whole[:size])
        path.with_name(f".{name}.whole").unlink()
        await store(WarcStorage(workspace, path), [page("/c")])
        assert [url[-1] for _, url, _ in checked_records(path)] == (["a", "c"] if size >= kept else ["c"]), size


@each_name
async def test_damage_before_the_end_is_not_cut_away(workspace, tmp_path, name):
    path = tmp_path / name
    await store(WarcStorage(workspace, path), [page("/a")])
    path.write_bytes(damaged := path.read_bytes() + b"damage" + path.read_bytes())
    with pytest.raises(CrawlbusError, match="damaged"):
        await store(WarcStorage(workspace, path))
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("content", [b"my notes", response("/a"), gzip.compress(b"notes")], ids=["text", "warc", "gz"])
async def test_another_programs_file_is_left_alone(bench, workspace, content):
    path = bench.save("theirs.warc", content)
    with pytest.raises(CrawlbusError, match="another path"):
        await store(WarcStorage(workspace, path))
    assert path.read_bytes() == content


async def test_a_newer_format_and_a_second_writer_are_refused(bench, workspace):
    path = bench.folder / "out.warc"
    async with opened(WarcStorage(workspace, path)):
        with pytest.raises(CrawlbusError, match="Another process"):
            await store(WarcStorage(workspace, path))
    path.write_bytes(path.read_bytes().replace(b"crawlbus-format: 1", b"crawlbus-format: 2"))
    with pytest.raises(NewerFormatError):
        await store(WarcStorage(workspace, path))
    with pytest.raises(NewerFormatError):
        await bench.read("warc", path="out.warc")


@pytest.mark.parametrize(
    ("kind", "name", "module"),
    [("sources", "warc", "warcio"), ("storages", "warc", "warcio"), ("storages", "sql", "sqlalchemy")],
)
def test_a_missing_extra_says_what_to_install(bench, monkeypatch, kind, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf'pip install "\.\[{name}\]"'):
        bench.build(kind, name, **({"path": "a.warc"} if name == "warc" else {}))
