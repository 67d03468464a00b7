"""Tells which pages an asker may read.

A page's audience is its sorted readers as one text, which is empty for an open page.
"""

import json
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

Groups: TypeAlias = frozenset[str] | None  # those of the asker. None reads every page, as the commands do


def audience_of(readers: Iterable[str]) -> str:
    return json.dumps(groups) if (groups := sorted(set(readers))) else ""


def may_read(groups: Groups, audience: str) -> bool:
    return groups is None or not audience or not groups.isdisjoint(_readers_in(audience))


def is_within(audience: str, other: str) -> bool:
    """Tells whether everyone who may read a page of the first audience may also read one of the other."""
    return not other or (bool(audience) and _readers_in(audience) <= _readers_in(other))


def hidden_keys(db: sqlite3.Connection, groups: frozenset[str]) -> frozenset[int]:
    """Returns the pages that the engine's own record of readers would wrongly show to an asker.

    They are those whose new readers have yet to be indexed, and the copies of a page that the asker finds elsewhere.
    """
    query = "SELECT key, audience FROM dirty CROSS JOIN pages USING (key) WHERE audience != '' AND indexed"
    hidden = {key for key, audience in db.execute(query) if not may_read(groups, audience)}
    query = """
        SELECT key, digest, audience FROM mixed_copies CROSS JOIN pages USING (digest)
        WHERE shown AND indexed AND key NOT IN (SELECT key FROM versions)
        ORDER BY canonical IS NOT key, length(url), url
    """
    seen = set()
    for key, digest, audience in db.execute(query):
        if may_read(groups, audience):
            if digest in seen:
                hidden.add(key)
            seen.add(digest)
    return frozenset(hidden)


@lru_cache(maxsize=1024)
def _readers_in(audience: str) -> frozenset[str]:
    return frozenset(json.loads(audience))
