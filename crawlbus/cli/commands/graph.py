import argparse
import sys

from crawlbus import output
from crawlbus.cli.graph_options import add_graph_options, chosen_graph
from crawlbus.cli.options import configure
from crawlbus.web.graph_formats import FORMATS
from crawlbus_shared.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: crawlbus graph --format html > graph.html"
    description = "html is one interactive page that needs no server. Default: json."
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="json", help=description)
    add_graph_options(parser)


def run(args: argparse.Namespace) -> int:
    graph = chosen_graph(configure(args).service(Workspace), args)
    for piece in FORMATS[args.format](graph):
        sys.stdout.buffer.write(piece.encode())  # these formats are UTF-8 in any locale
    sys.stdout.flush()
    output.show_message(
        f"{output.count(len(graph.nodes), 'page')}, {output.count(sum(map(len, graph.targets)), 'link')}."
    )
    return 0
