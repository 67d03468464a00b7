import shutil
import sqlite3
from contextlib import closing

import pytest

from components.driving import page, store
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.items import Gone, as_gone
from crawlbus_shared.storages.folder import FolderStorage


@pytest.fixture
def root(tmp_path):
    return tmp_path / "above" / "bodies"


@pytest.fixture
def keep(workspace, root):
    return lambda *reports: store(FolderStorage(workspace, root), reports)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".crawlbus" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


async def test_names_are_readable(keep, root):
    expected = {
        ("/", "text/html"): "example.org/index.html",
        ("/a", "text/html"): "example.org/a.html",
        ("/a/b", "application/pdf"): "example.org/a/b.pdf",
        ("/3.11/Read%20Me.txt", "text/plain"): "example.org/3.11/Read Me.txt",
        ("/view.php?id=7&x=y", "text/html; charset=utf-8"): "example.org/view@id=7&x=y.php.html",
        ("/caf%C3%A9.jpeg", "image/jpeg"): "example.org/café.jpeg",
        ("http://localhost:8000/data", "application/x-unheard-of"): "localhost_8000/data",
        ("file:///srv/notes.md", "text/markdown"): "local/srv/notes.md",
    }
    await keep(*(page(url, 1, url.encode(), media_type) for url, media_type in expected))
    assert files_in(root) == {name: url.encode() for (url, _), name in expected.items()}


@pytest.mark.parametrize("order", [1, -1])
async def test_all_urls_coexist_inside_the_folder(keep, root, tmp_path, order):
    paths = [
        *("/a", "/a/", "/a/b", "/a.html", "/a.html/b", "/A", "/A.html/b", "/a//b", "/a/index.html", "/a?", "/a?x=/"),
        *("/%C3%A9", "/e%CC%81", "/%FF", "/%00", "/a%2Fb", "/con", "/a.", "/a%20", "/-rf", "/.crawlbus/files.sqlite"),
        *("/../../x", "/%2e%2e/%2e%2e/%2e%2e/x", "/..%2f..%2f..%2fx", "/..\\..\\x", "/..", "/."),
        *("/" + "é" * 900 + "1", "/" + "é" * 900 + "2", "/d" * 3000, "/d" * 3001, ("/" + "n" * 200) * 40),
    ]
    urls = [f"https://example.org{path}" for path in paths]
    urls += ["http://example.org/a", "https://../../x", "file:///../../x", "https://.crawlbus/files.sqlite", "://"]
    for _ in range(2):
        await keep(*(page(url, 1, url.encode()) for url in urls[::order]))
    files = files_in(root)
    assert sorted(files.values()) == sorted(url.encode() for url in urls)
    assert len({name.casefold() for name in files}) == len(files) == len(files_in(tmp_path))


async def test_symlinks_and_foreign_files_are_not_overwritten(keep, root, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    await keep(page("/moved/a"))
    shutil.rmtree(root / "example.org/moved")
    for name in ("moved", "linked"):
        (root / "example.org" / name).symlink_to(outside)
    (root / "example.org/b.html").symlink_to(outside / "b")
    (root / "example.org/mine.html").write_text("mine")
    await keep(*(page(path, 2, b"new") for path in ("/moved/a", "/linked/a", "/b", "/mine")))
    assert not list(outside.iterdir())
    assert sorted(files_in(root).values()) == [b"mine", *[b"new"] * 4]


async def test_the_newest_body_wins_and_outlives_its_page(keep, root):
    await keep(page("/a", 1, b"first"), page("/a", 3, b"third", "application/pdf"), page("/a", 2, b"second"))
    await keep(Gone(url="https://example.org/a", version=4, reason="not-found"))
    assert files_in(root) == {"example.org/a.pdf": b"third"}


async def test_unindexed_bodies_are_kept_unless_filtered(keep, root):
    reasons = ("unsupported", "noindex", "filtered", "too-large")
    await keep(*(as_gone(page(f"/{reason}"), reason, "") for reason in reasons))
    assert set(files_in(root)) == {"example.org/unsupported.html", "example.org/noindex.html"}


async def test_missing_bodies_log_one_warning(keep, caplog):
    await keep(page("/a", response=None), page("/b", response=None))
    assert len(caplog.messages) == 1 and "[fetcher]" in caplog.text


async def test_emptied_folder_gets_new_identity(keep, root):
    before = await keep(page("/a"))
    shutil.rmtree(root / "example.org")
    assert (await keep()).identity != before.identity


async def test_a_newer_format_is_refused(keep, root):
    await keep()
    with closing(sqlite3.connect(root / ".crawlbus/files.sqlite")) as manifest:
        manifest.execute("PRAGMA user_version = 2")
    with pytest.raises(NewerFormatError):
        await keep()


async def test_file_at_folder_path_is_a_clear_error(keep, root):
    root.parent.write_text("a file")
    with pytest.raises(CrawlbusError, match=r"Cannot write to .*bodies"):
        await keep()
