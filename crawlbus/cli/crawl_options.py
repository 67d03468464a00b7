"""Adds the options of `crawl` and `fetch`: seeds, and a flag for each key of [fetcher]."""

import argparse
from typing import Any

from crawlbus.cli.options import add_flag
from crawlbus.config.parameters import Parameter, alternatives, choices_of, is_list, settings_of
from crawlbus_fetcher.settings import FetcherSettings

_METAVARS = {"include": "REGEX", "exclude": "REGEX", "allow_host": "NAME", "every": "INTERVAL", "frontier": "WHERE"}


def add_crawl_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [URL ...] [options]"
    parser.add_argument("seeds", nargs="*", metavar="URL", help="Where to start; its host and directory are the scope.")
    parser.add_argument(
        "--urls", action="append", default=[], metavar="FILE", help="Seeds from a file, or - for standard input."
    )
    add_fetcher_flags(parser)


def add_fetcher_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("crawling (each is also a key of [fetcher])")
    for name, parameter in settings_of(FetcherSettings).items():
        add_flag(group, f"--{name.replace('_', '-')}", f"fetcher.{name}", **_options_for(parameter))


def _options_for(parameter: Parameter) -> dict[str, Any]:
    kind, description = alternatives(parameter.annotation)[0], parameter.description.replace("%", "%%")
    if kind is bool:
        return {"action": "store_true", "help": description}
    metavar = _METAVARS.get(parameter.name) or "|".join(choices_of(kind)) or {int: "N", float: "S"}.get(kind, "TEXT")
    if is_list(kind):
        return {"action": "append", "metavar": metavar, "help": f"{description} Repeatable."}
    default = "" if parameter.default is None else f" Default: {parameter.default}."
    return {"metavar": metavar, "help": description + default}
