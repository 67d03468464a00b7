import os
import shutil

import pytest

from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import Gone, Page

BASE = "https://example.org/docs/"


@pytest.fixture
def read(bench):
    async def by_path(**settings):
        reports = await bench.read("folder", **{"path": "site", "base_url": BASE.rstrip("/")} | settings)
        return {report.url.removeprefix(BASE): report for report in reports[:-1]}

    return by_path


def outcomes(reports):
    return {path: getattr(report, "reason", type(report).__name__.lower()) for path, report in reports.items()}


async def test_exclude_keeps_files_out(bench, read):
    bench.tables["fetcher"] = {"exclude": [r"\.bak$", "/_sources/"]}
    for name in ("a.txt", "a.txt.bak", "_sources/a.txt"):
        bench.save(f"site/{name}", "words")
    reports = await read()
    assert outcomes(reports) == {"a.txt": "page", "a.txt.bak": "filtered", "_sources/a.txt": "filtered"}
    assert reports["_sources/a.txt"].detail == "it matches the exclude pattern '/_sources/' (test)"


async def test_a_file_is_dated_by_its_last_change_unless_it_says_when(bench, read):
    dated = '<meta name="revised" content="2021-01-01">words'
    for name, text, time in [("a.txt", "words", 1583229600), ("b.html", dated, 1583229600), ("c.txt", "built", 1)]:
        bench.save(f"site/{name}", text)
        os.utime(bench.folder / "site" / name, (time, time))
    dates = {name: page.modified for name, page in (await read()).items()}
    assert dates == {"a.txt": 1583229600, "b.html": 1609459200, "c.txt": None}


async def test_files_are_read_as_fetched_pages_are(bench, read):
    bench.tables["limits"] = {"page_bytes": 500, "document_bytes": 1000}
    files = {
        "index.html": '<title>Home</title><p>Welcome <a href="sub/a b%23é.md">notes</a>',
        "sub/a b#é.md": "# Notes\n\nSome *words*.",
        "README": "plain words",
        "quiet.html": '<meta name="robots" content="noindex">hush',
        "moved.html": '<meta http-equiv="refresh" content="0; url=index.html">',
        "logo.png": b"\x89PNG\r\n",
        "broken.pdf": "%PDF-1.7 and no more",
        "long.html": "<p>" + "word " * 150,
        "huge.pdf": "x" * 1001,
        ".git/config": "hidden",
        os.fsdecode(b"caf\xe9.txt"): "a name from another system",
    }
    for name, content in files.items():
        bench.save(f"site/{name}", content)
    os.mkfifo(bench.folder / "site/pipe.html")
    reports = await read()
    assert outcomes(reports) == {
        "index.html": "page",
        "sub/a%20b%23%C3%A9.md": "page",
        "README": "page",
        "caf%E9.txt": "page",
        "quiet.html": "noindex",
        "moved.html": "redirect",
        "logo.png": "unsupported",
        "broken.pdf": "failed",
        "long.html": "too-large",
        "huge.pdf": "too-large",
    }
    assert reports[reports["index.html"].links[0].url.removeprefix(BASE)].title == "Notes"
    assert reports["logo.png"].response.body == files["logo.png"]
    assert (bench.progress.fetched, bench.progress.pages, bench.progress.failed) == (10, 4, 1)


async def test_symlinks_are_followed_without_cycles(bench, read):
    bench.save("site/real/a.txt", "a")
    bench.save("elsewhere/b.txt", "b")
    links = {"site/real/up": "..", "site/alias": "real", "site/self": "self", "site/dead": "no", "site/top": ".."}
    for link, target in (links | {"site/out": "../elsewhere", "elsewhere/again": "."}).items():
        (bench.folder / link).symlink_to(target)
    assert set(await read()) == {"real/a.txt", "out/b.txt"}


async def test_the_data_folder_and_a_folder_storage_are_left_out(bench, read):
    for name in ("a.txt", "copy/.crawlbus/files.sqlite", "copy/b.txt"):
        bench.save(name, "words")
    assert set(await read(path=".")) == {"a.txt"}


async def test_deleted_file_is_reported_until_acknowledged(bench, read):
    bench.save("site/kept.txt", "kept")
    doomed = bench.save("site/doomed.txt", "doomed")
    first = await read()
    doomed.unlink()
    async with bench.open("sources", "folder", path="site", base_url=BASE) as interrupted:
        while await interrupted.read():
            pass
    second = await read()
    assert outcomes(second) == {"kept.txt": "page", "doomed.txt": "not-found"}
    assert second["doomed.txt"].version > first["doomed.txt"].version
    assert set(await read()) == {"kept.txt"}


async def test_a_mass_removal_waits_for_permission(bench, read):
    for number in range(20):
        bench.save(f"site/mount/{number}.txt", "words")
    await read()
    shutil.rmtree(bench.folder / "site/mount")
    assert await read() == {}
    assert "allow_removals" in bench.progress.failures[0]
    bench.tables["fetcher"] = {"allow_removals": True}
    assert list(outcomes(await read()).values()) == ["not-found"] * 20


async def test_new_base_url_removes_the_old_urls(bench, read):
    files = [bench.save(f"site/{number}.txt", "words") for number in range(20)]
    file_urls = {report.url for report in await bench.read("folder", path="site") if isinstance(report, Page)}
    assert file_urls == {file.as_uri() for file in files}
    assert {url for url, report in (await read()).items() if isinstance(report, Gone)} == file_urls


@pytest.mark.parametrize("base_url", ["ftp://example.org/", "https://example.org/?page=", "/docs"])
def test_a_wrong_base_url_is_refused(bench, base_url):
    with pytest.raises(ConfigError, match="base_url"):
        bench.build("sources", "folder", path="site", base_url=base_url)
