from contextlib import closing
from itertools import count

import pytest

from indexer.shelf import ENGINES, Shelf


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def shelves(tmp_path, cleanup):
    numbers = count()
    return lambda engine="whoosh": cleanup.enter_context(closing(Shelf(tmp_path / f"data{next(numbers)}", engine)))


@pytest.fixture
def shelf(shelves, engine):
    return shelves(engine)


@pytest.fixture(scope="module")
def stocked(request, engine, tmp_path_factory):
    """Holds the module's PAGES, for tests that only search."""
    with closing(Shelf(tmp_path_factory.mktemp("stocked"), engine)) as shelf:
        yield shelf.add(*request.module.PAGES)
