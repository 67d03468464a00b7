import random

import pytest

from faults.changing_site import ChangingSite
from support.rabbit import Rabbit


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


@pytest.fixture
def changing_site(cleanup, rng):
    def start(size, **options):
        site = ChangingSite(size, rng, **options)
        cleanup.callback(site.stop)
        return site

    return start


@pytest.fixture(scope="session")
def disposable_rabbit():
    """A node that tests may harm, if they leave it running."""
    node = Rabbit()
    yield node
    node.close()
