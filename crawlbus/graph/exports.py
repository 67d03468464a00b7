"""Exports the link graph as JSON, DOT or GraphML. Each function yields the pieces of one document."""

import json
import re
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from crawlbus.output import one_line
from crawlbus_indexer.catalog.link_graph import LinkGraph, Node
from crawlbus_shared.urls import is_web_url

_COUNTS = ("depth", "links", "images", "characters")
_NOT_XML = re.compile("[\ufffe\uffff]")  # one_line takes the control characters


def as_json(graph: LinkGraph) -> Iterator[str]:
    urls = [json.dumps(node.url) for node in graph.nodes]
    yield '{"nodes": ['
    for position, node in enumerate(graph.nodes):
        described = {"url": node.url, "title": one_line(node.title)} | {name: getattr(node, name) for name in _COUNTS}
        yield ", " * bool(position) + json.dumps(described)
    yield '], "edges": ['
    for position, (source, target) in enumerate(_edges(graph)):
        yield f'{", " * bool(position)}{{"source": {urls[source]}, "target": {urls[target]}}}'
    yield "]}\n"


def as_dot(graph: LinkGraph) -> Iterator[str]:
    yield "digraph crawl {\n  node [shape=box];\n"
    for position, node in enumerate(graph.nodes):
        link = f", URL={_dot_text(node.url)}" if is_web_url(node.url) else ""
        yield f"  n{position} [label={_dot_text(node.title or node.url)}, tooltip={_dot_text(node.url)}{link}];\n"
    yield from (f"  n{source} -> n{target};\n" for source, target in _edges(graph))
    yield "}\n"


def as_graphml(graph: LinkGraph) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for name in ("url", "title", *_COUNTS):
        kind = "long" if name in _COUNTS else "string"
        yield f'  <key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '  <graph id="crawl" edgedefault="directed">\n'
    for position, node in enumerate(graph.nodes):
        yield f'    <node id="n{position}">{"".join(_graphml_data(node))}</node>\n'
    yield from (f'    <edge source="n{source}" target="n{target}"/>\n' for source, target in _edges(graph))
    yield "  </graph>\n</graphml>\n"


def _edges(graph: LinkGraph) -> Iterator[tuple[int, int]]:
    return ((source, target) for source, targets in enumerate(graph.targets) for target in targets)


def _dot_text(text: str) -> str:
    """Quotes text for Graphviz, which reads both backslash escapes and HTML entities in a string."""
    return '"{}"'.format(_printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;"))


def _graphml_data(node: Node) -> Iterator[str]:
    for name in ("url", "title", *_COUNTS):
        if (value := getattr(node, name)) is not None:
            yield f"<data key={quoteattr(name)}>{escape(_printable(str(value)))}</data>"


def _printable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", one_line(text))
