import asyncio
from itertools import permutations

import pytest
import sqlalchemy

from components.driving import opened, page, store
from crawlbus_shared.errors import ConfigError, CrawlbusError, NewerFormatError
from crawlbus_shared.items import Failed, Gone
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.storages import sql_servers
from crawlbus_shared.storages.sql import SqlStorage
from support.mariadb import MAX_PACKET_BYTES
from support.postgres import PASSWORD
from support.waiting import unused_port

POSTGRES_VARIANTS = [
    pytest.param(name, marks=pytest.mark.extended) for name in ("psycopg SQL_ASCII", "pg8000 UTF8", "pg8000 SQL_ASCII")
]


class Database:
    def __init__(self, workspace, url):
        self._workspace, self.url = workspace, url

    def storage(self, **settings):
        return SqlStorage(self._workspace, self.url, **settings)

    def execute(self, statement):
        url = self.url.replace("postgresql:", "postgresql+psycopg:")
        options = {"client_encoding": "utf8"} if url.startswith("postgresql") else {}
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **options).begin() as connection:
            result = connection.execute(sqlalchemy.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture(params=["sqlite", "psycopg UTF8", "mariadb", *POSTGRES_VARIANTS])
def database(request, workspace, tmp_path):
    if request.param == "sqlite":
        return Database(workspace, f"sqlite:///{tmp_path}/pages.db")
    if request.param == "mariadb":
        return Database(workspace, request.getfixturevalue("mariadb").new_database())
    return Database(workspace, postgres_url(request.getfixturevalue("postgres"), request.param))


def postgres_url(postgres, variant):
    driver, encoding = variant.split()
    return postgres.new_database(encoding).replace("postgresql:", f"postgresql+{driver}:")


def report(kind, url, version):
    return page(url, version) if kind == "page" else {"gone": Gone, "failed": Failed}[kind](url=url, version=version)


@pytest.mark.parametrize("in_one_batch", [True, False])
async def test_the_order_of_arrival_does_not_matter(database, in_one_batch):
    histories = {
        ("page", 3): [("page", 3), ("gone", 2), ("failed", 9)],
        ("page", 2): [("page", 1), ("page", 2), ("page", 2)],
        ("gone", 2): [("page", 2), ("gone", 2), ("failed", 2)],
        ("failed", 5): [("failed", 4), ("failed", 5), ("failed", 1)],
    }
    batches, expected = [[], [], []], set()
    for winner, history in histories.items():
        for order in permutations(history):
            expected.add((url := f"https://example.org/{len(expected)}", *winner))
            for batch, (kind, version) in zip(batches, order, strict=True):
                batch.append(report(kind, url, version))
    await store(database.storage(), *([[it for batch in batches for it in batch]] if in_one_batch else batches))
    assert set(database.execute("SELECT url, kind, version FROM pages")) == expected


async def test_unusual_text_and_long_urls_are_stored(database):
    url = "https://example.org/" + "".join(map(str, range(9000)))
    odd = page(url, 2**63 - 1, title="a\0b\ud800", text="😀'; --", fields={"k\0": "v\0"}, size=2**70, status=200)
    await store(database.storage(), [odd], [odd])
    is_postgres = database.url.startswith("postgresql")
    field = "fields ->> 'k\ufffd'" if is_postgres else """json_extract(fields, '$."k\ufffd"')"""
    field = f"json_unquote({field})" if database.url.startswith("mysql") else field
    assert database.execute(f"SELECT url, version, title, text, size, status, {field} FROM pages") == [
        (url, 2**63 - 1, "a\ufffdb?", "😀'; --", None, 200, "v\ufffd")
    ]
    await store(database.storage(), [Gone(url=url, version=2**63 - 1, reason="noindex")])
    assert database.execute("SELECT text, fields, reason FROM pages") == [(None, None, "noindex")]


async def test_long_text_in_any_script_is_stored_whole(database):
    text = "It’s 文書 😀 " * 10_000
    await store(database.storage(), [page("/a", title=text, text=text, fields={"é": text})])
    assert database.execute("SELECT title, text FROM pages") == [(text, text)]


async def test_narrow_mysql_table_of_an_earlier_release_is_widened(workspace, mariadb, monkeypatch):
    database = Database(workspace, mariadb.new_database())
    with monkeypatch.context() as earlier:
        earlier.setattr(sql_servers, "LONG_TEXT", sqlalchemy.Text())
        earlier.setattr(sql_servers, "widen_columns", lambda *_: None)
        before = await store(database.storage(), [page("/old", text="café")])
    after = await store(database.storage(), [page("/new", text=(text := "文" * 70_000))])
    assert set(database.execute("SELECT text FROM pages")) == {("café",), (text,)}
    assert after.identity == before.identity


async def test_limits_of_the_server_are_named(workspace, mariadb, postgres):
    with pytest.raises(CrawlbusError, match=r"/huge has.*max_allowed_packet"):
        await store(SqlStorage(workspace, mariadb.new_database()), [page("/huge", text="a" * MAX_PACKET_BYTES)])
    with pytest.raises(CrawlbusError, match=r"LATIN1.*UTF8"):
        await store(SqlStorage(workspace, postgres.new_database("LATIN1")), [page("/a", text="文")])


async def test_two_writers_do_not_undo_each_other(database):
    async def write(version):
        await store(database.storage(), *([page(f"/{n}", version) for n in range(size)] for size in (50, 600)))

    await asyncio.gather(write(2), write(1))
    assert database.execute("SELECT version, count(*) FROM pages GROUP BY version") == [(2, 600)]


@pytest.mark.parametrize("statement", ["DROP TABLE pages", "DELETE FROM pages"])
async def test_a_table_that_was_cleared_has_a_new_identity(database, statement):
    before = await store(database.storage(), [page("/a")])
    database.execute(statement)
    assert (await store(database.storage(), [page("/a")])).identity != before.identity


async def test_a_foreign_table_and_a_newer_format_are_left_alone(database):
    database.execute("CREATE TABLE pages (mine TEXT)")
    with pytest.raises(CrawlbusError, match="did not make"):
        await store(database.storage())
    await store(database.storage(table="crawled"), [page("/a")])
    database.execute("UPDATE crawlbus_formats SET format = 2")
    with pytest.raises(NewerFormatError):
        await store(database.storage(table="crawled"))


@pytest.mark.parametrize("variant", ["psycopg UTF8", "pg8000 UTF8"])
async def test_reconnects_after_losing_server(workspace, postgres, variant):
    database = Database(workspace, postgres_url(postgres, variant))
    async with opened(database.storage()) as storage:
        database.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        await storage.store(Batch([page("/a")]))
    assert database.execute("SELECT count(*) FROM pages") == [(1,)]


async def test_errors_show_the_cause_and_no_password(workspace, postgres):
    causes = {
        postgres.url().replace(PASSWORD, "hunter2"): "authentication failed",
        postgres.url("absent").replace("postgresql:", "postgres:"): "does not exist",
        f"postgresql://me@127.0.0.1:{unused_port()}/db?password=hunter2": "refused",
        postgres.url("absent").replace("postgresql:", "postgresql+pg8000:"): ': database "absent" does not exist',
        postgres.url().replace("postgresql:", "postgresql+pg8000:") + "?sslmode=require": "sslmode.*options",
    }
    for url, cause in causes.items():
        with pytest.raises(CrawlbusError, match=cause) as caught:
            await store(storage := SqlStorage(workspace, url))
        assert not any(secret in f"{caught.value} {storage!r}" for secret in ("hunter2", PASSWORD))


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "me:hunter2@127.0.0.1"},
        {"url": "unknown://me:hunter2@127.0.0.1/db"},
        {"url": "postgresql://me:p@hunter2@127.0.0.1/db"},
        {"url": "postgresql+psycopg2cffi://me:hunter2@127.0.0.1/db"},
        {"url": "sqlite://"},
        {"table": "a; DROP"},
    ],
)
def test_wrong_settings_are_refused_before_connecting(workspace, settings):
    with pytest.raises(ConfigError, match=next(iter(settings))) as caught:
        SqlStorage(workspace, **settings)
    assert "hunter2" not in str(caught.value)
