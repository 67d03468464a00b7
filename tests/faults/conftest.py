import random

import pytest

from faults.changing_site import ChangingSite
from support.rabbit import Rabbit


@pytest.fixture
def chance(request):
    return random.Random(request.node.name)


@pytest.fixture
def changing_site(cleanup, chance):
    def start(size, **options):
        site = ChangingSite(size, chance, **options)
        cleanup.callback(site.stop)
        return site

    return start


@pytest.fixture(scope="session")
def doomed_rabbit():
    """A node that tests may harm, if they leave it running."""
    node = Rabbit()
    yield node
    node.close()
