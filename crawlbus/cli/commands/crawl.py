import argparse

from crawlbus.cli.crawl_options import add_crawl_options
from crawlbus.cli.hand_over import hand_over, is_beside_service
from crawlbus.cli.jobs import run_job
from crawlbus.cli.options import add_index_options, add_monitoring, read_config
from crawlbus.config.presets import preset_crawl
from crawlbus.config.remembered import keep_scope_flags
from crawlbus.runtime.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_crawl_options(parser)
    add_index_options(parser)
    add_monitoring(parser)


def run(args: argparse.Namespace) -> int:
    config = read_config(args)
    preset_crawl(config, args.seeds, args.urls)
    keep_scope_flags(config, args.files)
    job = plan_job(config, ["fetcher", "indexer"])
    if (args.seeds or args.urls) and is_beside_service(job):
        return hand_over(job, args.defines)
    return run_job(job)
