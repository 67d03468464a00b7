from contextlib import closing
from itertools import count

import pytest

from indexer.corpus import ENGINES, Corpus


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def make_corpus(tmp_path, cleanup):
    numbers = count()
    return lambda engine="whoosh": cleanup.enter_context(closing(Corpus(tmp_path / f"data{next(numbers)}", engine)))


@pytest.fixture
def corpus(make_corpus, engine):
    return make_corpus(engine)


@pytest.fixture(scope="module")
def shared_corpus(request, engine, tmp_path_factory):
    """Holds the module's PAGES, for tests that only search."""
    with closing(Corpus(tmp_path_factory.mktemp("shared_corpus"), engine)) as corpus:
        yield corpus.add(*request.module.PAGES)
