"""The `folder` storage, which saves response bodies as files."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crawlbus_shared import database
from crawlbus_shared.files import make_folder, write_atomically
from crawlbus_shared.items import Failed, Gone, Item, Page, Response
from crawlbus_shared.responses import header, response_to_keep
from crawlbus_shared.settings import setting
from crawlbus_shared.storages.blocking import BlockingStorage
from crawlbus_shared.storages.file_names import candidate_names, collision_key, preferred_path
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_MIGRATIONS = (
    """
    CREATE TABLE files (
        url TEXT PRIMARY KEY,
        version INTEGER NOT NULL,
        media_type TEXT NOT NULL,
        path TEXT NOT NULL,
        collision_key TEXT NOT NULL UNIQUE
    );
    CREATE TABLE storage (identity TEXT NOT NULL);
    INSERT INTO storage VALUES (lower(hex(randomblob(16))))
    """,
)


@dataclass
class FolderStorage(BlockingStorage):
    """Keeps the newest body of each URL as a file, whatever its content type."""

    workspace: Workspace
    path: Annotated[Path, setting("The folder. By default bodies in the task's folder.")] | None = None

    accepts = (Page, Gone, Failed)
    wants_responses = True

    @property
    def _location(self) -> Path:
        return self.path or self.workspace.folder / "bodies"

    def _open(self, resources: ExitStack) -> None:
        if not self.path:
            self.workspace.create()
        self._manifest_path = self._location / ".crawlbus" / "files.sqlite"
        make_folder(self._manifest_path.parent)
        self._manifest = resources.enter_context(closing(database.connect(self._manifest_path, _MIGRATIONS)))
        self._has_warned = False
        with database.transaction(self._manifest, self._manifest_path):
            if not any(not entry.name.startswith(".") for entry in self._location.iterdir()):  # as after `rm -r *`
                self._manifest.execute("DELETE FROM files")
                self._manifest.execute("UPDATE storage SET identity = lower(hex(randomblob(16)))")
            self.identity: str = self._manifest.execute("SELECT identity FROM storage").fetchone()[0]

    def _store(self, items: Sequence[Item]) -> None:
        with database.transaction(self._manifest, self._manifest_path):
            for report in (item for item in items if isinstance(item, self.accepts)):
                response = response_to_keep(report)
                if response and 200 <= response.status < 300:
                    self._write_body(report.url, report.version, response)
                elif isinstance(report, Page) and not self._has_warned:
                    self._has_warned = True
                    log.warning(
                        "Pages arrive without their bodies, so %s cannot keep them. "
                        "List this storage under [fetcher], where the bodies are.",
                        self._location,
                    )

    def _write_body(self, url: str, version: int, response: Response) -> None:
        media_type = (header(response, "content-type") or "").partition(";")[0].strip().lower()
        known = self._manifest.execute("SELECT version, media_type, path FROM files WHERE url = ?", (url,)).fetchone()
        known_version, known_type, known_path = known or (-1, None, None)
        if version < known_version:
            return
        if known_path and not self._is_regular_file(known_path):
            known_path = None
        self._manifest.execute("DELETE FROM files WHERE url = ?", (url,))
        if known_path and known_type == media_type:
            path = known_path
        else:
            path = self._free_path(url, media_type, response.body, known_path)
        make_folder((self._location / path).parent)
        write_atomically(self._location / path, response.body)
        row = (url, version, media_type, path, collision_key(path))
        self._manifest.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)
        if known_path and known_path != path:
            (self._location / known_path).unlink()

    def _is_regular_file(self, path: str) -> bool:
        """Tells whether the file still exists, with no symbolic link in its path."""
        file = self._location.resolve() / path
        return file.is_file() and file.resolve() == file

    def _free_path(self, url: str, media_type: str, body: bytes, own_path: str | None) -> str:
        *folders, name = preferred_path(url, media_type)
        parent = ""
        for folder in folders:
            paths = (parent + candidate for candidate in candidate_names(folder, owner=folder))
            parent = next(path for path in paths if self._can_be_folder(path)) + "/"
        paths = (parent + candidate for candidate in candidate_names(name, owner=url))
        return next(path for path in paths if path == own_path or self._can_be_file(path, body))

    def _can_be_folder(self, path: str) -> bool:
        entry = self._location / path
        is_a_file = self._manifest.execute("SELECT 1 FROM files WHERE collision_key = ?", (collision_key(path),))
        return not is_a_file.fetchone() and not entry.is_symlink() and (entry.is_dir() or not entry.exists())

    def _can_be_file(self, path: str, body: bytes) -> bool:
        entry = self._location / path
        taken = self._manifest.execute(
            # "0" follows "/", so the range is all that lies in a folder of this name.
            "SELECT 1 FROM files WHERE collision_key = :key "
            "OR (collision_key > :key || '/' AND collision_key < :key || '0')",
            {"key": collision_key(path)},
        )
        if taken.fetchone() or entry.is_symlink():
            return False
        # A file that is not listed is the user's, unless it is this very body, written just before a crash.
        return not entry.exists() or (entry.is_file() and entry.read_bytes() == body)
