from contextlib import closing

import pytest

from crawlbus_fetcher.frontier.backends.redis import RedisStore
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from support.redis import Redis


@pytest.fixture(scope="session")
def redis():
    with closing(Redis()) as server:
        yield server


@pytest.fixture(params=["memory", "sqlite", "redis"])
def store(request, tmp_path, task):
    """Each back end in turn."""
    if request.param == "redis":
        opened = RedisStore(request.getfixturevalue("redis").url, task)
    else:
        opened = SqliteStore(tmp_path / "frontier.sqlite" if request.param == "sqlite" else None)
    with closing(opened):
        yield opened
