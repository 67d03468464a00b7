import inspect

import pytest

from components.bench import Bench
from components.driving import run
from crawlbus_shared.amqp import queue_check
from crawlbus_shared.workspace import Workspace
from support.mariadb import MariaDb
from support.postgres import Postgres


def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on the loop that the command uses."""
    test = pyfuncitem.obj
    if inspect.iscoroutinefunction(test):
        run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True
    return None


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "data")


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def mariadb():
    server = MariaDb()
    yield server
    server.close()


@pytest.fixture
def bench(tmp_path, request, monkeypatch):
    monkeypatch.setattr(queue_check, "SETTLE_SECONDS", 0)  # nothing kills this broker
    for variable in ("CRAWLBUS_DATA", "CRAWLBUS_BROKER"):
        monkeypatch.delenv(variable, raising=False)
    return Bench(tmp_path, request.getfixturevalue)
