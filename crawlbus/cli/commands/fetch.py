import argparse

from crawlbus.cli.crawl_options import add_crawl_options
from crawlbus.cli.jobs import run_job
from crawlbus.cli.options import add_broker, add_monitoring, add_until_done, read_config
from crawlbus.config.presets import preset_fetch
from crawlbus.config.remembered import keep_scope_flags
from crawlbus.runtime.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_crawl_options(parser)
    add_broker(parser)
    parser.add_argument("--to", metavar="FILE", help="Append the reports to this JSON Lines file.")
    add_until_done(parser)
    add_monitoring(parser)


def run(args: argparse.Namespace) -> int:
    config = read_config(args)
    preset_fetch(config, args.seeds, args.urls, args.to)
    keep_scope_flags(config, args.files)
    return run_job(plan_job(config, ["fetcher"], until_done=args.until_done))
