"""Defines the SQL storage's tables and statements. Only this module imports SQLAlchemy."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import exc

from crawlbus_shared.errors import CrawlbusError, NewerFormatError, SettingError
from crawlbus_shared.files import make_folder
from crawlbus_shared.items import Failed, Gone, Page, kind_of
from crawlbus_shared.storages import sql_servers

FORMAT = 1
FORMATS_TABLE = "crawlbus_formats"

_POSTGRES_DRIVER = "postgresql+psycopg"  # the one that the extra installs
_TEXTS = ("url", "title", "text", "description", "language", "content_type", "reason", "detail", "target", "via")
_NUMBERS = ("status", "size", "depth")
_MAX_KEYS_PER_QUERY = 500
_RETRY_DELAYS = (0.05, 0.2, 1.0)  # before further tries: another writer was quicker, or the connection broke
_REMEDY = "Check its address, the user's rights and the free space, and run again; what was stored is safe."

_to_json = partial(json.dumps, ensure_ascii=False)  # SQLite does not find a key that is escaped

Result = TypeVar("Result")


def parse_url(text: str | None, default: Path) -> sql.URL:
    if text is None:
        return sql.URL.create("sqlite", database=str(default))
    try:
        url = sql.make_url(text)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername=_POSTGRES_DRIVER)
        dialect = url.get_dialect()
        dialect.import_dbapi()
    except ImportError as error:
        remedy = 'run: pip install ".[sql]"' if url.drivername == _POSTGRES_DRIVER else "install it with pip"
        raise SettingError("url", f"this database needs the driver {error.name}; {remedy}") from None
    except (exc.ArgumentError, ValueError):
        raise SettingError("url", "write it like postgresql://user:password@host/name or sqlite:///pages.db") from None
    if "@" in (url.host or "") + ((url.database or "") if url.host else ""):  # the rest of a password
        raise SettingError("url", "write @ in a password as %40, and / as %2F")
    if dialect.is_async:
        raise SettingError("url", f"{url.drivername} is an asyncio driver; leave out the part from the +")
    if dialect.name == "sqlite" and url.database in (None, "", ":memory:"):
        raise SettingError("url", "a database in memory keeps nothing; name a file, as in sqlite:///pages.db")
    return url


class PageTable:
    """Creates the table of pages, and keeps the report with the highest precedence for each URL."""

    def __init__(self, url: sql.URL, name: str, label: str) -> None:
        self._label = label
        self._secrets = [secret for secret in (url.password, *url.normalized_query.get("password", ())) if secret]
        self._max_bytes: int | None = None
        self._legacy_encoding: str | None = None
        if url.get_backend_name() == "sqlite":
            make_folder(Path(url.database or "").parent)
        try:
            options = sql_servers.engine_options(url)
            self._engine = sql.create_engine(url, hide_parameters=True, json_serializer=_to_json, **options)
        except (exc.ArgumentError, ValueError) as error:
            raise self._translate_error(error) from None
        self._formats, self._pages = _define_tables(name)

    def close(self) -> None:
        self._engine.dispose()

    def prepare(self) -> str:
        """Creates what is missing, checks the format, and returns the table's identity."""
        return self._transact(self._prepare)

    def store(self, reports: Sequence[Page | Gone | Failed]) -> None:
        newest = {row["key"]: row for row in sorted(map(_to_row, reports), key=_precedence)}
        rows = [newest[key] for key in sorted(newest)]  # writers that lock in one order cannot deadlock
        if rows:
            self._transact(lambda connection: self._store(connection, rows), rows)

    def _prepare(self, connection: sql.Connection) -> str:
        formats, name = self._formats, self._pages.name
        tables = sql.inspect(connection)
        own_row = formats.c.table_name == name
        has_table = tables.has_table(name)  # asked first, since another writer may make both between two questions
        known = connection.execute(formats.select().where(own_row)).first() if tables.has_table(formats.name) else None
        if known and known.format > FORMAT:
            raise NewerFormatError.about(f"The table {name} in {self._label}", known.format, FORMAT)
        if not known and has_table:
            raise CrawlbusError(f"{self._label} has a table {name} that crawlbus did not make. Set another `table`.")
        formats.create(connection, checkfirst=True)
        if not known:  # before the table, so that a crash cannot leave a table that seems to be someone else's
            connection.execute(formats.insert().values(table_name=name, format=FORMAT, identity=""))
        self._pages.create(connection, checkfirst=True)
        sql_servers.widen_columns(connection, self._pages)
        self._max_bytes = sql_servers.max_statement_bytes(connection)
        self._legacy_encoding = sql_servers.legacy_encoding(connection)
        if known and connection.execute(sql.select(self._pages.c.key).limit(1)).first():
            return str(known.identity)
        identity = uuid.uuid4().hex
        connection.execute(formats.update().where(own_row).values(identity=identity))
        return identity

    def _store(self, connection: sql.Connection, rows: list[dict[str, Any]]) -> None:
        pages, known = self._pages, set[str]()
        for start in range(0, len(rows), _MAX_KEYS_PER_QUERY):
            keys = [row["key"] for row in rows[start : start + _MAX_KEYS_PER_QUERY]]
            known.update(connection.scalars(sql.select(pages.c.key).where(pages.c.key.in_(keys))))
        if new := [row for row in rows if row["key"] not in known]:
            connection.execute(pages.insert(), new)
        # The database itself compares, so that two writers cannot undo each other. This is _precedence in SQL.
        was_failed, is_older = pages.c.kind == "failed", pages.c.version < sql.bindparam("new_version")
        replaces = {
            "failed": was_failed & is_older,
            "page": was_failed | is_older,
            "gone": was_failed | (pages.c.version <= sql.bindparam("new_version")),
        }
        for kind, condition in replaces.items():
            old = [row for row in rows if row["key"] in known and row["kind"] == kind]
            if changes := [row | {"old_key": row["key"], "new_version": row["version"]} for row in old]:
                connection.execute(pages.update().where(pages.c.key == sql.bindparam("old_key"), condition), changes)

    def _transact(self, work: Callable[[sql.Connection], Result], rows: Sequence[dict[str, Any]] = ()) -> Result:
        delays = iter(_RETRY_DELAYS)
        while True:
            with self._connect() as connection:
                try:
                    with connection.begin():
                        return work(connection)
                # SQLAlchemy's other errors mean that a statement of ours is wrong. pg8000 lets OSError through.
                except (exc.DBAPIError, OSError) as error:
                    connection.invalidate()
                    if (delay := next(delays, None)) is None:
                        raise self._translate_error(error, self._remedy_for(rows)) from None
            time.sleep(delay)

    def _connect(self) -> sql.Connection:
        try:
            return self._engine.connect()
        except (exc.DBAPIError, OSError) as error:
            raise self._translate_error(error) from None
        except TypeError as error:  # the URL's options become the driver's arguments
            raise self._translate_error(error, "Check the options after the ? in its URL.") from None

    def _remedy_for(self, rows: Sequence[dict[str, Any]]) -> str:
        """Names a limit of the server that these rows may have met."""
        if rows and self._legacy_encoding:
            return f"Its encoding, {self._legacy_encoding}, lacks some characters, so prefer UTF8. {_REMEDY}"
        size, url = max(((len(_to_json(row).encode()), row["url"]) for row in rows), default=(0, ""))
        if self._max_bytes and 2 * size > self._max_bytes:  # escaping can double it
            return f"The page {url[:500]} has {size:,} bytes. Raise the server's max_allowed_packet to twice that."
        return _REMEDY

    def _translate_error(self, error: Exception, remedy: str = _REMEDY) -> CrawlbusError:
        error = getattr(error, "orig", None) or error
        fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}  # as pg8000 gives them
        cause = str(fields.get("M") or error).strip().partition("\n")[0].rstrip(".")
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        return CrawlbusError(f"Cannot use the database {self._label}: {cause}. {remedy}")


def _define_tables(name: str) -> tuple[sql.Table, sql.Table]:
    metadata = sql.MetaData()
    formats = sql.Table(
        FORMATS_TABLE,
        metadata,
        sql.Column("table_name", sql.String(64), primary_key=True),
        sql.Column("format", sql.Integer, nullable=False),
        sql.Column("identity", sql.String(32), nullable=False),
    )
    pages = sql.Table(
        name,
        metadata,
        sql.Column("key", sql.String(64), primary_key=True),  # a URL can be too long for an index
        sql.Column("kind", sql.String(16), nullable=False),
        sql.Column("version", sql.BigInteger, nullable=False),
        *(sql.Column(column, sql_servers.LONG_TEXT) for column in _TEXTS),
        *(sql.Column(column, sql.BigInteger) for column in _NUMBERS),
        sql.Column("fetched_at", sql.Double),
        sql.Column("fields", sql.JSON(none_as_null=True)),
    )
    return formats, pages


def _precedence(row: dict[str, Any]) -> tuple[bool, int, bool]:
    return row["kind"] != "failed", row["version"], row["kind"] == "gone"


def _to_row(report: Page | Gone | Failed) -> dict[str, Any]:
    fields = report.fields if isinstance(report, Page) else None
    return {
        "key": hashlib.sha256(report.url.encode(errors="replace")).hexdigest(),
        "kind": kind_of(report),
        "version": report.version,
        **{name: _storable_text(getattr(report, name, None)) for name in _TEXTS},
        **{name: _storable_number(getattr(report, name, None)) for name in _NUMBERS},
        "fetched_at": report.fetched_at,
        "fields": fields and {_storable_text(name): _storable_text(value) for name, value in fields.items()},
    }


def _storable_text(text: str | None) -> str | None:
    """PostgreSQL refuses NUL, and no driver takes half of a surrogate pair."""
    return text and text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _storable_number(number: int | None) -> int | None:
    return number if number is not None and abs(number) < 2**63 else None
