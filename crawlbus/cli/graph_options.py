"""Defines the options that choose the pages of `tree` and `graph`."""

import argparse

from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus_indexer.catalog.link_graph import MAX_PAGES, LinkGraph, read_link_graph
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace


def add_graph_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--under", metavar="URL", help="Take only the pages whose URLs start with this.")
    parser.add_argument("--all", action="store_true", help=f"Go on with more than {MAX_PAGES:,} pages.")


def chosen_graph(workspace: Workspace, args: argparse.Namespace) -> LinkGraph:
    if args.under is None:
        return read_link_graph(workspace, any_size=args.all)
    for start in (starts := candidate_urls(args.under)):
        if (graph := read_link_graph(workspace, start, any_size=args.all)).nodes:
            return graph
    raise CrawlbusError(f"No indexed page has a URL that starts with {' or '.join(starts)}.")
