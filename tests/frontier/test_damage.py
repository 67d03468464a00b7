import sqlite3
from contextlib import closing

import pytest

from crawlbus_fetcher.frontier.frontier import open_store, sqlite_path
from crawlbus_fetcher.frontier.status import frontier_status, reset_frontier
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.workspace import Workspace

SETTINGS = FetcherSettings()


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


DAMAGE = {
    "another file": lambda path: path.write_bytes(b"no database" * 999),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "overwritten pages": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")),
    "a garbled record": lambda path: execute(path, "UPDATE records SET value = x'c1'"),
}


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.create()
    with closing(open_store(workspace, SETTINGS)) as store, store.transaction() as store_tx:
        tx = Transaction(store_tx)
        tx.crawl.round = 1
        tx.commit()
    return workspace


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_advises_reset_which_clears_it(workspace, name):
    DAMAGE[name](sqlite_path(workspace))
    with pytest.raises(CrawlbusError, match=r"is damaged.*`crawlbus reset"):
        frontier_status(workspace, SETTINGS)
    assert reset_frontier(workspace, SETTINGS)
    assert frontier_status(workspace, SETTINGS) is None


def test_reset_leaves_a_newer_format_alone(workspace):
    execute(sqlite_path(workspace), "PRAGMA user_version = 99")
    with pytest.raises(NewerFormatError):
        reset_frontier(workspace, SETTINGS)
    assert sqlite_path(workspace).exists()
