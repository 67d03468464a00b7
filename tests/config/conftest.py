import sys
from pathlib import Path
from textwrap import dedent

import pytest

from crawlbus.config.loading import load_config
from crawlbus.runtime.job import plan_job
from crawlbus_shared.errors import ConfigError


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("CRAWLBUS_DATA", "CRAWLBUS_BROKER"):
        monkeypatch.delenv(name, raising=False)
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def save():
    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return name

    return write


@pytest.fixture
def plan(save):
    """The job that `run` would start with this text as a.toml."""
    return lambda text, *defines: plan_job(load_config([save("a.toml", text)], defines))


@pytest.fixture
def error_of(plan):
    def plan_and_fail(text, *defines):
        with pytest.raises(ConfigError) as caught:
            plan(text, *defines)
        return str(caught.value)

    return plan_and_fail
