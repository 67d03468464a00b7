import argparse

from crawlbus.cli.jobs import run_job
from crawlbus.cli.options import add_broker, read_config
from crawlbus.config.presets import preset_feed
from crawlbus.runtime.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url_files", nargs="*", metavar="FILE", help="Each URL in it is a seed; - is standard input.")
    add_broker(parser)


def run(args: argparse.Namespace) -> int:
    config = read_config(args)
    preset_feed(config, args.url_files)
    return run_job(plan_job(config, ["feeder"]))
