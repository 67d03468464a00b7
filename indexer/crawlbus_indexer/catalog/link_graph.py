"""Reads the links between the catalog's pages, and what led the crawl to each page."""

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import catalog_url, key_of, unpack_links
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_page_text
from crawlbus_shared.workspace import Workspace

MAX_PAGES = 200_000
_MAX_CACHED_LINKS = 10_000
_MEGABYTES_PER_PAGE = 0.001
_UNDER = "pages.url >= ?1 AND pages.url < ?1 || char(0x10ffff)"


class TooManyPagesError(CrawlbusError):
    """Raised for a graph that would take too much memory."""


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
    """Holds the pages that belong in the index, by depth and URL. A page's number is its position in `nodes`."""

    nodes: list[Node]
    referrers: list[int | None]  # the nearest page on the route that led to each
    targets: list[list[int]]  # where each page links to, once each, and without itself


def read_link_graph(workspace: Workspace, under: str = "", *, any_size: bool = False) -> LinkGraph:
    """Reads the graph of the pages whose URLs start with `under`.

    A link to a redirect or to a duplicate counts as a link to the page that replaces it.
    """
    with Catalog(workspace) as catalog, catalog.reading() as db:
        wanted, parameters = (f"shown AND {_UNDER}", (under,)) if under else ("shown", ())
        (size,) = db.execute(f"SELECT count(*) FROM pages WHERE {wanted}", parameters).fetchone()
        if size > MAX_PAGES and not any_size:
            raise TooManyPagesError(
                f"There are {size:,} pages, and a tree or a graph holds at most {MAX_PAGES:,}. Choose some with "
                f"{advise('tree --under URL', workspace)} or {advise('graph --under URL', workspace)}, or give "
                f"either command --all, which needs about {size * _MEGABYTES_PER_PAGE:,.0f} MB of memory."
            )
        query = f"""
            SELECT pages.url, title, depth, via, links, images, characters FROM pages JOIN urls USING (key)
            WHERE {wanted} ORDER BY depth IS NULL, depth, pages.url
        """
        nodes = [Node(url, mask_page_text(title), *rest) for url, title, *rest in db.execute(query, parameters)]
        numbers = {node.url: number for number, node in enumerate(nodes)}
        numbers |= _resolved(_redirects(db) | _originals(db), numbers)

        @lru_cache(_MAX_CACHED_LINKS)
        def number_of(link: str) -> int | None:
            return numbers.get(link if link in numbers else catalog_url(link))  # another program spells it in any way

        targets: list[list[int]] = [[] for _ in nodes]
        for url, _, links in _links(db, wanted, parameters):
            source = numbers[url]
            found = map(number_of, links)
            targets[source] = [target for target in dict.fromkeys(found) if target is not None and target != source]
        return LinkGraph(nodes, [_referrer(db, node, numbers) for node in nodes], targets)


def pages_linking_to(workspace: Workspace, urls: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """Finds the URL and title of each page that links to one of these, directly or through redirects."""
    wanted = list(urls)
    pages: dict[str, list[tuple[str, str]]] = {url: [] for url in wanted}
    with Catalog(workspace) as catalog, catalog.reading() as db:
        numbers = {url: number for number, url in enumerate(wanted)}
        numbers |= _resolved(_redirects(db), numbers)
        for url, title, links in _links(db):
            for number in {numbers[link] for link in links if link in numbers}:
                pages[wanted[number]].append((url, mask_page_text(title)))
    return {url: sorted(sources) for url, sources in pages.items()}


def _links(
    db: sqlite3.Connection, wanted: str = "shown", parameters: tuple[str, ...] = ()
) -> Iterator[tuple[str, str, list[str]]]:
    """Yields the URL, the title and the link targets of each page that meets a condition."""
    query = f"SELECT url, title, bodies.links FROM pages JOIN bodies ON id = body WHERE {wanted}"
    for url, title, packed in db.execute(query, parameters):
        yield url, title, [target for target, _ in unpack_links(packed)]


def _redirects(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT url, target FROM urls WHERE target NOT NULL").fetchall())


def _originals(db: sqlite3.Connection) -> dict[str, str]:
    """Maps the URL of each duplicate to that of the page that is shown in its place."""
    query = """
        SELECT copy.url, original.url FROM pages AS copy
        CROSS JOIN pages AS named ON named.key = coalesce(copy.defers_to, copy.key)
        CROSS JOIN pages AS original ON original.digest = named.digest AND original.shown
        WHERE NOT copy.shown AND copy.key NOT IN removed
    """
    return dict(db.execute(query).fetchall())


def _resolved(aliases: dict[str, str], numbers: dict[str, int]) -> dict[str, int]:
    ends = {alias: _follow(alias, aliases, numbers) for alias in aliases}
    return {alias: numbers[end] for alias, end in ends.items() if end}


def _follow(url: str, steps: dict[str, str], goals: Collection[str]) -> str | None:
    seen = set()
    while url not in goals:
        if url in seen or url not in steps:
            return None
        seen.add(url)
        url = steps[url]
    return url


def _referrer(db: sqlite3.Connection, node: Node, numbers: dict[str, int]) -> int | None:
    """Returns the nearest page on the route by which the crawl reached this one."""
    own, via, seen = numbers[node.url], node.via, set[str]()
    while via is not None and via not in seen:
        if numbers.get(via, own) != own:
            return numbers[via]
        seen.add(via)
        (via,) = db.execute("SELECT via FROM urls WHERE key = ?", (key_of(via),)).fetchone() or (None,)
    return None
