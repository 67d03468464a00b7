from pathlib import Path

import pytest

from crawlbus.config.display import describe_config

MINE = """
    from dataclasses import dataclass
    from crawlbus import Workspace

    class Vault:
        def __init__(self, workspace: Workspace, token: str = ""):
            self.workspace, self.token = workspace, token

    class Safe(Vault): ...

    @dataclass
    class Client:
        vault: Vault

    @dataclass
    class Storage:
        client: Client
        spare: Vault

        async def store(self, batch): ...

    @dataclass
    class Hen:
        egg: "Egg"

        async def store(self, batch): ...

    @dataclass
    class Egg:
        hen: Hen
"""
BASE = """
fetcher = { sources = ["urls"], storages = ["mine"] }
sources.urls.urls = ["http://localhost/"]
storages.mine.type = "mine:Storage"
services.client.type = "mine:Client"
"""
VAULT = 'services.vault = { type = "mine:Safe", token = "hunter2" }\n'


@pytest.fixture(autouse=True)
def module(save):
    save("mine.py", MINE)


def test_a_users_service_is_built_once_and_before_those_that_ask_for_it(plan):
    job = plan(BASE + VAULT)
    storage = job.halves[0].storages[0].binding.instance
    assert storage.client.vault is storage.spare and storage.spare.workspace.data == Path("crawlbus-data")
    assert [part.cls.__name__ for part in job.opening_order if not part.is_built_in] == ["Safe", "Client", "Storage"]
    shown = "\n".join(describe_config(job.configurator))
    assert "[services.vault]" in shown and "hunter2" not in shown


def test_parameter_name_chooses_between_services_of_one_class(plan, error_of):
    storage = plan(BASE + VAULT + 'services.spare.type = "mine:Vault"').halves[0].storages[0].binding.instance
    assert (storage.client.vault.token, storage.spare.token) == ("hunter2", "")
    assert "a.toml:3: storages.mine: the services vault and b" in error_of(
        BASE + VAULT + 'services.b.type = "mine:Safe"'
    )


def test_service_errors_are_reported(error_of):
    assert 'a.toml:4: services.client: it needs a [services.vault] table with type = "mine:Vault"' in error_of(BASE)
    assert "a.toml:5: services.vault.tokn" in error_of(BASE + VAULT.replace("token", "tokn"))
    circle = BASE.replace("Storage", "Hen") + VAULT + 'services.hen.type = "mine:Hen"\nservices.egg.type = "mine:Egg"'
    assert "services.egg needs services.hen needs services.egg" in error_of(circle)
