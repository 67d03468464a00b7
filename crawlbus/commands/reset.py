import argparse

from crawlbus.commands.options import add_frontier, configure
from crawlbus.output import show
from crawlbus_fetcher.frontier.inspection import reset_frontier
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_frontier(parser)


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    workspace = configurator.service(Workspace)
    if reset_frontier(workspace, configurator.service(FetcherSettings)):
        show(f"Forgot the crawl progress of task '{workspace.task}'. The index stays; the next crawl needs its seeds.")
    else:
        show(f"Task '{workspace.task}' has no crawl progress in {workspace.data}.")
    return 0
