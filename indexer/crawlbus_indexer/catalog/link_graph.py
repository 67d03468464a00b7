"""How the catalog's pages hang together: what led to each, and where its links lead."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import catalog_url, unpack_links
from crawlbus_shared.workspace import Workspace

_REMEMBERED_LINKS = 10_000


class Node(NamedTuple):
    url: str
    title: str
    depth: int | None
    via: str | None
    links: int
    images: int
    characters: int


@dataclass
class LinkGraph:
    """The pages that belong in the index, by depth and URL. A page is named by its place in `nodes`."""

    nodes: list[Node]
    finders: list[int | None]  # the nearest page on the route that led to each
    targets: list[list[int]]  # where each page links to, once each, and without itself


def read_link_graph(workspace: Workspace) -> LinkGraph:
    """A link to a redirect or to a duplicate counts as a link to the page that stands for it."""
    with Catalog(workspace) as catalog, catalog.reading() as db:
        query = """
            SELECT pages.url, title, depth, via, links, images, characters FROM pages JOIN urls USING (key)
            WHERE shown ORDER BY depth IS NULL, depth, pages.url
        """
        nodes = [Node(*row) for row in db.execute(query)]
        places = {node.url: place for place, node in enumerate(nodes)}
        places |= _resolved(_redirects(db) | _originals(db), places)

        @lru_cache(_REMEMBERED_LINKS)
        def place_of(link: str) -> int | None:
            return places.get(link if link in places else catalog_url(link))  # another program spells it in any way

        targets: list[list[int]] = [[] for _ in nodes]
        for url, links in _links(db):
            source = places[url]
            found = map(place_of, links)
            targets[source] = [target for target in dict.fromkeys(found) if target is not None and target != source]
        routes = dict(db.execute("SELECT url, via FROM urls WHERE via NOT NULL").fetchall())
    return LinkGraph(nodes, [_finder(node, places, routes) for node in nodes], targets)


def pages_linking_to(workspace: Workspace, urls: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """The URL and title of each page that links to one of these, be it through redirects."""
    holders = defaultdict[str, list[int]](list)
    with Catalog(workspace) as catalog, catalog.reading() as db:
        wanted = list(urls)
        places = {url: place for place, url in enumerate(wanted)}
        places |= _resolved(_redirects(db), places)
        for url, links in _links(db):
            if found := {places[link] for link in links if link in places}:
                holders[url] += found
        titles = dict(db.execute("SELECT url, title FROM pages WHERE shown").fetchall())
    pages: dict[str, list[tuple[str, str]]] = {url: [] for url in wanted}
    for url in sorted(holders):
        for place in holders[url]:
            pages[wanted[place]].append((url, titles[url]))
    return pages


def _links(db: sqlite3.Connection) -> Iterator[tuple[str, list[str]]]:
    for url, packed in db.execute("SELECT url, bodies.links FROM pages JOIN bodies ON id = body WHERE shown"):
        yield url, [target for target, _ in unpack_links(packed)]


def _redirects(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT url, target FROM urls WHERE target NOT NULL").fetchall())


def _originals(db: sqlite3.Connection) -> dict[str, str]:
    query = """
        SELECT copy.url, original.url FROM pages AS copy
        CROSS JOIN pages AS named ON named.key = coalesce(copy.defers_to, copy.key)
        CROSS JOIN pages AS original ON original.digest = named.digest AND original.shown
        WHERE NOT copy.shown AND copy.key NOT IN removed
    """
    return dict(db.execute(query).fetchall())


def _resolved(aliases: dict[str, str], places: dict[str, int]) -> dict[str, int]:
    ends = {alias: _follow(alias, aliases, places) for alias in aliases}
    return {alias: places[end] for alias, end in ends.items() if end}


def _follow(url: str, steps: dict[str, str], goals: Collection[str]) -> str | None:
    seen = set()
    while url not in goals:
        if url in seen or url not in steps:
            return None
        seen.add(url)
        url = steps[url]
    return url


def _finder(node: Node, places: dict[str, int], routes: dict[str, str]) -> int | None:
    own, via, seen = places[node.url], node.via, set[str]()
    while via is not None and via not in seen:
        if places.get(via, own) != own:
            return places[via]
        seen.add(via)
        via = routes.get(via)
    return None
