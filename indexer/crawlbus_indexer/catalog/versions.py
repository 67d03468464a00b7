"""Recognises sibling folders as the versions of one manual, and records which pages are versions of each other.

A name is not enough, since issues and release notes have numbers too: the folders must hold similar pages at the
same paths. The verdict is for the folders as a whole, and depends only on the pages that the catalog holds now.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from crawlbus_indexer.catalog.catalog import JSON_LIST, json_list
from crawlbus_indexer.catalog.models import Content, key_of, unpack_content
from crawlbus_indexer.catalog.version_names import UNVERSIONED, is_version_name, possible_roots, recency

_MAX_PAIRS = 6  # of folders to compare
_MAX_SAMPLES = 9  # pages of one pair
_MAX_CHARACTERS = 10_000  # of one page
_MIN_OVERLAP = 0.5
_MAX_WORK = 20_000  # in one transaction, which keeps new reports waiting
_MAX_CACHED_FOLDERS = 10_000
_UNDER = "url >= ? AND url < ?"
_INDEX_FILE = re.compile(r"(?:^|(?<=/))index\.\w+$")
# Such pages come from one template, so they can be alike without being versions of each other.
_RECORDS = re.compile(
    r"(?<![a-z])(?:releases?|release-?notes|changelogs?|changes|whats-?new|news|blog|posts?|downloads?|tags?"
    r"|issues?|bugs?|tickets?|pulls?|merge_requests|pages?)(?![a-z])",
    re.IGNORECASE,
)
# Under these a plain number counts things, and is no version.
_COUNTED = re.compile(r"(?:chapter|lesson|week|unit|part|step|course|floor|room|team|user|project|product|item)s?")
_WORD = re.compile(r"[^\W\d]+")

_Folder: TypeAlias = dict[str, list[int]]  # the keys of its pages, by path within it


class Version(NamedTuple):
    """Places a page among the versions of a manual."""

    key: int
    root: str  # the URL of the folder that holds the version folders
    name: str
    path: str  # the same in every version


def note_changes(db: sqlite3.Connection, urls: Iterable[str]) -> None:
    """Queues the folders that hold these changed pages for `review`."""
    roots, has_versions = set[str](), exist(db)

    @lru_cache(_MAX_CACHED_FOLDERS)
    def is_root(folder: str) -> bool:
        return bool(db.execute("SELECT 1 FROM versions WHERE root = ?", (folder,)).fetchone())

    for url in urls:
        roots.update(possible_roots(url))
        if has_versions:
            roots.update(filter(is_root, (url[: slash.end()] for slash in re.finditer("/", url))))
    db.executemany("INSERT OR IGNORE INTO unreviewed_roots VALUES (?)", ((root,) for root in roots))


def review(db: sqlite3.Connection) -> tuple[set[int], int]:
    """Decides again about some of the queued folders.

    Returns the pages whose verdict changed, and the work done, in pages. That is 0 only if the queue was empty.
    """
    changed, work = set[int](), 0
    while work < _MAX_WORK and (queued := db.execute("SELECT root FROM unreviewed_roots LIMIT 1").fetchone()):
        db.execute("DELETE FROM unreviewed_roots WHERE root = ?", queued)
        old = {Version(*row) for row in db.execute("SELECT key, root, name, path FROM versions WHERE root = ?", queued)}
        new = _find_versions(db, root := queued[0])
        db.executemany("DELETE FROM versions WHERE key = ? AND root = ?", (version[:2] for version in old - new))
        db.executemany("INSERT INTO versions VALUES (?, ?, ?, ?)", new - old)
        changed.update(version.key for version in old ^ new)
        work += 1 + db.execute(f"SELECT count(*) FROM pages WHERE {_UNDER}", _bounds(root)).fetchone()[0]
    return changed, work


def exist(db: sqlite3.Connection) -> bool:
    """Tells whether any page has versions."""
    return bool(db.execute("SELECT 1 FROM versions LIMIT 1").fetchone())


def versions_of(db: sqlite3.Connection, keys: Iterable[int]) -> dict[int, Version]:
    """Returns those of the pages that are in a version folder. Where such folders are nested, the outermost counts."""
    query = f"SELECT key, min(root), name, path FROM versions WHERE key IN {JSON_LIST} GROUP BY key"
    return {row[0]: Version(*row) for row in db.execute(query, json_list(keys))}


def others(db: sqlite3.Connection, version: Version) -> list[tuple[int, str, str]]:
    """Returns the key, the version's name and the URL of the same page in the other versions."""
    query = "SELECT key, name, url FROM versions JOIN pages USING (key) WHERE root = ? AND path = ? AND name != ?"
    return db.execute(query, (version.root, version.path, version.name)).fetchall()


def _find_versions(db: sqlite3.Connection, root: str) -> set[Version]:
    folders = _list_folders(db, root)
    names = sorted(folders, key=recency, reverse=True)
    pairs = [(newer, older) for newer, older in pairwise(names) if folders[newer].keys() & folders[older].keys()]
    verdicts = [_are_versions(db, root, {name: folders[name] for name in pair}) for pair in pairs[:_MAX_PAIRS]]
    if not verdicts or 2 * sum(verdicts) < len(verdicts):
        return set()
    return {Version(key, root, name, path) for name in names for path, keys in folders[name].items() for key in keys}


def _bounds(root: str) -> tuple[str, str]:
    return root, root[:-1] + chr(ord("/") + 1)


def _list_folders(db: sqlite3.Connection, root: str) -> dict[str, _Folder]:
    """Returns the subfolders that are named like versions, and the pages beside them that have the same paths."""
    folders: dict[str, _Folder] = defaultdict(lambda: defaultdict(list))
    beside: _Folder = defaultdict(list)
    for key, url in db.execute(f"SELECT key, url FROM pages WHERE {_UNDER}", _bounds(root)):
        path = _INDEX_FILE.sub("", url[len(root) :])
        name, slash, rest = path.partition("/")
        (folders[name][rest] if slash and is_version_name(name) else beside[path]).append(key)
    paths = {path for folder in folders.values() for path in folder}
    # A front page alone is no copy of the manual: it lists the versions.
    if (shared := beside.keys() & paths) - {""} and UNVERSIONED not in folders:
        folders[UNVERSIONED] = {path: beside[path] for path in shared}
    return folders


def _are_versions(db: sqlite3.Connection, root: str, pair: dict[str, _Folder]) -> bool:
    """Tells whether enough of the pages that two folders have at the same paths are similar."""
    newer, older = pair.values()
    parent = root.split("/")[-2].lower()
    are_records, is_plain_number = bool(_RECORDS.search(parent)), any(map(str.isdecimal, pair))
    if is_plain_number and (are_records or _COUNTED.fullmatch(parent)):
        return False
    paths = sorted((path for path in newer.keys() & older.keys() if not _RECORDS.search(path)), key=key_of)
    samples = paths[:_MAX_SAMPLES]
    if not any(samples):
        return False
    needed = max(3 if are_records else 2 if is_plain_number else 1, len(samples) / 3)
    for path in samples:
        one, other = _content(db, min(newer[path])), _content(db, min(older[path]))
        if _overlap(one.text, other.text) >= _MIN_OVERLAP and (not is_plain_number or _has_same_title(one, other)):
            needed -= 1
        if needed <= 0:
            return True
    return False


def _content(db: sqlite3.Connection, key: int) -> Content:
    query = "SELECT content FROM pages JOIN bodies ON id = body WHERE key = ?"
    return unpack_content(db.execute(query, (key,)).fetchone()[0])


def _overlap(one: str, other: str) -> float:
    """Returns the share of the shorter text's word pairs that the other has too."""
    pairs = [set(pairwise(["", *_WORD.findall(text, 0, _MAX_CHARACTERS)])) for text in (one, other)]
    return len(pairs[0] & pairs[1]) / max(min(map(len, pairs)), 1)


def _has_same_title(one: Content, other: Content) -> bool:
    return all(map(is_version_name, set(_WORD.findall(one.title)) ^ set(_WORD.findall(other.title))))
