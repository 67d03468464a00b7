"""The `folder` source: pages from the files of a local folder."""

import asyncio
import hashlib
import logging
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from email.utils import formatdate
from itertools import islice
from pathlib import Path
from typing import Annotated

from crawlbus_fetcher.frontier.removal_guard import is_mass_removal
from crawlbus_fetcher.parsers.dates import plausible
from crawlbus_fetcher.sources.file_urls import quote_path
from crawlbus_fetcher.sources.folder_state import FolderState
from crawlbus_fetcher.sources.folder_walk import UnreadableFolder, walk
from crawlbus_fetcher.sources.saved import Found, Saved, SavedPages
from crawlbus_fetcher.typed_urls import quote_for_message, to_seed
from crawlbus_shared.errors import ConfigError, SettingError
from crawlbus_shared.items import Failed, Gone, Response
from crawlbus_shared.responses import media_types
from crawlbus_shared.settings import setting

log = logging.getLogger(__name__)

_BATCH_SIZE = 500
_MISSING = "The folder no longer has it."


@dataclass
class FolderSource(SavedPages):
    """Reads the files under a folder as if they had been fetched. A later run takes out those that were deleted."""

    path: Annotated[Path, setting("The folder.")]
    base_url: Annotated[str, setting("Where the folder is published. Without it, pages get file:// URLs.")] | None = (
        None
    )

    def __post_init__(self) -> None:
        base = None if self.base_url is None else to_seed(self.base_url)
        if self.base_url is not None and (base is None or "?" in base):
            raise SettingError(
                "base_url", f"{quote_for_message(self.base_url)} should be like https://example.org/docs/"
            )
        self._base = base
        self._resources = ExitStack()
        self._removals_reported = False

    async def open(self) -> None:
        await asyncio.to_thread(self._open)
        await self._start(self._find())

    async def acknowledge(self) -> None:
        if self._has_ended and self._removals_reported:  # only now are the removals safe in every storage
            await asyncio.to_thread(self._state.delete_unseen)

    async def close(self) -> None:
        await super().close()
        self._resources.close()

    def _open(self) -> None:
        try:
            os.scandir(self.path).close()
        except OSError as error:
            raise ConfigError(f"Cannot read the folder {self.path}: {error.strerror}. Check the path.") from None
        self._root = Path(os.path.normpath(self.path.absolute()))
        self._prefix = (self._base or f"file://{quote_path(self._root)}").removesuffix("/") + "/"
        name = f"folder-{hashlib.sha256(os.fsencode(self._root)).hexdigest()[:16]}"
        with ExitStack() as resources:
            resources.enter_context(self.workspace.lock(name))
            self._state = resources.enter_context(closing(FolderState(self.workspace.folder / f"{name}.sqlite")))
            self._resources = resources.pop_all()

    def _find(self) -> Generator[Found]:
        entries = walk(self._root, exclude=[self.workspace.data])
        while chunk := list(islice(entries, _BATCH_SIZE)):
            files = {self._url_of(entry): entry for entry in chunk if isinstance(entry, Path)}
            self._state.mark_seen(list(files))  # before they are reported, so that a crash cannot forget one
            yield from (self._load(url, file) for url, file in files.items())
            for entry in chunk:
                if isinstance(entry, UnreadableFolder):
                    yield from self._keep_pages_under(entry)
        yield from self._removals()

    def _url_of(self, path: Path) -> str:
        return self._prefix + ("" if path == self._root else quote_path(path.relative_to(self._root)))

    def _load(self, url: str, path: Path) -> Found:
        version = self._state.version
        try:
            with path.open("rb") as file:
                if (stat := os.fstat(file.fileno())).st_size > self._largest_body:
                    return self._too_large(url, version)
                content = file.read()
        except OSError as error:
            return self._unreadable(url, path, str(error.strerror))
        media_type = media_types().types_map[True].get(path.suffix.lower(), "application/octet-stream")
        headers = [("Content-Type", media_type)]
        if modified := plausible(stat.st_mtime):
            headers.append(("Last-Modified", formatdate(modified, usegmt=True)))
        return Saved(url, version, Response(200, headers, content))

    def _keep_pages_under(self, unreadable: UnreadableFolder) -> Iterator[Failed]:
        url = self._url_of(unreadable.folder).removesuffix("/") + "/"
        kept = self._state.mark_prefix_seen(url)
        yield (failure := self._unreadable(url, *unreadable))
        yield from self._pass_on_readers(kept, failure.detail)

    def _pass_on_readers(self, kept: Iterable[str], detail: str) -> Iterator[Failed]:
        """Reports those of the kept pages that have readers, which would otherwise stay as open as they were."""
        return (Failed(url=url, version=self._state.version, detail=detail) for url in kept if self._readers_of(url))

    def _unreadable(self, url: str, path: Path, cause: str) -> Failed:
        log.warning("Cannot read %s: %s. What was stored of it stays.", path, cause)
        return Failed(url=url, version=self._state.version, detail=f"It cannot be read: {cause}.")

    def _removals(self) -> Iterator[Gone | Failed]:
        """Report the files that are gone, unless so many are gone that the folder is probably not mounted."""
        urls, known = self._state.unseen_urls(), self._state.known_before
        lost = sum(url.startswith(self._prefix) for url in urls)  # the others had an earlier base_url
        if is_mass_removal(lost, known) and not self.settings.allow_removals:
            self.progress.failures.append(
                f"{lost} of the {known} files of {self.path} are gone, as when a disk is not mounted, so their "
                "pages were kept. If that is meant, run again with -D fetcher.allow_removals=true."
            )
            yield from self._pass_on_readers(urls, _MISSING)
            return
        for url in urls:
            yield Gone(url=url, version=self._state.version, reason="not-found", detail=_MISSING)
        self._removals_reported = True
