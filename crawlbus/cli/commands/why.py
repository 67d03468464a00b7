import argparse
import time
from dataclasses import asdict

from crawlbus.cli.options import add_frontier, add_json, configure
from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus.diagnostics.why import UrlDiagnosis, explain
from crawlbus.output import duration, show, show_json, show_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    add_json(parser)
    add_frontier(parser)


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    answer = explain(lambda: configurator, candidate_urls(args.url))
    if args.json:
        show_json(asdict(answer))
    else:
        _show(answer)
    return 0


def _show(answer: UrlDiagnosis) -> None:
    show(f"{answer.url} is {'indexed' if answer.indexed else 'not indexed'}.")
    rows = [("Reason:", answer.reason + (f": {answer.detail}" if answer.detail else ""))]
    if answer.via:
        rows.append(("Linked from:", answer.via))
    if answer.tried_at:
        rows.append(("Last tried:", _when(answer.tried_at)))
    rows += [("Note:", note) for note in answer.notes]
    rows += [("Not checked:", what) for what in answer.unchecked]
    show_rows(rows)


def _when(moment: float) -> str:
    try:
        return f"{time.strftime('%Y-%m-%d %H:%M:%S %Z', time.localtime(moment))}, {duration(time.time() - moment)} ago"
    except (OverflowError, OSError, ValueError):  # another program's report may give any number
        return str(moment)
