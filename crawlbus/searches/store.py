"""Stores how often each query was searched for on each day, and nothing about who asked or at what time."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from crawlbus_shared.database import connect, transaction, translate_errors
from crawlbus_shared.workspace import Workspace

RETENTION_DAYS = 90
MAX_QUERIES_A_DAY = 20_000  # different ones; anyone can search, so this bounds the file
_UNLISTED = ""  # the query that further ones are counted under
_MIGRATIONS = (
    """CREATE TABLE searches (
        day TEXT NOT NULL,
        query TEXT NOT NULL,
        outcome TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (day, query, outcome)
    ) WITHOUT ROWID""",
)

Outcome = Literal["hits", "partial", "no_hits"]


class Search(NamedTuple):
    day: date
    query: str
    outcome: Outcome


class QueryCount(Struct):
    query: str
    count: int
    last_7_days: int
    previous_7_days: int


class DayCount(Struct):
    day: date
    count: int
    no_hits: int


class Summary(Struct):
    """What `searches --json` prints."""

    top: list[QueryCount]
    no_hits: list[QueryCount]
    partial: list[QueryCount]
    days: list[DayCount]  # every day of the period, oldest first

    @property
    def total(self) -> int:
        return sum(day.count for day in self.days)

    @property
    def total_no_hits(self) -> int:
        return sum(day.no_hits for day in self.days)


def today() -> date:
    return datetime.now(UTC).date()


def add_searches(workspace: Workspace, counts: Mapping[Search, int]) -> None:
    workspace.create()
    with _open(path := _path_of(workspace)) as database, transaction(database, path):
        sizes = {
            day: database.execute("SELECT count(*) FROM searches WHERE day = ?", [day.isoformat()]).fetchone()[0]
            for day in {search.day for search in counts}
        }
        for (day, query, outcome), count in counts.items():
            key = [day.isoformat(), query, outcome]
            if not database.execute("SELECT 1 FROM searches WHERE (day, query, outcome) = (?, ?, ?)", key).fetchone():
                sizes[day] += 1
                key[1] = query if sizes[day] <= MAX_QUERIES_A_DAY else _UNLISTED
            database.execute(
                "INSERT INTO searches VALUES (?, ?, ?, ?) "
                "ON CONFLICT (day, query, outcome) DO UPDATE SET count = count + excluded.count",
                [*key, count],
            )


def forget_old_searches(workspace: Workspace) -> None:
    if (path := _path_of(workspace)).exists():
        with _open(path):
            pass


def summarize(workspace: Workspace, days: int, limit: int) -> Summary:
    """Returns the commonest queries of the last `days` days, today included. Makes no file if there is no log."""
    workspace.check_format()
    path = _path_of(workspace) if _path_of(workspace).exists() else None
    with _open(path) as database, transaction(database, path, write=False):
        rows = database.execute("SELECT day, sum(count), sum(count * (outcome = 'no_hits')) FROM searches GROUP BY day")
        by_day = {date.fromisoformat(day): counts for day, *counts in rows}
        period = (_first_of(days) + timedelta(number) for number in range(days))
        return Summary(
            top=_commonest(database, None, days, limit),
            no_hits=_commonest(database, "no_hits", days, limit),
            partial=_commonest(database, "partial", days, limit),
            days=[DayCount(day, *by_day.get(day, (0, 0))) for day in period],
        )


def _commonest(database: sqlite3.Connection, outcome: Outcome | None, days: int, limit: int) -> list[QueryCount]:
    starts = {"period": days, "week": 7, "fortnight": 14}
    rows = database.execute(
        """SELECT query, sum(count * (day >= :period)) AS total,
                  sum(count * (day >= :week)), sum(count * (day >= :fortnight AND day < :week))
           FROM searches
           WHERE day >= min(:period, :fortnight) AND query != :unlisted AND outcome = coalesce(:outcome, outcome)
           GROUP BY query HAVING total ORDER BY total DESC, max(day) DESC, query LIMIT :limit""",
        {name: _first_of(length).isoformat() for name, length in starts.items()}
        | {"unlisted": _UNLISTED, "outcome": outcome, "limit": limit},
    )
    return [QueryCount(*row) for row in rows]


@contextmanager
def _open(path: Path | None) -> Iterator[sqlite3.Connection]:
    """Opens the log, and erases what is too old."""
    with closing(connect(path, _MIGRATIONS)) as database, translate_errors(path):
        database.execute("PRAGMA secure_delete = ON")
        oldest = [_first_of(RETENTION_DAYS).isoformat()]
        if database.execute("SELECT 1 FROM searches WHERE day < ?", oldest).fetchone():
            with transaction(database, path):
                database.execute("DELETE FROM searches WHERE day < ?", oldest)
        yield database


def _first_of(days: int) -> date:
    return today() - timedelta(days - 1)


def _path_of(workspace: Workspace) -> Path:
    return workspace.folder / "searches.sqlite"
