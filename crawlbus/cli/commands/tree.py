import argparse
import os
import sys
from collections.abc import Iterator

from crawlbus.cli.graph_options import add_graph_options, chosen_graph
from crawlbus.cli.options import configure, whole_number
from crawlbus.graph.forest import Forest
from crawlbus.output import TextStyle, count, one_line, show_message
from crawlbus.web.highlights import Piece, snippet_pieces, title_pieces
from crawlbus_indexer.search.index import MAX_LIMIT, Hit, Index
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.workspace import Workspace

_MAX_INDENT = 30
_LINES = ("├── ", "└── ", "│   ")
_ASCII_LINES = ("|-- ", "`-- ", "|   ")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--match", metavar="QUERY", help="Highlight the pages that match, and their keywords.")
    add("--prune", action="store_true", help="With --match, leave out the branches that hold no match.")
    add("--depth", type=whole_number(0, 10**9), metavar="N", help="Show only this many levels below the seeds.")
    add_graph_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.prune and args.match is None:
        raise ConfigError("--prune leaves out what does not match, so it needs --match QUERY.")
    configurator = configure(args)
    workspace = configurator.service(Workspace)
    forest, hits = Forest(chosen_graph(workspace, args)), dict[str, Hit]()
    query, summary = os.fsencode(args.match or "").decode(errors="replace"), count(len(forest.nodes), "page")
    if args.match is not None:
        with Index(workspace, configurator.service(SearchSettings)) as index:
            results = index.search(query, limit=MAX_LIMIT, all_versions=True)
        hits = {hit.url: hit for hit in results.hits}
        summary += "" if args.under is None else " under that URL, while the search covers the whole index"
        summary += f"; none has all of the words, and {results.total:,} some" if results.partial else ""
        summary += "" if results.partial else f"; {results.total:,} matching"
        summary += f", of which the best {MAX_LIMIT:,} are marked" if results.total > MAX_LIMIT else ""
        summary += f". Did you mean: {one_line(results.suggestion)}" if results.suggestion else ""
    matching = (page for page, node in enumerate(forest.nodes) if node.url in hits)
    kept = set(forest.ranks_with_ancestors(matching) if args.prune else range(len(forest.nodes)))
    for line in _lines(forest, kept, args.depth, hits):
        print(line)
    sys.stdout.flush()
    show_message(summary + ".")
    return 0


def _lines(forest: Forest, kept: set[int], depth: int | None, hits: dict[str, Hit]) -> Iterator[str]:
    style = TextStyle()
    fork, last_fork, stem = _LINES if (sys.stdout.encoding or "").lower() == "utf-8" else _ASCII_LINES
    stack = [(root, 0, "", "") for root in reversed(forest.roots) if root in kept]
    while stack:
        page, level, lead, indent = stack.pop()
        node, children = forest.nodes[page], [child for child in forest.children[page] if child in kept]
        facts = f"{count(node.links, 'link')}, {count(node.images, 'image')}, {count(node.characters, 'character')}"
        if level == depth and children:
            facts, children = f"{facts}; {count(forest.below[page], 'page')} below", []
        if level > _MAX_INDENT:
            facts += f"; level {level}"
        hit = hits.get(node.url)
        title = _marked(title_pieces(hit), style) if hit else one_line(node.title)
        label = f"{style.mark('*') + ' ' if hit else ''}{title + '  ' if node.title else ''}{style.link(node.url)}"
        yield f"{style.dim(lead)}{label}  {style.dim(f'({facts})')}"
        if hit and hit.snippet:
            yield f"{style.dim(indent + (stem if children else '    '))}{_marked(snippet_pieces(hit), style)}"
        for child in reversed(children):
            own_fork, own_stem = (last_fork, "    ") if child == children[-1] else (fork, stem)
            stack.append((child, level + 1, indent + own_fork, indent + own_stem * (level + 1 < _MAX_INDENT)))


def _marked(pieces: list[Piece], style: TextStyle) -> str:
    """Joins the pieces, with the marked ones in colour or else between asterisks."""
    mark = style.mark if style.is_coloured else "*{}*".format
    return "".join(mark(text) if is_marked else text for text, is_marked in pieces)
