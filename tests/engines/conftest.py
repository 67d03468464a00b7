import uuid

import pytest

from engines.rig import Rig
from support.opensearch import OpenSearch, Proxy


@pytest.fixture(scope="session")
def opensearch():
    """One node for all the tests of a process. Each uses a task of its own."""
    node = OpenSearch()
    yield node
    node.close()


@pytest.fixture
def task():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def proxy(opensearch, cleanup):
    def start(**options):
        started = Proxy(opensearch, **options)
        cleanup.callback(started.stop)
        return started

    return start


@pytest.fixture
def rigs(tmp_path, cleanup, task):
    """Makes an empty index on the engine of that name."""

    def make(name, **options):
        made = Rig(name, tmp_path / uuid.uuid4().hex / "engine", task, **options)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture(params=["whoosh", "tantivy", pytest.param("opensearch", marks=pytest.mark.extended)])
def engine_name(request):
    return request.getfixturevalue("opensearch").url if request.param == "opensearch" else request.param


@pytest.fixture
def rig(rigs, engine_name):
    return rigs(engine_name)
