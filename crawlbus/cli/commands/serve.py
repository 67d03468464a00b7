import argparse

from crawlbus.cli.options import add_broker, add_flag, add_frontier, add_logging, read_config
from crawlbus.config.checking import check_tables
from crawlbus.config.configurator import Configurator
from crawlbus.config.errors import ProblemList


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Beyond loopback only search is open, and the rest needs the token in CRAWLBUS_TOKEN."
    add_flag(parser, "--port", "serve.port", metavar="N", help="The port to listen on. Default: 8080.")
    add_flag(parser, "--host", "serve.host", metavar="ADDRESS", help="0.0.0.0 lets others in. Default: 127.0.0.1.")
    for flag, key, metavar, description in (
        ("--server-name", "serve.server_name", "NAME", "A name that people reach this server by."),
        ("--allow-origin", "serve.allow_origin", "ORIGIN", "A site whose scripts may call /api/search."),
    ):
        add_flag(parser, flag, key, action="append", metavar=metavar, help=f"{description} Repeatable.")
    add_broker(parser)
    add_frontier(parser)
    add_logging(parser)


def run(args: argparse.Namespace) -> int:
    configurator, problems = Configurator(read_config(args)), ProblemList()
    check_tables(configurator, problems, check_environment=False)
    problems.raise_if_any()
    from crawlbus.web.server import serve

    return serve(configurator)
