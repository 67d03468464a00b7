import tomllib
from pathlib import Path

import pytest

from crawlbus.config.configurator import Configurator
from crawlbus.config.lines import find_lines
from crawlbus.config.loading import load_config
from crawlbus.runtime.job import plan_job
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.logs import Logs
from crawlbus_shared.settings import Origins
from crawlbus_shared.workspace import Workspace


def configure(files=(), defines=()):
    return Configurator(load_config(files, defines))


def test_tables_merge_and_lists_replace(save):
    first = save("a.toml", "[fetcher]\ndepth = 1\nretries = 7\nexclude = ['a', 'b']")
    second = save("b.toml", "[fetcher]\nexclude = ['c']\ndepth = 2")
    configurator = configure([first, second], ["fetcher.depth=3"])
    settings, origin = configurator.service(FetcherSettings), configurator.service(Origins).of
    assert (settings.depth, settings.retries, settings.exclude) == (3, 7, ["c"])
    keys = ("depth", "retries", "exclude", "delay")
    assert [origin(f"fetcher.{key}") for key in keys] == ["-D", "a.toml:3", "b.toml:2", "default"]


def test_variables_override_files_but_not_defines(save, monkeypatch):
    file = save("a.toml", "data = 'from-file'")
    monkeypatch.setenv("CRAWLBUS_DATA", "from-variable")
    assert configure([file]).service(Workspace).data == Path("from-variable")
    assert configure([file], ["data=defined"]).service(Workspace).data == Path("defined")


def test_each_path_is_relative_to_its_own_file(save, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    files = [save("one/a.toml", "data = '~/d'\n[logs]\nfetch = 'f.tsv'"), save("two/b.toml", "logs.links = 'l.tsv'")]
    logs = configure(files).service(Logs)
    assert (logs.fetch, logs.links, logs.workspace.data) == (Path("one/f.tsv"), Path("two/l.tsv"), Path("/home/me/d"))


def test_variables_take_the_type_of_their_key(save, monkeypatch):
    for name, value in {"N": "12", "YES": "true", "ODD": "${N}"}.items():
        monkeypatch.setenv(name, value)
    text = """
        [fetcher]
        depth = "${N}"
        delay = "0.${N}"
        allow_removals = "${YES}"
        user_agent = "${N}"
        allow_host = ["${ODD}", "$${N}"]
    """
    settings = configure([save("a.toml", text)]).service(FetcherSettings)
    assert (settings.depth, settings.delay, settings.allow_removals, settings.user_agent) == (12, 0.12, True, "12")
    assert settings.allow_host == ["${N}", "${N}"]


def test_an_overridden_value_needs_no_variable(save):
    assert configure([save("a.toml", "task = '${UNSET}'")], ["task=2024"]).service(Workspace).task == "2024"


@pytest.mark.parametrize(
    ("text", "expected"), [("/old/", ["/old/"]), ('["a", "b"]', ["a", "b"]), ("[0-9]+,x=1", ["[0-9]+,x=1"]), ("[]", [])]
)
def test_a_define_gives_a_list(text, expected):
    assert configure(defines=[f"fetcher.exclude={text}"]).service(FetcherSettings).exclude == expected


@pytest.mark.parametrize("name", ['"a.example.org:81"', "a.example.org:81"])
def test_a_define_names_a_host_with_or_without_quotes(name):
    hosts = configure(defines=[f"hosts.{name}.delay=2", f"hosts.{name}.headers.X-Id=007"]).service(Hosts)
    assert (hosts.get("a.example.org:81").delay, hosts.get("a.example.org:81").headers) == (2, {"X-Id": "007"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_file_encodings_and_line_endings(save, encoding, newline):
    configurator = configure([save("a.toml", newline.join(["# é", "", 'task = "café"']).encode(encoding))])
    assert configurator.service(Workspace).task == "café"
    assert configurator.service(Origins).of("task") == "a.toml:3"


def test_line_numbers_ignore_keys_in_strings_and_comments():
    text = "\n".join(
        [
            'a = """',
            '[fake] \\""" # no comment',
            'b = 1""""',
            "c = ['x', # ] 'y",
            "  [1, 2], {d.e = '#', f = 1979-05-27 07:32:00},",
            "]",
            '[ hosts . "x.y" ]  # [other]',
            "'k=' = '''",
            "'''",
            "[[many]]",
            "g = {}",
        ]
    )
    tomllib.loads(text)
    lines = find_lines(text)
    keys = [("a",), ("c", 0), ("c", 1, 1), ("c", 2, "d", "e"), ("c", 2, "f"), ("hosts", "x.y", "k="), ("many", "g")]
    assert [lines[key] for key in keys] == [1, 4, 5, 5, 5, 8, 11]
    assert not {("fake",), ("b",), ("other",)} & lines.keys()


@pytest.mark.parametrize(("written", "meant"), [("a.db?timeout=1", "etc/a.db?timeout=1"), ("/var/a.db", "/var/a.db")])
def test_a_sqlite_url_is_relative_to_its_file(save, written, meant):
    name = save("etc/a.toml", f"fetcher.storages = ['sql']\nstorages.sql.url = 'sqlite:///{written}'")
    assert plan_job(load_config([name]), ["fetcher"]).halves[0].storages[0].binding.instance.url == f"sqlite:///{meant}"
