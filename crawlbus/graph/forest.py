"""Arranges the pages as trees by discovery. Nothing here recurses, since a depth-first crawl is one long chain."""

from collections import deque
from collections.abc import Iterable, Iterator

from crawlbus_indexer.catalog.link_graph import LinkGraph


class Forest:
    """Trees in which seeds are roots and each page is a child of the one that led to it. Every page appears once."""

    def __init__(self, graph: LinkGraph) -> None:
        self.nodes = graph.nodes
        self.parents = _without_cycles(graph.referrers)
        self._attach_orphans(graph)
        self.roots = [page for page, parent in enumerate(self.parents) if parent is None]
        self.children: list[list[int]] = [[] for _ in self.nodes]
        for page, parent in enumerate(self.parents):
            if parent is not None:
                self.children[parent].append(page)
        for page, children in enumerate(self.children):
            if len(children) > 1:  # in the order of their links, which is the site's own
                order = {target: position for position, target in enumerate(graph.targets[page])}
                children.sort(key=lambda child: order.get(child, len(order)))
        self.below = [0] * len(self.nodes)
        for page, _ in reversed(list(self.walk(self.roots))):
            if (parent := self.parents[page]) is not None:
                self.below[parent] += self.below[page] + 1

    def walk(self, roots: list[int]) -> Iterator[tuple[int, int]]:
        """Yields each page with its level, parents first."""
        stack = [(root, 0) for root in reversed(roots)]
        while stack:
            page, level = stack.pop()
            yield page, level
            stack += [(child, level + 1) for child in reversed(self.children[page])]

    def ranks_with_ancestors(self, pages: Iterable[int]) -> dict[int, int]:
        """Takes pages, best first. Returns them and their ancestors, each with the best rank in its branch."""
        found: dict[int, int] = {}
        for rank, start in enumerate(pages):
            page: int | None = start
            while page is not None and page not in found:
                found[page] = rank
                page = self.parents[page]
        return found

    def _attach_orphans(self, graph: LinkGraph) -> None:
        """Attaches each page that came from a sitemap to the nearest page that links to it."""
        orphans = {page for page, node in enumerate(self.nodes) if self.parents[page] is None and node.depth != 0}
        reached = {page for page, parent in enumerate(self.parents) if parent is None} - orphans
        waiting = deque(sorted(reached))
        while waiting and orphans:
            page = waiting.popleft()
            for target in graph.targets[page]:
                if target not in reached and (target in orphans or self.parents[target] in reached):
                    if target in orphans:
                        orphans.remove(target)
                        self.parents[target] = page
                    reached.add(target)
                    waiting.append(target)


def _without_cycles(referrers: list[int | None]) -> list[int | None]:
    """Breaks the cycles that refreshes can leave, by making the shallowest page of each a root."""
    parents, settled = list(referrers), set[int]()
    for start in range(len(parents)):
        route: dict[int, None] = {}
        page: int | None = start
        while page is not None and page not in settled and page not in route:
            route[page] = None
            page = parents[page]
        if page is not None and page in route:
            pages = list(route)
            parents[min(pages[pages.index(page) :])] = None
        settled.update(route)
    return parents
