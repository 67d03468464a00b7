import argparse

from crawlbus.cli.options import configure
from crawlbus.output import count, one_line, show, show_message
from crawlbus.runtime.monitor import show_progress
from crawlbus_indexer.maintenance import verify
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.advice import advise
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repair", action="store_true", help="Restore the index from the catalog.")


def run(args: argparse.Namespace) -> int:
    configurator, progress = configure(args), Progress()
    workspace, access = configurator.service(Workspace), configurator.service(IndexerSettings).access
    with show_progress(progress):
        disagreements = verify(workspace, args.repair, progress, access)
    for disagreement in disagreements:
        show(one_line(disagreement))
    if not disagreements:
        show("The index agrees with the catalog.")
    elif args.repair:
        show("Repaired the index from the catalog.")
    else:
        show_message(f"error: {count(len(disagreements), 'disagreement')}. Run {advise('verify --repair')}.")
        return 1
    return 0
