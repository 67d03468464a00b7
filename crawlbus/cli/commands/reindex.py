import argparse
import time

from crawlbus.cli.options import add_index_options, configure
from crawlbus.output import count, duration, show
from crawlbus.runtime.monitor import show_progress
from crawlbus_indexer.maintenance import reindex
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_index_options(parser)


def run(args: argparse.Namespace) -> int:
    configurator, progress, started = configure(args), Progress(), time.monotonic()
    workspace, settings = configurator.service(Workspace), configurator.service(IndexerSettings)
    with show_progress(progress):
        pages = reindex(workspace, settings, progress)
    show(f"Rebuilt the index of {count(pages, 'page')} in {duration(time.monotonic() - started)}.")
    return 0
