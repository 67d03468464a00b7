"""Lists the formats of the link graph, and draws the interactive one with the front end's templates."""

from collections.abc import Callable, Iterator

from crawlbus.graph.exports import as_dot, as_graphml, as_json
from crawlbus.graph.forest import Forest
from crawlbus.output import one_line
from crawlbus.web.rendering import render
from crawlbus_indexer.catalog.link_graph import LinkGraph


def as_html(graph: LinkGraph) -> Iterator[str]:
    yield render("graph_file.html", graph=drawing_data(graph))


def drawing_data(graph: LinkGraph) -> dict[str, object]:
    """Returns the graph in the form that graph.js reads."""
    pages = [(node.url, one_line(node.title), node.links, node.images, node.characters) for node in graph.nodes]
    forest = Forest(graph)
    return {"pages": pages, "roots": forest.roots, "children": forest.children, "targets": graph.targets}


FORMATS: dict[str, Callable[[LinkGraph], Iterator[str]]] = {
    "json": as_json,
    "dot": as_dot,
    "graphml": as_graphml,
    "html": as_html,
}
