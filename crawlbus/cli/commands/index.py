import argparse

from crawlbus.cli.jobs import run_job
from crawlbus.cli.options import add_broker, add_index_options, add_monitoring, add_until_done, read_config
from crawlbus.config.presets import preset_index
from crawlbus.runtime.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker(parser)
    parser.add_argument(
        "--from", dest="inputs", action="append", default=[], metavar="FILE", help="A JSON Lines file; repeatable."
    )
    add_index_options(parser)
    add_until_done(parser)
    add_monitoring(parser)


def run(args: argparse.Namespace) -> int:
    config = read_config(args)
    preset_index(config, args.inputs)
    return run_job(plan_job(config, ["indexer"], until_done=args.until_done))
