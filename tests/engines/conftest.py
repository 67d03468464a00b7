import uuid

import pytest

from engines.harness import EngineHarness
from support.opensearch import OpenSearch, Proxy


@pytest.fixture(scope="session")
def opensearch():
    """Starts one node for all the tests of a process. Each test uses a task of its own."""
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
def make_harness(tmp_path, cleanup, task):
    """Makes an empty index on the engine of that name."""

    def make(name, **options):
        made = EngineHarness(name, tmp_path / uuid.uuid4().hex / "engine", task, **options)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture(params=["whoosh", "tantivy", pytest.param("opensearch", marks=pytest.mark.extended)])
def engine_name(request):
    return request.getfixturevalue("opensearch").url if request.param == "opensearch" else request.param


@pytest.fixture
def harness(make_harness, engine_name):
    return make_harness(engine_name)
