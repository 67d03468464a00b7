"""Adds the options that several commands share. A flag that sets a key overrides the rest of the configuration."""

import argparse
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crawlbus.config.configurator import Configurator
from crawlbus.config.layers import Config, Origin, RawText, split_key
from crawlbus.config.loading import load_config
from crawlbus.runtime import logs
from crawlbus_shared.advice import set_current_task
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.workspace import Workspace

_FLAG = "flag:"  # starts the `dest` of a flag that stands for a key
_LOG_FORMAT = f"{_FLAG}--log-format:monitor.log_format"


def add_common_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("configuration")
    add = group.add_argument
    add("-c", dest="files", action="append", default=[], metavar="FILE", help="A TOML file; later ones win.")
    add("-D", dest="defines", action="append", default=[], metavar="KEY=VALUE", help="Set a dotted key; repeatable.")
    add_flag(group, "--data", "data", metavar="DIR", help="The data folder (CRAWLBUS_DATA, or ./crawlbus-data).")
    add_flag(group, "--task", "task", metavar="NAME", help="Each task has its own frontier, queues and index.")


def add_flag(parser: argparse._ActionsContainer, flag: str, key: str, **options: Any) -> None:
    """Adds a flag that sets a dotted key. The configurator checks its value."""
    parser.add_argument(flag, dest=f"{_FLAG}{flag}:{key}", default=None, **options)


def add_broker(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--broker", "broker.url", metavar="URL", help="RabbitMQ's amqp(s):// URL (CRAWLBUS_BROKER).")


def add_index_options(parser: argparse.ArgumentParser) -> None:
    description = "whoosh, tantivy or the URL of OpenSearch. By default the one in use, or whoosh."
    add_flag(parser, "--engine", "indexer.engine", metavar="NAME", help=description)
    description = "Also rank by meaning, with a small model. The task remembers this."
    add_flag(parser, "--semantic", "indexer.semantic", action=argparse.BooleanOptionalAction, help=description)


def add_frontier(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--frontier", "fetcher.frontier", metavar="URL", help="The crawl's redis:// frontier, if any.")


def add_until_done(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--until-done", action="store_true", help="On a broker, exit once a crawl has passed through.")


def add_logging(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="Also log debug messages, such as a parser's traceback.")
    description = "json writes one object a line to standard error. Default: text."
    add_flag(parser, "--log-format", "monitor.log_format", metavar="text|json", help=description)


def add_monitoring(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--metrics-port", "monitor.metrics_port", metavar="N", help="Serve /metrics and /healthz here.")
    description = "The address for that port; beyond loopback it needs CRAWLBUS_TOKEN. Default: 127.0.0.1."
    add_flag(parser, "--metrics-host", "monitor.metrics_host", metavar="ADDRESS", help=description)
    add_logging(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON.")


def whole_number(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and minimum <= int(text) <= maximum):
            raise argparse.ArgumentTypeError(f"give a whole number from {minimum} to {maximum}")
        return int(text)

    return parse


def read_config(args: argparse.Namespace) -> Config:
    """Loads the configuration from the files, the -D options and the flags."""
    if getattr(args, _LOG_FORMAT, None) == "json":  # at once, so that a mistake in a file is logged that way too
        logs.use_json()
    if getattr(args, "verbose", False):
        logs.lower_level(logging.DEBUG)
    config = load_config(args.files, args.defines)
    for name, value in vars(args).items():
        if name.startswith(_FLAG) and value is not None:
            _, flag, key = name.split(":")
            origin = Origin(flag, is_argument=True)
            config.set(split_key(key), RawText(value) if isinstance(value, str) else value, origin)
    if hasattr(args, _LOG_FORMAT) and config.get(("monitor", "log_format")) is not None:
        _apply_log_format(config)
    with suppress(ConfigError):  # the command reports it with the other mistakes
        set_current_task(Configurator(config).service(Workspace), args.files)
    return config


def _apply_log_format(config: Config) -> None:
    from crawlbus.runtime.settings import MonitorSettings

    with suppress(ConfigError):  # the command reports it with the other mistakes
        if Configurator(config).service(MonitorSettings).log_format == "json":
            logs.use_json()


def configure(args: argparse.Namespace) -> Configurator:
    """Returns a configurator for a command that needs few services. Only the tables that it uses are checked."""
    return Configurator(read_config(args))
