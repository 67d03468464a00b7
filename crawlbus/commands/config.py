import argparse

from crawlbus.commands.options import add_broker, read_config
from crawlbus.config.display import describe_config
from crawlbus.output import show
from crawlbus.running.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker(parser)


def run(args: argparse.Namespace) -> int:
    job = plan_job(read_config(args), needs_storages=False)  # a preset may bring them
    for line in describe_config(job.configurator):
        show(line)
    return 0
