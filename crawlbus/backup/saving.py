"""Backs a task up without a lock, so that a crawl or an indexer can go on writing."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from crawlbus.backup.archive import FORMAT, Manifest, is_backup, write_archive
from crawlbus.backup.files import is_database, state_files
from crawlbus_indexer.indexing.generations import engine_in_use
from crawlbus_shared.database import translate_errors
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.files import sync_path
from crawlbus_shared.workspace import Workspace

_BUSY_TIMEOUT = 30


def back_up(workspace: Workspace, path: Path) -> None:
    """Writes the task to a file. An earlier backup there is replaced only by a complete one."""
    workspace.check_format()
    if not (names := state_files(workspace.folder)):
        raise CrawlbusError(
            f"Task '{workspace.task}' has nothing to back up in {workspace.data}. Choose another with --data or --task."
        )
    _check_target(path)
    manifest, target = Manifest(FORMAT, workspace.task, int(time.time()), engine_in_use(workspace)), path.resolve()
    with tempfile.TemporaryDirectory(prefix=".crawlbus-backup-", dir=target.parent) as temporary:
        copies = _copy_databases(workspace.folder, [*filter(is_database, names)], Path(temporary))
        # Listed again, to take every file that the copy of the frontier counts as stored.
        others = {name: workspace.folder / name for name in state_files(workspace.folder) if not is_database(name)}
        archive = Path(temporary, "backup.tar")
        archive.touch(0o600)
        write_archive(archive, manifest, _opened(copies | others), compress=path.suffix.lower() in (".gz", ".tgz"))
        archive.replace(target)
    sync_path(target.parent)


def _check_target(path: Path) -> None:
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise ConfigError(f"{path} is no ordinary file. Name the file to write, such as backup.tar.gz.")
    if not path.parent.is_dir():
        raise ConfigError(f"There is no folder {path.parent}. Create it, or name another file.")
    if path.exists() and path.stat().st_size and not is_backup(path):
        raise CrawlbusError(f"{path} exists and is no backup, so it is not replaced. Name another file.")


def _copy_databases(folder: Path, names: list[str], temporary: Path) -> dict[str, Path]:
    """Starts a read on each database before it copies any, so that all show the same moment, as after a crash."""
    copies = {name: temporary / f"{number}.sqlite" for number, name in enumerate(names)}
    with ExitStack() as stack:
        sources = {}
        for name in names:
            with translate_errors(folder / name):
                sources[name] = stack.enter_context(closing(sqlite3.connect(folder / name, timeout=_BUSY_TIMEOUT)))
                sources[name].execute("BEGIN").execute("SELECT count(*) FROM sqlite_master").fetchall()
        for name, source in sources.items():
            with translate_errors(folder / name), closing(sqlite3.connect(copies[name])) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                source.backup(copy)
                source.close()
                if (result := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise CrawlbusError(
                        f"{folder / name} is damaged ({' '.join(result.split())}), so no backup was written. "
                        "Restore an earlier one, or move that file away."
                    )
    return copies


def _opened(paths: dict[str, Path]) -> Iterator[tuple[str, IO[bytes]]]:
    for name, path in paths.items():
        try:
            file = path.open("rb")
        except FileNotFoundError:  # a log was rotated, or a body renamed
            continue
        with file:
            yield name, file
