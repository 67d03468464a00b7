import argparse

from crawlbus.cli.jobs import run_job
from crawlbus.cli.options import add_broker, add_monitoring, add_until_done, read_config
from crawlbus.runtime.job import plan_job
from crawlbus_shared.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker(parser)
    add_until_done(parser)
    add_monitoring(parser)


def run(args: argparse.Namespace) -> int:
    job = plan_job(read_config(args), until_done=args.until_done)
    if not job.halves:
        raise ConfigError("Nothing to run. Give -c FILE, with `sources` in its [fetcher], [indexer] or [feeder].")
    return run_job(job)
