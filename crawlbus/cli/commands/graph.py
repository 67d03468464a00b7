import argparse
import sys

from crawlbus import output
from crawlbus.cli.options import configure
from crawlbus.web.graph_formats import FORMATS
from crawlbus_indexer.catalog.link_graph import read_link_graph
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: crawlbus graph --format html > graph.html"
    description = "html is one interactive page that needs no server. Default: json."
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="json", help=description)


def run(args: argparse.Namespace) -> int:
    graph = read_link_graph(configure(args).service(Workspace))
    for piece in FORMATS[args.format](graph):
        sys.stdout.buffer.write(piece.encode())  # these formats are UTF-8 in any locale
    sys.stdout.flush()
    output.show_message(
        f"{output.count(len(graph.nodes), 'page')}, {output.count(sum(map(len, graph.targets)), 'link')}."
    )
    return 0
