import re
from pathlib import Path

import pytest

import crawlbus
from crawlbus import Link, Page, Workspace
from crawlbus.config.display import describe_config
from crawlbus.config.reference import render_reference
from crawlbus.config.registry import SERVICES, load_class, name_of

MINE = """
    from __future__ import annotations
    import re
    from dataclasses import dataclass, field
    from pathlib import Path
    from typing import TYPE_CHECKING
    from crawlbus import Link, Page, SettingError
    if TYPE_CHECKING:
        from crawlbus import Logs, Workspace

    class Plain:
        def __call__(self, item):
            return item

    class Both:
        def __call__(self, item: Link | Page):
            return item

    @dataclass
    class Account:
        name: str
        password: str = ""

    @dataclass
    class Typed:
        workspace: Workspace
        logs: Logs
        files: list[Path] = field(default_factory=list)
        pattern: re.Pattern[str] | None = None
        account: Account | None = None
        api_token: str = ""
        size: int = 1

        def __post_init__(self):
            if self.size == 13:
                raise SettingError("size", "unlucky")
            if self.size == 14:
                raise ValueError(f"cannot sign in with {self.api_token}")

        async def store(self, batch): ...

    class Loose:
        def __init__(self, first=None, **rest):
            self.first, self.rest = first, rest

        async def store(self, batch): ...
"""

BASE = """
    fetcher = { sources = ["urls"], storages = ["mine"] }
    sources.urls.urls = ["http://localhost/"]
    [storages.mine]
    type = "mine:Typed"
"""


@pytest.fixture(autouse=True)
def module(save):
    save("mine.py", MINE)


def storage_of(job):
    return job.halves[0].storages[0].binding.instance


def shown(job):
    return re.sub(" +", " ", "\n".join(describe_config(job.configurator)))


def test_a_component_gets_typed_settings_and_the_shared_services(plan):
    job = plan(BASE + "files = ['a']\npattern = 'x+'\naccount = { name = 'me' }", "storages.mine.size=2")
    mine = storage_of(job)
    assert (mine.files, mine.pattern, mine.account.name, mine.size) == ([Path("a")], re.compile("x+"), "me", 2)
    assert mine.workspace is mine.logs.workspace is job.configurator.service(Workspace)
    order = [part.instance for part in job.opening_order]
    assert order.index(mine.workspace) < order.index(mine.logs) < order.index(mine)
    assert not Path("crawlbus-data").exists()


def test_unannotated_and_open_ended_settings(plan):
    defines = ("storages.mine.type=mine:Loose", "storages.mine.first=3", "storages.mine.flag=true")
    mine = storage_of(plan(BASE + "word = 'a'", *defines))
    assert (mine.first, mine.rest) == (3, {"word": "a", "flag": True})


def test_component_error_gets_a_line_and_masks_secrets(error_of):
    assert error_of(BASE + "size = 13") == "a.toml:5: storages.mine.size: unlucky."
    assert "Did you mean 'name'?" in error_of(BASE + "account = { nam = 'me' }")
    message = error_of(BASE + "size = 14\napi_token = 'hunter2'")
    assert message.startswith("a.toml:3") and "cannot sign in with ***" in message


def test_a_storage_named_twice_is_built_once(plan):
    job = plan(BASE, "indexer.sources=jsonl", "sources.jsonl.path=a.jsonl", "indexer.storages=[mine,index]")
    fetcher, indexer = job.halves
    assert fetcher.storages[0].binding is indexer.storages[0].binding and len(indexer.storages) == 2


def test_default_filters_come_first_and_can_be_disabled(plan):
    text = BASE + "[filters.paths]\nenabled = false\n[filters.length]\nmax = 9\n[filters.a]\ntype = 'mine:Plain'"
    rules = plan(text, "fetcher.filters=[a,length]").halves[0].filters
    assert [rule.label for rule in rules] == [
        "built-in filter scope",
        "filter length, a.toml:7",
        "built-in filter traps",
        "filter a, a.toml:9",
    ]


def test_filter_item_types_come_from_annotations(plan):
    lists = [f"{half}.filters=[mine:Plain,mine:Both]" for half in ("fetcher", "indexer")]
    job = plan(BASE, *lists, "indexer.sources=jsonl", "sources.jsonl.path=a.jsonl", "indexer.storages=mine")
    takes = [[rule.takes for rule in half.filters[-2:]] for half in job.halves]
    assert takes == [[(Link,), (Link, Page)], [(Page,), (Link, Page)]]


def test_a_disabled_component_needs_neither_module_nor_variable(plan):
    job = plan(BASE + "[filters.a]\ntype = 'absent:A'\nword = '${UNSET}'\nenabled = false", "fetcher.filters=a")
    assert len(job.halves[0].filters) == 4 and "[filters.a]\nenabled = false # a.toml:8" in shown(job)


def test_values_are_shown_with_origins_and_without_secrets(plan, monkeypatch):
    monkeypatch.setenv("MY_PASSWORD", "hunter1")
    text = """
        api_token = "hunter2"
        account = { name = "me", password = "hunter3" }
        [storages.other]
        type = "mine:Loose"
        first = "${MY_PASSWORD}"
        where = ["https://a.example/?access_token=hunter4", "host=db password=hunter5", "me:hunter6@db"]
        [broker]
        url = "amqp://me:hunter7@localhost/"
        [hosts."a.example"]
        headers = { X-Custom = "hunter8" }
        cookies = { id = "hunter9" }
    """
    listing = shown(plan(BASE + text, "fetcher.depth=2", "sources.urls.urls=http://me:hunter0@b.example/"))
    assert "hunter" not in listing
    for line in (
        "depth = 2 # -D",
        "retries = 3 # default",
        'url = "amqp://me:***@localhost/" # a.toml:13',
        'headers.X-Custom = "***" # a.toml:15',
        'first = "***" # a.toml:10, ${MY_PASSWORD}',
        "[storages.other] # not used",
    ):
        assert line in listing


def test_the_reference_is_current():
    written = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    assert written == render_reference(), "run: python -m crawlbus.config.reference > docs/reference.md"


def test_services_are_registered_where_they_are_defined():
    """A parameter's annotation is matched against these names."""
    assert [name_of(load_class(name)) for name in SERVICES] == list(SERVICES)


def test_every_public_name_exists():
    assert all(getattr(crawlbus, name) for name in crawlbus.__all__)
    assert not hasattr(crawlbus, "Crawler")
