import json
import shutil
from pathlib import Path

import pytest

from released.sites import serve_sites


class Sample:
    """What one release stored. Commands only ever get copies."""

    def __init__(self, folder, machine):
        self.folder, self._machine = folder, machine

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def copy(self, name, to="crawlbus-data"):
        return shutil.copytree(self.folder / name, self._machine.folder / to)


@pytest.fixture(params=sorted(Path(__file__).with_name("samples").glob("[0-9]*")), ids=lambda folder: folder.name)
def sample(request, machine):
    return Sample(request.param, machine)


@pytest.fixture(autouse=True)
def proxy(machine, cleanup):
    server = serve_sites(machine)
    cleanup.callback(server.stop)
    return server
