"""Adapts the SQL storage to the differences between database servers and between their drivers."""

import logging
from typing import Any

import sqlalchemy as sql
from sqlalchemy import exc
from sqlalchemy.dialects import mysql

log = logging.getLogger(__name__)

_MYSQL = ("mysql", "mariadb")
_CONNECT_TIMEOUT = 5

# MySQL's TEXT holds 64 kB, and the default character set of a database is often not all of Unicode.
LONG_TEXT = sql.Text().with_variant(mysql.LONGTEXT(charset="utf8mb4"), *_MYSQL)

_NARROW_COLUMNS = """
    SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = :name
    AND (data_type != 'longtext' OR character_set_name != 'utf8mb4')
"""


def engine_options(url: sql.URL) -> dict[str, Any]:
    """Returns the arguments of `create_engine` that this server and driver need."""
    if url.get_backend_name() in _MYSQL:
        return {"connect_args": {} if "charset" in url.query else {"charset": "utf8mb4"}}
    if url.get_backend_name() != "postgresql":
        return {}
    # Without an encoding, drivers take a SQL_ASCII database at its word, although it stores any bytes.
    options: dict[str, Any] = {"client_encoding": "utf8"}
    if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        options["connect_args"] = {"connect_timeout": _CONNECT_TIMEOUT}
    return options


def widen_columns(connection: sql.Connection, table: sql.Table) -> None:
    """Converts the TEXT columns that earlier releases made in MySQL. They can still use the table afterwards."""
    if connection.dialect.name not in _MYSQL:
        return
    narrow = set(connection.scalars(sql.text(_NARROW_COLUMNS), {"name": table.name}))
    changes = [
        f"MODIFY `{column.name}` {column.type.compile(connection.dialect)}"
        for column in table.columns
        if column.name in narrow and isinstance(column.type, sql.Text)
    ]
    if changes:
        statement = f"ALTER TABLE `{table.name}` {', '.join(changes)}"
        try:
            connection.exec_driver_sql(statement)
        except exc.DBAPIError as error:  # the user may lack the right, and short pages still fit
            if error.connection_invalidated:
                raise
            log.warning(
                "The table %s holds only 64 kB a page (%s). Have this run: %s", table.name, error.orig, statement
            )


def max_statement_bytes(connection: sql.Connection) -> int | None:
    """Returns the size at which MySQL hangs up on a statement, or None for other servers."""
    if connection.dialect.name not in _MYSQL:
        return None
    return int(connection.exec_driver_sql("SELECT @@max_allowed_packet").scalar_one())


def legacy_encoding(connection: sql.Connection) -> str | None:
    """Returns the encoding of a PostgreSQL database that cannot hold all characters."""
    if connection.dialect.name != "postgresql":
        return None
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    return None if encoding in ("UTF8", "SQL_ASCII") else str(encoding)
