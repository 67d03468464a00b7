"""Sorts the files in a task's folder into its state, what can be made again, and what the user put there."""

import re
from pathlib import Path

# A list of what to take, so that a key or a cookie file in the folder never gets into a backup.
_STATE = re.compile(r"\w[\w.-]*\.(?:sqlite|tsv|jsonl|warc|warc\.gz)|semantic\.json|bodies(?:/[^/\0]+)*")
_DERIVED = re.compile(
    r"index-[0-9a-f]{12}|index\.json|engine\.id|checkpoint|.*\.(?:lock|sqlite-(?:wal|shm|journal))|\..*\.(?:tmp|whole)"
)


def is_state(name: str) -> bool:
    """Tells whether a path, from the task's folder, belongs in a backup."""
    parts = name.split("/")
    is_working_file = parts[-1].startswith(".") or parts[-2:-1] == [".crawlbus"]
    if {".", ".."} & set(parts) or (is_working_file and _DERIVED.fullmatch(parts[-1])):
        return False
    return bool(_STATE.fullmatch(name))


def is_database(name: str) -> bool:
    return name.endswith(".sqlite") and ("/" not in name or name.startswith("bodies/.crawlbus/"))


def state_files(folder: Path) -> list[str]:
    """Lists the files to back up. Those that record progress come first, since they must not be the newer copy."""
    paths = [*folder.glob("*"), *(path for path in (folder / "bodies").rglob("*") if not path.is_symlink())]
    names = [name for path in paths if is_state(name := path.relative_to(folder).as_posix()) and path.is_file()]
    return sorted(names, key=lambda name: (not name.startswith(("frontier.", "folder-")), name))


def foreign_files(folder: Path) -> list[Path]:
    """Lists what crawlbus does not know in a task's folder."""
    return sorted(path for path in folder.glob("*") if not (is_state(path.name) or _DERIVED.fullmatch(path.name)))
