import argparse

from crawlbus.cli.options import add_frontier, configure
from crawlbus.output import show
from crawlbus_fetcher.frontier.status import reset_frontier
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_frontier(parser)


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    if reset_frontier(workspace, settings):
        show(f"Forgot the crawl progress of task '{workspace.task}'. The index stays; the next crawl needs its seeds.")
    else:
        place = workspace.data if settings.frontier == "sqlite" else "that frontier"
        show(f"Task '{workspace.task}' has no crawl progress in {place}.")
    return 0
