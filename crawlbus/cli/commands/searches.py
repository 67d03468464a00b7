import argparse

import msgspec

from crawlbus.cli.options import add_json, configure, whole_number
from crawlbus.output import show, show_json, show_message, show_rows
from crawlbus.searches.store import RETENTION_DAYS, Summary, summarize
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "`serve` counts searches only if log_searches = true is set under [serve]."
    add = parser.add_argument
    add(
        "--days",
        type=whole_number(1, RETENTION_DAYS),
        default=RETENTION_DAYS,
        metavar="N",
        help=f"Look this many days back. Default: {RETENTION_DAYS}, which is all that is kept.",
    )
    add("--limit", type=whole_number(1, 100_000), default=20, metavar="N", help="The length of each list. Default: 20.")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    workspace = configure(args).service(Workspace)
    summary = summarize(workspace, args.days, args.limit)
    period = "today" if args.days == 1 else f"in the last {args.days} days"
    if args.json:
        show_json(msgspec.to_builtins(summary))
    elif summary.total:
        show(f"Searches {period}: {summary.total:,}, of which {summary.total_no_hits:,} had no hits.")
        _show_lists(summary)
    if not summary.total:
        show_message(
            f"Task '{workspace.task}' in {workspace.data} logged no search {period}. "
            "`serve` counts them if log_searches = true is set under [serve]."
        )
    return 0


def _show_lists(summary: Summary) -> None:
    for heading, rows in ("Top queries", summary.top), ("No hits", summary.no_hits), ("Partial hits", summary.partial):
        if rows:
            show(f"\n{heading}")
            cells = [(row.count, row.last_7_days, row.previous_7_days, row.query) for row in rows]
            show_rows([("Searches", "Last 7 days", "7 days before", "Query"), *cells])
