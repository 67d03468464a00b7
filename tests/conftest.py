import uuid
from contextlib import ExitStack

import pytest

from support.command import Machine
from support.rabbit import Rabbit
from support.website import Website


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def website(cleanup):
    """Starts a Website that lasts as long as the test."""

    def start(*args, **options):
        site = Website(*args, **options)
        cleanup.callback(site.stop)
        return site

    return start


@pytest.fixture
def machines(tmp_path, cleanup):
    """Makes Machines that share no file."""

    def make(name):
        made = Machine(tmp_path / name)
        cleanup.callback(made.shut_down)
        return made

    return make


@pytest.fixture
def machine(machines):
    return machines("machine")


@pytest.fixture(scope="session")
def rabbit():
    """One RabbitMQ node for all the tests of a process. Each uses a task of its own, and none may harm the node."""
    node = Rabbit()
    yield node
    node.close()


@pytest.fixture
def task():
    return f"t{uuid.uuid4().hex[:12]}"
