"""Builds a built-in component by its name, with its services, as a configuration would."""

import uuid

from components.driving import drain, opened
from crawlbus.config.configurator import Configurator
from crawlbus.config.layers import Config, Origin
from crawlbus.config.registry import COMPONENTS, load_class
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import RunMode


class Bench:
    """One task in one folder. Each component is built afresh, like that of a new run."""

    def __init__(self, folder, fixture):
        self.folder, self.fixture = folder, fixture
        self.tables = {"data": str(folder / "data"), "task": f"t{uuid.uuid4().hex[:12]}"}

    def use_broker(self):
        self.tables["broker"] = {"url": self.fixture("rabbit").url}

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def build(self, kind, name, **settings):
        """The services in dependency order, and then the component."""
        config = Config()
        config.merge(self.tables | {kind: {name: settings}}, lambda key: Origin("test", folder=self.folder))
        self.progress = Progress()
        configurator = Configurator(config, [RunMode(until_done=True), self.progress])
        configurator.component(load_class(COMPONENTS[kind][name]), (kind, name))
        return [binding.instance for binding in configurator.bindings]

    def open(self, kind, name, **settings):
        return opened(*self.build(kind, name, **settings))

    async def read(self, name, **settings):
        return await drain(*self.build("sources", name, **settings))
