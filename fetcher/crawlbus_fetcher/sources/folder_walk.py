"""Lists the files under a folder."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple


class UnreadableFolder(NamedTuple):
    """A folder that could not be listed, and whose files may still exist."""

    folder: Path
    cause: str


def walk(root: Path, exclude: Collection[Path]) -> Iterator[Path | UnreadableFolder]:
    """Yield the regular files that are not hidden. Follow symbolic links, but not into a visited or a parent folder."""
    real_root = root.resolve()
    visited = {folder.resolve() for folder in exclude} - {real_root}
    folders = [root]
    while folders:
        folder = folders.pop()
        real = folder.resolve()
        if real in visited or real in real_root.parents:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield UnreadableFolder(folder, str(error.strerror))
            continue
        if folder != root and any(entry.name == ".crawlbus" for entry in entries):
            continue  # a folder storage, which this very run may be filling
        for entry in entries:
            path, kind = folder / entry.name, _kind_of(entry)
            if kind == "file":
                yield path
            # A link to a folder within the root must not take the place of that folder's own name.
            elif kind == "folder" and not (entry.is_symlink() and path.resolve().is_relative_to(real_root)):
                folders.append(path)


def _kind_of(entry: os.DirEntry[str]) -> str | None:
    if entry.name.startswith((".", "~$")):  # ~$ marks Word's lock files
        return None
    try:
        return "folder" if entry.is_dir() else "file" if entry.is_file() else None
    except OSError:  # a link that leads to itself, or through a closed folder
        return None
