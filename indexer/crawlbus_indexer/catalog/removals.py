"""Keeps pages out of the index, one by one or by a prefix of their URLs.

The table `removed` lists every known URL that is kept out for either reason, so no other code looks at prefixes.
"""

import shlex
import sqlite3
from collections.abc import Callable, Iterable

from crawlbus_indexer.catalog import duplicates
from crawlbus_indexer.catalog.catalog import JSON_LIST, Catalog, has_catalog, json_list, mark_dirty
from crawlbus_indexer.catalog.models import key_of
from crawlbus_shared.advice import advise
from crawlbus_shared.workspace import Workspace


class Prefixes:
    """Matches the URLs that lie under some prefixes. /blog covers /blog/a and not /blogger, but /blog* covers both."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._starts = {prefix: _starts_of(prefix) for prefix in prefixes}

    @classmethod
    def removed(cls, db: sqlite3.Connection) -> "Prefixes":
        return cls(prefix for (prefix,) in db.execute("SELECT prefix FROM removed_prefixes ORDER BY prefix"))

    def covering(self, url: str) -> str | None:
        """Returns the first prefix that the URL lies under."""
        return next((prefix for prefix, starts in self._starts.items() if f"{url}/".startswith(starts)), None)


def _starts_of(prefix: str) -> tuple[str, ...]:
    return tuple(prefix + mark for mark in "/?&") if prefix[-1].isalnum() else (prefix.removesuffix("*"),)


def set_removed(catalog: Catalog, urls: Iterable[str], removed: bool) -> list[str]:
    """Marks URLs as removed, or clears that mark. Returns those that this takes out or lets back in."""
    add, delete = "INSERT OR IGNORE INTO removed_alone VALUES (?)", "DELETE FROM removed_alone WHERE key = ?"
    by_key = {key_of(url): url for url in urls}
    with catalog.writing() as db:
        db.executemany(add if removed else delete, [(key,) for key in by_key])
        changed = _mark(db, by_key, removed)
    return [url for key, url in by_key.items() if key in changed]


def set_prefix_removed(catalog: Catalog, prefix: str, removed: bool) -> list[str] | None:
    """Marks a prefix as removed, or clears that mark.

    Returns the stored pages that this takes out or lets back in, or None if the mark was so already.
    """
    add, delete = "INSERT OR IGNORE INTO removed_prefixes VALUES (?)", "DELETE FROM removed_prefixes WHERE prefix = ?"
    with catalog.writing() as db:
        if not db.execute(add if removed else delete, (prefix,)).rowcount:
            return None
        changed = _mark(db, _urls_under(db, prefix, "urls"), removed)
        return [url for (url,) in db.execute(f"SELECT url FROM pages WHERE key IN {JSON_LIST}", json_list(changed))]


def keep_out(db: sqlite3.Connection, key: int) -> bool:
    """Lists a URL as removed. Returns whether it was allowed in before."""
    return bool(db.execute("INSERT OR IGNORE INTO removed VALUES (?)", (key,)).rowcount)


def count_pages_under(workspace: Workspace, prefix: str) -> tuple[int, int]:
    """Counts the stored pages under a prefix, and those of them that are removed."""
    with Catalog(workspace) as catalog, catalog.reading() as db:
        pages = _urls_under(db, prefix, "pages")
        return len(pages), len(_removed_among(db, pages))


def is_removed_alone(workspace: Workspace, url: str) -> bool:
    """Tells whether a URL was removed by its own name, and not only by a prefix."""
    with Catalog(workspace) as catalog, catalog.reading() as db:
        return bool(db.execute("SELECT 1 FROM removed_alone WHERE key = ?", (key_of(url),)).fetchone())


def removal_test(catalog: Catalog) -> Callable[[str], bool]:
    """Returns a quick test of whether a URL is kept out now, for a caller with very many."""
    with catalog.reading() as db:
        prefixes, keys = Prefixes.removed(db), {key for (key,) in db.execute("SELECT key FROM removed")}
    return lambda url: key_of(url) in keys or prefixes.covering(url) is not None


def explain_removals(workspace: Workspace, urls: Iterable[str]) -> dict[str, str]:
    """Returns those of the URLs that are kept out, each with the cause and the way to undo it."""
    if not has_catalog(workspace):
        return {}
    with Catalog(workspace) as catalog, catalog.reading() as db:
        prefixes = Prefixes.removed(db)
        return {url: cause for url in urls if (cause := explain_removal(db, workspace, url, prefixes))}


def explain_removal(db: sqlite3.Connection, workspace: Workspace, url: str, prefixes: Prefixes) -> str | None:
    """Says why a URL is kept out, and how to undo that. Returns None if it is not."""
    if prefix := prefixes.covering(url):
        undo = advise(f"remove --prefix {shlex.quote(prefix)} --undo", workspace)
        return f"taken out with all that lies under {prefix}; {undo} lets that back in"
    if _removed_among(db, [key_of(url)]):
        undo = advise(f"remove --undo {shlex.quote(url)}", workspace)
        return f"taken out with `crawlbus remove`; {undo} lets it back in"
    return None


def _urls_under(db: sqlite3.Connection, prefix: str, table: str) -> dict[int, str]:
    matcher = Prefixes([prefix])
    rows = db.execute(f"SELECT key, url FROM {table} WHERE instr(url, ?) = 1", (prefix.rstrip("*/"),))
    return {key: url for key, url in rows if matcher.covering(url)}


def _is_reported(db: sqlite3.Connection, key: int) -> bool:
    return bool(db.execute("SELECT 1 FROM urls WHERE key = ?", (key,)).fetchone())


def _removed_among(db: sqlite3.Connection, keys: Iterable[int]) -> set[int]:
    return {key for (key,) in db.execute(f"SELECT key FROM removed WHERE key IN {JSON_LIST}", json_list(keys))}


def _mark(db: sqlite3.Connection, urls: dict[int, str], removed: bool) -> set[int]:
    """Keeps these URLs out, or lets in those that nothing else keeps out. Returns the keys that changed."""
    if removed:
        changed = {key for key in urls if keep_out(db, key)}
    else:
        prefixes, unmark = Prefixes.removed(db), "DELETE FROM removed WHERE key = ? AND key NOT IN removed_alone"
        # A URL that was never reported is listed again when it is, if a prefix still covers it.
        free = (key for key, url in urls.items() if not (prefixes.covering(url) and _is_reported(db, key)))
        changed = {key for key in free if db.execute(unmark, (key,)).rowcount}
    duplicates.deduplicate(db, changed, set())
    mark_dirty(db, changed, withdrawn=removed)
    return changed
