import argparse
from pathlib import Path

from crawlbus.backup.files import foreign_files
from crawlbus.backup.saving import back_up
from crawlbus.cli.options import configure
from crawlbus.output import show, show_message
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="A tar file, compressed if its name ends in .gz.")


def run(args: argparse.Namespace) -> int:
    workspace = configure(args).service(Workspace)
    back_up(workspace, args.file)
    show(f"Backed up task '{workspace.task}' to {args.file} ({args.file.stat().st_size:,} bytes).")
    if not (workspace.folder / "frontier.sqlite").exists():
        show_message("It holds no seeds or crawl progress, since the task's folder has no frontier.")
    if foreign := [path.name for path in foreign_files(workspace.folder) if path.resolve() != args.file.resolve()]:
        show_message(f"warning: these files in {workspace.folder} are not in the backup: {', '.join(foreign)}")
    return 0
