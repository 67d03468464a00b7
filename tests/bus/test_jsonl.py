import asyncio
import codecs
import gzip
import json
import os
import resource
from pathlib import Path

import pytest

from bus.parts import opened, page, pages, read_all, store
from crawlbus_shared.errors import ConfigError, CrawlbusError, NewerFormatError
from crawlbus_shared.items import End
from crawlbus_shared.jsonl import JsonlSource, JsonlStorage, lines
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.serialization import encode_report

REPORTS = [page(0, text="naïve 日本語 😀 \u2028 \u010a"), page(1), End()]
TEXT = "".join(encode_report(report).decode() + "\n" for report in REPORTS)
WINDOWS = TEXT.replace("\n", "\r\n")
SAVED = {
    "no final newline": TEXT.strip().encode(),
    "blank lines": f"\n{TEXT}".replace("\n", "\n \t\n").encode(),
    "CRLF and BOM": WINDOWS.encode("utf-8-sig"),
    "CR": TEXT.replace("\n", "\r").encode(),
    "files joined": b"".join(line.encode("utf-8-sig") + b"\n" for line in TEXT.split("\n")),
    "UTF-16": WINDOWS.encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + WINDOWS.encode("utf-16-be"),
    "UTF-16 without BOM": WINDOWS.encode("utf-16-le"),
    "UTF-32": WINDOWS.encode("utf-32"),
    "gzip by another name": gzip.compress(WINDOWS.encode("utf-16")),
}


@pytest.fixture(params=["pages.jsonl", "pages.jsonl.gz"])
def path(tmp_path, request):
    return tmp_path / request.param


def save(path, content):
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def content_of(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


async def read(path, progress=None):
    return await read_all(JsonlSource(path, progress or Progress()))


async def write(path, *batches):
    return (await store(JsonlStorage(path), *batches)).identity


async def test_runs_append_standard_json_lines(path):
    path = path.parent / "new" / path.name
    await write(path, pages(2), pages(1, start=2))
    await write(path, [End()])
    assert await read(path) == [*pages(3), End()]
    assert [json.loads(line)["kind"] for line in content_of(path).splitlines()] == ["page"] * 3 + ["end"]


@pytest.mark.parametrize("chunk_bytes", [1, 7, 4096])
@pytest.mark.parametrize("form", SAVED)
async def test_encodings_and_line_endings_are_accepted(tmp_path, monkeypatch, form, chunk_bytes):
    monkeypatch.setattr(lines, "CHUNK_BYTES", chunk_bytes)
    (path := tmp_path / "in.jsonl").write_bytes(SAVED[form])
    assert await read(path, progress := Progress()) == REPORTS
    assert progress.set_aside == 0


@pytest.mark.parametrize("chunk_bytes", [1, 4096])
async def test_bad_lines_are_reported_and_skipped(path, caplog, monkeypatch, chunk_bytes):
    monkeypatch.setattr(lines, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 500)
    too_long, not_utf8 = encode_report(page(9, text="x" * 9000)), encode_report(page(9)).replace(b"some", b"\xe9")
    save(path, b"\r\n".join([encode_report(page(0)), b"", b"[1]", too_long, not_utf8, encode_report(page(1))]))
    assert await read(path, progress := Progress()) == pages(2)
    assert [message.split(": ")[0] for message in caplog.messages] == [f"{path}:{line}" for line in (3, 4, 5)]
    assert progress.set_aside == 3


@pytest.mark.parametrize("zeros", [0, 64])
async def test_a_write_torn_at_any_byte_loses_nothing_before_it(path, zeros):
    identity = await write(path, pages(2))
    safe = path.stat().st_size
    await write(path, pages(2, start=2))
    whole = path.read_bytes()
    for size in [*range(safe, len(whole), 5), len(whole) - 1]:
        path.write_bytes(whole[:size] + bytes(zeros))
        assert (await read(path))[:2] == pages(2)
        assert await write(path, [End()]) == identity
        found = await read(path, progress := Progress())
        assert (found, progress.set_aside) == ([*pages(len(found) - 1), End()], 0)
        assert len(found) >= 3 and content_of(path).endswith(b"\n")


async def test_partial_first_write_resets_file(path):
    identity = await write(path, pages(1))
    for size in (1, 12, 30):
        path.write_bytes(path.read_bytes()[:size])
        assert identity != (identity := await write(path, pages(1)))
        assert await read(path) == pages(1)


async def test_reader_reports_partial_line(path, caplog):
    await write(path, pages(2))
    path.write_bytes(path.read_bytes()[:-12])
    assert await read(path, progress := Progress()) == pages(1)
    assert f"{path}:2" in caplog.text and progress.set_aside == 1


@pytest.mark.parametrize("last", [encode_report(page(0)), b"somebody's notes"])
async def test_complete_last_line_without_newline_is_kept(path, last):
    save(path, last)
    await write(path, [End()])
    assert content_of(path).splitlines() == [last, encode_report(End())]


async def test_a_cut_gzip_of_one_member_keeps_its_whole_lines(tmp_path):
    zipped = gzip.compress(b"\n".join(map(encode_report, pages(3000))))
    (path := tmp_path / "pages.gz").write_bytes(zipped[:-100])
    before = await read(path)
    await write(path, [End()])
    assert len(before) > 2900 and await read(path) == [*before, End()]


async def test_damage_inside_a_gzip_file_is_an_error_and_is_left_alone(tmp_path):
    good = gzip.compress(TEXT.encode())
    (path := tmp_path / "pages.gz").write_bytes(damaged := good + b"damage" + good)
    for attempt in (read, write):
        with pytest.raises(CrawlbusError, match="damaged"):
            await attempt(path)
    assert path.read_bytes() == damaged


async def test_a_newer_format_is_refused_by_both_ends(path):
    save(path, encode_report(page(0)) + b'\n{"format": 99}\n')
    with pytest.raises(NewerFormatError, match=f"{path}:2.*upgrade crawlbus"):
        await read_all(JsonlSource(path, Progress()), into=(earlier := []))
    assert earlier == [page(0)]
    save(path, newer := b'{"format": 99}\n{"format":99,')
    with pytest.raises(NewerFormatError):
        await write(path)
    assert content_of(path) == newer


async def test_a_utf16_file_is_not_appended_to(path):
    save(path, SAVED["UTF-16"])
    with pytest.raises(CrawlbusError, match="not UTF-8"):
        await write(path)


async def test_missing_file_or_folder_is_a_config_error(tmp_path):
    for path in (tmp_path / "missing.jsonl", tmp_path):
        with pytest.raises(ConfigError, match=str(path)):
            await read(path)


async def test_a_second_writer_is_refused(path):
    async with opened(JsonlStorage(path)):
        with pytest.raises(CrawlbusError, match="Another process"):
            await write(path)
    await write(path)


async def test_write_to_full_disk_is_rolled_back(path):
    await write(path, pages(2))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(CrawlbusError, match=f"{path}.*Free some space"):
            await write(path, [page(2), page(3, text=os.urandom(2_000_000).hex())])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert await read(path, progress := Progress()) == pages(2) and not progress.set_aside


async def test_identity_changes_only_when_file_is_reset(path):
    first = await write(path, pages(1))
    assert await write(path, pages(1)) == first
    assert await write(path.rename(path.with_name(f"moved-{path.name}"))) == first
    second = await write(path, pages(1))
    path.write_bytes(b"")
    assert len({first, second, await write(path, pages(1))}) == 3


async def test_foreign_file_has_stable_identity(path):
    save(path, encode_report(page(0)))
    assert await write(path, pages(1)) == await write(path)


@pytest.mark.parametrize("rotate", [Path.unlink, lambda path: os.truncate(path, 0)])
async def test_a_file_that_is_rotated_in_mid_run_is_started_again(path, rotate):
    async with opened(JsonlStorage(path)) as storage:
        await storage.store(Batch([page(0)]))
        before = storage.identity
        rotate(path)
        await storage.store(Batch([page(1)]))
    assert await read(path) == [page(1)]
    assert before != storage.identity == await write(path)


async def test_several_pumps_may_store_at_once(path):
    async with opened(JsonlStorage(path)) as storage:
        await asyncio.gather(*(storage.store(Batch(pages(50, start))) for start in range(0, 500, 50)))
    assert sorted(await read(path), key=repr) == sorted(pages(500), key=repr)


async def test_a_pipe_is_read_as_it_fills_and_a_wait_can_be_cancelled(path):
    os.mkfifo(path)
    async with opened(JsonlSource(path, Progress())) as source:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(source.read(), 0.1)
        async with opened(JsonlStorage(path)) as storage:
            await storage.store(Batch([page(0)]))
            assert (await source.read()).items == [page(0)]
        assert await source.read() is None


@pytest.mark.parametrize("array", [b'[{"format": 1}]', b'\n[\n  {\n    "format": 1\n  }\n]\n'])
async def test_a_json_array_gets_one_error_with_the_remedy(path, array):
    path.write_bytes(array)
    with pytest.raises(CrawlbusError, match=r"JSON array.*jq -c"):
        await read_all(JsonlSource(path, Progress()))
