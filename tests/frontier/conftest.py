from contextlib import closing

import pytest

from crawlbus_fetcher.frontier.sqlite import SqliteStore


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    """Each back end in turn."""
    with closing(SqliteStore(tmp_path / "frontier.sqlite" if request.param == "sqlite" else None)) as opened:
        yield opened
