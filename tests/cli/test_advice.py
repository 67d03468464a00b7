import re
import shlex

from crawlbus_shared.advice import advise
from crawlbus_shared.workspace import Workspace
from support.website import anchors


def test_an_advised_command_works_as_it_is_pasted(machine, website):
    site = website({"/": "home" + anchors("/lost")})
    said = machine.crawl(site.url, "--data", "my data", "--task", "docs", "-c", machine.save("a.toml", "")).stderr
    [command] = re.findall("`crawlbus (status.*?)`", said)
    assert command == "status -c a.toml --data 'my data' --task docs"
    assert f"{site.url}/lost" in machine.run(*shlex.split(command)).stdout


def test_options_that_are_not_needed_are_left_out(monkeypatch, tmp_path):
    monkeypatch.delenv("CRAWLBUS_DATA", raising=False)
    assert advise("reindex", Workspace()) == "`crawlbus reindex`"
    monkeypatch.setenv("CRAWLBUS_DATA", str(tmp_path))
    assert advise("reindex", Workspace(tmp_path, "docs")) == "`crawlbus reindex --task docs`"
    assert advise("reindex", Workspace()) == "`crawlbus reindex --data crawlbus-data`"
