import argparse
import time
from pathlib import Path

from crawlbus.backup.restoring import restore
from crawlbus.cli.options import add_flag, configure
from crawlbus.output import count, duration, show
from crawlbus.runtime.monitor import show_progress
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="A file that `crawlbus backup` wrote.")
    parser.add_argument("--force", action="store_true", help="Replace the task if it exists.")
    description = "whoosh, tantivy or the URL of OpenSearch. By default the one that the task used."
    add_flag(parser, "--engine", "indexer.engine", metavar="NAME", help=description)


def run(args: argparse.Namespace) -> int:
    configurator, progress = configure(args), Progress()
    workspace, settings = configurator.service(Workspace), configurator.service(IndexerSettings)
    with show_progress(progress):
        manifest, pages = restore(workspace, args.file, settings, progress, args.force)
    origin = f"a backup of task '{manifest.task}'" if manifest.task != workspace.task else "a backup"
    content = "no index" if pages is None else count(pages, "page")
    age = duration(time.time() - manifest.created)
    show(f"Restored task '{workspace.task}' with {content}, from {origin} taken {age} ago. The next crawl catches up.")
    return 0
