"""Handles the tree and graph pages."""

from collections import Counter
from itertools import accumulate

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from crawlbus.graph.forest import Forest
from crawlbus.web.auth import RefusedError
from crawlbus.web.graph_formats import FORMATS, drawing_data
from crawlbus.web.highlights import snippet_pieces, title_pieces
from crawlbus.web.views.base import render_page, task_of, text_parameter, while_connected
from crawlbus_indexer.search.request import MAX_QUERY_LENGTH, SearchRequest
from crawlbus_shared.passwords import mask_page_text

_MAX_MATCHES = 300
_MAX_ROWS = 3000
_MAX_LEVELS = 12
_MAX_URL_LENGTH = 8192


async def tree_page(request: Request) -> Response:
    task, query = task_of(request), text_parameter(request, "q", MAX_QUERY_LENGTH).strip()
    _, forest = await task.graph.get()
    top = text_parameter(request, "from", _MAX_URL_LENGTH)
    roots = [position for position, node in enumerate(forest.nodes) if node.url == top] if top else forest.roots
    if top and not roots:
        raise RefusedError(404, "That page is not in the index.")
    wanted = SearchRequest(query, _MAX_MATCHES, all_versions=True)
    results = await while_connected(request, task.index.search(wanted)) if query else None
    hits = {hit.url: hit for hit in results.hits} if results else {}

    def answer() -> Response:
        positions = {node.url: position for position, node in enumerate(forest.nodes) if node.url in hits}
        matching = [positions[url] for url in hits if url in positions]
        kept = forest.ranks_with_ancestors(matching) if query else dict.fromkeys(range(len(forest.nodes)), 0)
        shown = _first_levels(forest, roots, kept)
        return render_page(
            request,
            "tree.html",
            forest=forest,
            roots=roots,
            in_order=lambda places: sorted((place for place in places if place in kept), key=kept.__getitem__),
            best=matching[0] if matching else None,
            shown=shown,
            top=top,
            query=mask_page_text(query),
            max_length=MAX_QUERY_LENGTH,
            results=results,
            marks={url: (title_pieces(hit), snippet_pieces(hit)) for url, hit in hits.items()},
        )

    return await run_in_threadpool(answer)


async def graph_page(request: Request) -> Response:
    graph, _ = await task_of(request).graph.get()
    if not (name := text_parameter(request, "format", 20)):
        return await run_in_threadpool(
            lambda: render_page(request, "graph.html", graph=drawing_data(graph), formats=FORMATS)
        )
    if name not in FORMATS:
        raise RefusedError(400, f"Give 'format' one of {', '.join(FORMATS)}.")
    document = await run_in_threadpool(lambda: "".join(FORMATS[name](graph)))
    headers = {"Content-Disposition": f'attachment; filename="graph.{name}"'}
    return Response(document, headers=headers, media_type="application/octet-stream")


def _first_levels(forest: Forest, roots: list[int], kept: dict[int, int]) -> set[int]:
    """Returns the pages of as many whole levels as a browser shows easily. Links lead to the rest."""
    levels = {position: level for position, level in forest.walk(roots) if position in kept}
    sizes = Counter(levels.values())
    fitting = sum(rows <= _MAX_ROWS for rows in accumulate(sizes[level] for level in range(_MAX_LEVELS)))
    by_level = sorted(levels, key=lambda position: (levels[position], kept[position]))
    return {position for position in by_level[:_MAX_ROWS] if levels[position] < max(fitting, 2)}
