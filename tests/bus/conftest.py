import asyncio
import inspect

import pytest
import uvloop

from bus.parts import Bus
from crawlbus_shared.amqp import queue_check


def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on the loop that the command uses."""
    test = pyfuncitem.obj
    if inspect.iscoroutinefunction(test):
        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
        # The loop would swallow the exception by which pytest-timeout ends a test.
        uvloop.run(asyncio.wait_for(test(**arguments), 0.9 * (pyfuncitem.config.getoption("timeout") or 300)))
        return True
    return None


@pytest.fixture
def bus(rabbit, task, monkeypatch):
    monkeypatch.setattr(queue_check, "SETTLE_SECONDS", 0)  # nothing kills this node
    return Bus(rabbit.url, task)
