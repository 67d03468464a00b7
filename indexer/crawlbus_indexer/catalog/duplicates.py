"""Decides which of several copies of a page is shown.

The verdict is a function of the pages that the catalog holds now, so it is the same in any order of arrival, and a
copy comes back when the page that stood for it goes. The versions of a page are no copies: each stays in the index, and
a search folds them. A page never gives way to one that some of its readers cannot read.
"""

import re
import sqlite3
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import JSON_LIST, json_list, mark_dirty
from crawlbus_indexer.catalog.models import key_of
from crawlbus_indexer.catalog.readers import is_within
from crawlbus_indexer.catalog.versions import versions_of

_MAX_HOPS = 4
_INDEX_FILE = re.compile(r"(?<=/)(?:index|default)\.\w+$", re.IGNORECASE)
_OTHER_VIEW = re.compile(r"(?:amp|print|printable|home)(?:/|\.\w+)?", re.IGNORECASE)


class _Candidate(NamedTuple):
    key: int
    url: str
    title: str
    characters: int
    canonical: int | None
    audience: str


def deduplicate(db: sqlite3.Connection, keys: set[int], digests: set[int]) -> None:
    """Decides again which pages are shown, after a change to the pages `keys`, whose old digests are `digests`."""
    affected = _with_referrers(db, keys)
    update = f"""
        UPDATE pages SET defers_to = NULL, contends = key NOT IN removed WHERE key IN {JSON_LIST}
        RETURNING key, digest, contends AND canonical != key
    """
    rows = db.execute(update, json_list(affected)).fetchall()
    for key, _, may_defer in rows:
        if may_defer and (page := _candidate(db, key)) and (defers_to := _end_of_chain(db, page)) is not None:
            db.execute("UPDATE pages SET defers_to = ?, contends = 0 WHERE key = ?", (defers_to, key))
    _choose_shown(db, digests.union(digest for _, digest, _ in rows))


def _with_referrers(db: sqlite3.Connection, keys: set[int]) -> set[int]:
    """Adds the pages whose canonical links lead to these."""
    query = f"""
        SELECT key FROM pages WHERE canonical IN {JSON_LIST} AND canonical != key
        UNION ALL
        SELECT pages.key FROM urls CROSS JOIN urls moved ON moved.target = urls.url
        CROSS JOIN pages ON canonical = moved.key WHERE urls.key IN {JSON_LIST} AND canonical != pages.key
    """
    found, latest = set(keys), keys
    for _ in range(_MAX_HOPS + 1):
        latest = {referrer for (referrer,) in db.execute(query, json_list(latest))} - found
        found |= latest
    return found


def _candidate(db: sqlite3.Connection, key: int) -> _Candidate | None:
    query = "SELECT key, url, title, characters, canonical, audience FROM pages WHERE key = ? AND key NOT IN removed"
    row = db.execute(query, (key,)).fetchone()
    return _Candidate(*row) if row else None


def _end_of_chain(db: sqlite3.Connection, page: _Candidate) -> int | None:
    """Follows trusted canonical links to their end. Returns None without such a link, or for a loop."""
    current = page
    for _ in range(_MAX_HOPS + 1):
        target = _canonical_of(db, current)
        if target is None or not _is_plausible(current, target) or _is_other_version(db, current, target):
            return None if current is page else current.key
        current = target
    return None


def _canonical_of(db: sqlite3.Connection, page: _Candidate) -> _Candidate | None:
    """Returns the other page that a page's canonical link names, directly or through one redirect."""
    if page.canonical is None or page.canonical == page.key:
        return None
    moved = db.execute("SELECT target FROM urls WHERE key = ? AND target != ''", (page.canonical,)).fetchone()
    key = key_of(moved[0]) if moved else page.canonical
    return None if key == page.key else _candidate(db, key)


def _is_plausible(page: _Candidate, target: _Candidate) -> bool:
    """Tells whether to trust a canonical link.

    A common mistake in a template makes every page name the front page of its site or folder.
    """
    if (page.characters and not target.characters) or not is_within(page.audience, target.audience):
        return False
    path, target_path = _path(page.url), _path(target.url)
    if "?" in target.url or not target_path.endswith("/") or not path.startswith(target_path):
        return True
    if path == target_path:
        return "?" not in page.url or page.title == target.title
    if _OTHER_VIEW.fullmatch(path, len(target_path)) and (target_path != "/" or page.title == target.title):
        return True
    return target_path != "/" and page.title == target.title != ""


def _is_other_version(db: sqlite3.Connection, page: _Candidate, target: _Candidate) -> bool:
    one, other = map(versions_of(db, (page.key, target.key)).get, (page.key, target.key))
    return bool(one and other and one.root == other.root and one.name != other.name)


def _path(url: str) -> str:
    return _INDEX_FILE.sub("", "/" + url.partition("?")[0].partition("://")[2].partition("/")[2])


def _choose_shown(db: sqlite3.Connection, digests: set[int]) -> None:
    """Shows one of the identical pages of each audience: one that calls itself canonical, or else the shortest URL."""
    query = """
        SELECT best.key, digest, audience, EXISTS (
            SELECT 1 FROM pages WHERE digest = best.digest AND contends AND audience > best.audience
        )
        FROM json_each(?) AS wanted CROSS JOIN pages best ON best.key = (
            SELECT key FROM pages WHERE digest = wanted.value AND contends
            ORDER BY audience, canonical IS NOT key, length(url), url LIMIT 1
        )
    """
    query_next = """
        SELECT key, audience FROM pages WHERE digest = ? AND contends AND audience > ?
        ORDER BY audience, canonical IS NOT key, length(url), url LIMIT 1
    """
    db.execute(f"DELETE FROM mixed_copies WHERE digest IN {JSON_LIST}", json_list(digests))
    best = set()
    for key, digest, audience, is_mixed in db.execute(query, json_list(digests)).fetchall():
        best.add(key)
        if is_mixed:
            db.execute("INSERT INTO mixed_copies VALUES (?)", (digest,))
            while row := db.execute(query_next, (digest, audience)).fetchone():
                best.add(row[0])
                audience = row[1]
    best |= _best_in_other_versions(db, best)
    query = f"SELECT key FROM pages WHERE digest IN {JSON_LIST} AND shown"
    shown = {key for (key,) in db.execute(query, json_list(digests))}
    db.execute(f"UPDATE pages SET shown = NOT shown WHERE key IN {JSON_LIST}", json_list(best ^ shown))
    mark_dirty(db, best ^ shown)


def _best_in_other_versions(db: sqlite3.Connection, keys: set[int]) -> set[int]:
    """Returns, for each of these pages that has versions, its best identical copy in each version."""
    query = f"""
        SELECT copy.digest, copy.audience, theirs.name, copy.key FROM versions ours
        CROSS JOIN pages page ON page.key = ours.key
        CROSS JOIN pages copy ON copy.digest = page.digest AND copy.audience = page.audience AND copy.contends
        CROSS JOIN versions theirs ON theirs.key = copy.key AND theirs.root = ours.root
        WHERE ours.key IN {JSON_LIST} ORDER BY copy.canonical IS NOT copy.key, length(copy.url), copy.url
    """
    best: dict[tuple[int, str, str], int] = {}
    for digest, audience, name, key in db.execute(query, json_list(keys)):
        best.setdefault((digest, audience, name), key)
    return set(best.values())
