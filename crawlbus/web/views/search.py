"""Serves the search page and /api/search."""

import json
import math

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from crawlbus.web.auth import RefusedError
from crawlbus.web.highlights import snippet_pieces, title_pieces
from crawlbus.web.menus import FILTER_VALUE, build_menus, list_choices
from crawlbus.web.rendering import relative_url
from crawlbus.web.views.base import (
    flag_parameter,
    groups_of,
    number_parameter,
    render_page,
    task_of,
    text_parameter,
    while_connected,
)
from crawlbus.web.views.searches import count_search
from crawlbus_indexer.search.request import MATCH_MODES, MAX_QUERY_LENGTH, SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_shared.passwords import mask_page_text

MAX_HITS = 100
MAX_OFFSET = 10_000
_HITS_PER_PAGE = 10
_PAGE_LINKS = 5
_MAX_FILTER_LENGTHS = {"site": 260, "lang": 40, "type": 100}


async def search_api(request: Request) -> Response:
    if request.method == "OPTIONS":
        return Response(status_code=204)
    if "q" not in request.query_params:
        raise RefusedError(400, "Give a query, as in /api/search?q=some+words")
    wanted = replace(
        _search_request(request),
        limit=number_parameter(request, "limit", _HITS_PER_PAGE, 1, MAX_HITS),
        offset=number_parameter(request, "offset", 0, 0, MAX_OFFSET),
        sections=flag_parameter(request, "sections"),
    )
    results = await _search(request, wanted)
    if wanted.offset == 0:
        count_search(request, wanted.query, results)
    return Response(json.dumps(results.to_dict()), media_type="application/json")


async def search_page(request: Request) -> Response:
    wanted = _search_request(request)
    query, filters, is_typing = wanted.query.strip(), wanted.filters, wanted.typing and not wanted.query[-1:].isspace()
    max_pages = MAX_OFFSET // _HITS_PER_PAGE
    number = number_parameter(request, "page", 1, 1, max_pages)
    facets = (await task_of(request).page_counts.get()).facets_for(wanted.groups)
    choices = list_choices(facets, filters)
    options = {name: value for name in ("match", "all_versions") if (value := request.query_params.get(name))}
    common = {"query": mask_page_text(query), "max_length": MAX_QUERY_LENGTH, "facets": facets, "options": options}
    if not query:
        return render_page(request, "home.html", menus=build_menus(choices, filters, {}), **common)
    wanted = replace(
        wanted,
        query=query,
        limit=_HITS_PER_PAGE,
        offset=(number - 1) * _HITS_PER_PAGE,
        typing=is_typing,
        may_complete=True,  # so that Enter does not take away the hits that typing has shown
        choices={name: list(labels) for name, labels in choices.items()},
    )
    results = await _search(request, wanted)
    if number == 1:
        count_search(request, query, results)
    last = min(math.ceil(results.total / _HITS_PER_PAGE), max_pages)
    if number > last > 0:  # a shared address may outlive its pages
        number, results = last, await _search(request, replace(wanted, offset=(last - 1) * _HITS_PER_PAGE))
    first_link = max(1, min(number - _PAGE_LINKS // 2, last - _PAGE_LINKS + 1))
    return render_page(
        request,
        "search.html",
        results=results,
        hits=[(hit, title_pieces(hit), snippet_pieces(hit)) for hit in results.hits],
        first=(number - 1) * _HITS_PER_PAGE + 1,
        number=number,
        last=last,
        numbers=range(first_link, min(first_link + _PAGE_LINKS, last + 1)),
        at_page=lambda to: relative_url(
            "", q=query, **filters, **options, typing=1 if is_typing else None, page=to if to > 1 else None
        ),
        filters=filters,
        menus=build_menus(choices, filters, results.counts),
        **common,
    )


def _search_request(request: Request) -> SearchRequest:
    """Reads the parameters that the page and the API share."""
    if (match := request.query_params.get("match") or "auto") not in MATCH_MODES:
        raise RefusedError(400, f"Give 'match' as {' or '.join(MATCH_MODES)}.")
    return SearchRequest(
        text_parameter(request, "q", MAX_QUERY_LENGTH),
        filters=_filters(request),
        match=match,
        all_versions=flag_parameter(request, "all_versions"),
        groups=groups_of(request),
        typing=flag_parameter(request, "typing"),
    )


def _filters(request: Request) -> dict[str, str]:
    filters = {
        name: text_parameter(request, name, max_length).strip() for name, max_length in _MAX_FILTER_LENGTHS.items()
    }
    for name, value in filters.items():
        if value and not (FILTER_VALUE.fullmatch(value) and any(map(str.isalnum, value))):
            raise RefusedError(400, f"Give '{name}' one value, as in site=example.org, lang=en or type=pdf.")
    return {name: value for name, value in filters.items() if value}


async def _search(request: Request, wanted: SearchRequest) -> Results:
    task = task_of(request)
    with task.search_seconds.time():
        return await while_connected(request, task.index.search(wanted))
