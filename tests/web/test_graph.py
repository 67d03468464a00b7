import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from crawlbus.graph.forest import Forest
from crawlbus_indexer.catalog import link_graph
from crawlbus_indexer.catalog.link_graph import LinkGraph, Node
from support.command import Machine
from support.website import Website, anchors, moved


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("shape"))
    routes = {
        "/": "<title>Home</title><p>welcome</p>" + anchors("/b", "/old", "/"),
        "/old": moved("/a"),
        "/a": '<title>Alpha</title><p>running otters <img src="x.png"></p>' + anchors("/b#part", "/b/copy", "/c"),
        "/b": "<title>Beta</title><p>twin</p>",
        "/b/copy": "<title>Beta</title><p>twin</p>",
        "/c": "<title>Otter facts</title><p>deep</p>" + anchors("/b/copy", "/missing"),
    }
    site = Website(routes)
    machine.crawl(site.url)
    site.stop()
    machine.site = site.url
    return machine


def outline(printed, machine):
    return [re.sub(r"  \(.*", "", line.replace(machine.site, "")) for line in printed.out.splitlines()]


def test_tree_follows_discovery_through_redirects(crawled, command):
    printed = command(crawled, "tree")
    assert outline(printed, crawled) == ["Home  /", "├── Beta  /b", "└── Alpha  /a", "    └── Otter facts  /c"]
    assert "/b  (0 links, 0 images, 4 characters)" in printed.out and "/a  (3 links, 1 image, " in printed.out
    assert command(crawled, "tree", "--depth", 0).out.endswith("; 3 pages below)\n")


def test_tree_marks_matches_and_their_keywords(crawled, command):
    printed = command(crawled, "tree", "--match", "otter")
    assert re.findall(r"\* (.+?)  http", printed.out) == ["Alpha", "*Otter* facts"]
    assert "running *otters*" in printed.out and "Beta" in printed.out and "2 matching" in printed.err
    assert "Beta" not in command(crawled, "tree", "--match", "otter", "--prune").out


def test_links_to_redirects_and_copies_lead_to_the_page(crawled, command):
    graph = json.loads(command(crawled, "graph").out.replace(crawled.site, ""))
    assert [node["url"] for node in graph["nodes"]] == ["/", "/a", "/b", "/c"]
    edges = sorted(edge["source"] + edge["target"] for edge in graph["edges"])
    assert edges == ["//a", "//b", "/a/b", "/a/c", "/c/b"]


def test_titles_stay_text_in_every_format(library, command):
    exported = {name: command(library.machine, "graph", "--format", name).out for name in ("json", "dot", "graphml")}
    graph = json.loads(exported["json"])
    title = next(node["title"] for node in graph["nodes"] if node["url"].startswith("javascript"))
    title = title.replace("\ufffe", "\ufffd")
    assert title.startswith('<blink>"Quoted" \\N &amp; </script>') and len(graph["edges"]) == 24

    xml = etree.fromstring(exported["graphml"].encode())
    assert title in xml.xpath("//*[@key='title']/text()") and len(xml.findall(".//{*}edge")) == 24

    string = r'"((?:[^"\\]|\\["\\])*)"'
    nodes = re.findall(rf"^  n\d+ \[label={string}, tooltip={string}(?:, URL={string})?\];$", exported["dot"], re.M)
    assert len(nodes) == len(graph["nodes"]) and exported["dot"].count(" -> ") == 24
    (label,) = (label for label, _, link in nodes if not link)
    assert re.sub(r"\\(.)", r"\1", label).replace("&amp;", "&") == title

    assert "\x1b" not in "".join(exported.values()) + command(library.machine, "tree").out
    assert library.get("/graph", format="dot").text == exported["dot"]


@pytest.mark.parametrize("name", ["tree", "graph"])
def test_tree_and_graph_report_missing_index(machine, command, name):
    assert "crawlbus crawl URL" in command(machine, name, status=1).err


def graph_of(depths, finders, targets):
    return LinkGraph([Node(f"/{n}", "", depth, None, 0, 0, 0) for n, depth in enumerate(depths)], finders, targets)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.none() | st.integers(0, 9), st.lists(st.integers(0, 9))), min_size=1))
def test_every_page_is_in_the_tree_once(pages):
    size = len(pages)
    finders = [None if finder is None else finder % size for _, finder, _ in pages]
    forest = Forest(graph_of([page[0] for page in pages], finders, [[to % size for to in page[2]] for page in pages]))
    assert sorted(page for page, _ in forest.walk(forest.roots)) == list(range(size))


def test_sitemap_pages_attach_to_linking_page():
    assert Forest(graph_of([0, 1, 1, 1], [None] * 4, [[1], [0, 2], [1], []])).parents == [None, 0, 1, None]


def test_long_chain_does_not_overflow_stack():
    assert Forest(graph_of(range(5000), [None, *range(4999)], [[]] * 5000)).below[0] == 4999


@pytest.mark.parametrize("name", ["tree", "graph"])
def test_too_many_pages_are_refused_with_remedies_that_work(crawled, command, monkeypatch, name):
    whole = command(crawled, name).out
    monkeypatch.setattr(link_graph, "MAX_PAGES", 3)
    refusal = command(crawled, name, status=1)
    assert not refusal.out and "4 pages" in refusal.err and "--under URL" in refusal.err and "--all" in refusal.err
    assert command(crawled, name, "--all").out == whole
    assert command(crawled, name, "--under", crawled.site + "/a").err.startswith("1 page")


def test_a_part_of_the_graph_keeps_its_own_links(library, command):
    graph = json.loads(command(library.machine, "graph", "--under", "DOCS.test").out)
    assert len(graph["nodes"]) == 24 and len(graph["edges"]) == 23
    printed = command(library.machine, "tree", "--under", "http://docs.test/2").out
    assert [line.split()[1] for line in printed.splitlines()] == ["2", "20", "21", "22"]
    assert "No indexed page" in command(library.machine, "tree", "--under", "docs.test/x", status=1).err
