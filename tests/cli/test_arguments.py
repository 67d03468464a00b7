import dataclasses
from pathlib import Path

import pytest

from crawlbus import __version__
from crawlbus.cli.app import COMMANDS
from crawlbus_fetcher.settings import FetcherSettings


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_the_common_options(cli, command):
    assert command in cli("--help").stdout
    shown = cli(command, "--help").stdout
    assert all(option in shown for option in ("-c FILE", "-D", "--data", "--task"))


def test_every_fetcher_key_is_a_flag(cli):
    shown = cli("fetch", "--help").stdout
    assert all(f"--{field.name.replace('_', '-')}" in shown for field in dataclasses.fields(FetcherSettings))


def test_version(cli):
    assert cli("--version").stdout == f"crawlbus {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("", "commands:"),
        ("serch a", "Did you mean 'search'?"),
        ("--data d status", "after the command"),
        ("crawl SITE --dept 1", "Did you mean '--depth'?"),
        ("crawl SITE --depth two", "--depth: this must be a whole number"),
        ("crawl SITE --exclude (", "--exclude: '(' is not a regular expression"),
        ("crawl SITE --exclude -(", "--exclude: '-(' is not"),
        ("crawl SITE --exclude --depth 1", "expected one argument"),
        ("crawl SITE -D sources=seeds", "must be a table"),
        ("crawl SITE --engine lucene", "--engine: "),
        ("crawl SITE --task a/b", "--task: "),
        ("crawl ftp://me:hunter2@SITE/", "not a web address"),
        ("crawl --urls missing.txt", "missing.txt"),
        ("crawl SITE --broker=amqp://me:hunter2@SITE/", "unknown argument --broker."),
        ("index --from missing.jsonl", "missing.jsonl"),
        ("crawl SITE --max-pages 99999999999999999999", "--max-pages: this number is too large"),
        ("crawl --urls http://SITE/sitemap.xml", "--urls: this must be a path"),
        ("crawl site.toml", "-c site.toml"),
        ("crawl ./build/html", "`folder` source"),
        ("run site.toml", "with -c"),
        ("status --config site.toml", "with -c"),
        ("index pages.jsonl", "with --from"),
        ("run", "Nothing to run"),
        ("search", "give a query"),
        ("search a --limit 10001", "to 10000"),
        ("search --queries missing.txt", "missing.txt"),
        ("why http://me:hunter2@[", "not a web address"),
        ("dead-letters", "--broker"),
    ],
)
def test_wrong_arguments_exit_2_and_leave_nothing_behind(cli, website, arguments, hint):
    site = website()
    result = cli(*arguments.replace("SITE", site.host).split(), status=2)
    assert hint in result.stderr and "hunter2" not in result.stderr and not result.stdout
    assert not Path("crawlbus-data").exists() and not site.visits


def test_flags_win_over_defines_and_variables(cli, monkeypatch):
    monkeypatch.setenv("CRAWLBUS_DATA", "variable")
    line = cli("config", "--data", "${flag}", "-D", "data=define").stdout.splitlines()[0]
    assert line.split() == ["data", "=", '"${flag}"', "#", "--data"]
