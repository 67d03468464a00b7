import sqlite3
from contextlib import closing

import pytest

from crawlbus_shared import database
from crawlbus_shared.errors import CrawlbusError


@pytest.mark.parametrize(
    ("version", "error", "words"), [((3, 34, 1), CrawlbusError, "3.35"), ((3, 35, 0), sqlite3.Error, "syntax")]
)
def test_unknown_syntax_is_blamed_only_on_an_old_sqlite(monkeypatch, version, error, words):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    with closing(database.connect(None, [])) as db, pytest.raises(error, match=words), database.transaction(db, None):
        db.execute("NEW SYNTAX")
