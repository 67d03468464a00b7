"""Serves the search page and /api/search."""

import json
import math
import re
from collections import Counter
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from crawlbus.web.auth import RefusedError
from crawlbus.web.highlights import snippet_pieces, title_pieces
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
from crawlbus_indexer.catalog.stats import Facets
from crawlbus_indexer.search.request import MATCH_MODES, MAX_QUERY_LENGTH, SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_shared.formats import FORMAT_BY_MEDIA_TYPE
from crawlbus_shared.passwords import mask_page_text

MAX_HITS = 100
MAX_OFFSET = 10_000
_HITS_PER_PAGE = 10
_PAGE_LINKS = 5
_MAX_CHOICES = 200
_MAX_FILTER_LENGTHS = {"site": 260, "lang": 40, "type": 100}
_FILTER_VALUE = re.compile(r"[\w.:/@%~+*\[\]-]+")
_TYPES = {media_type: (entry.name, entry.label) for media_type, entry in FORMAT_BY_MEDIA_TYPE.items()}


class Menu(NamedTuple):
    name: str
    label: str
    anything: str
    chosen: str
    choices: dict[str, str]


async def search_api(request: Request) -> Response:
    if request.method == "OPTIONS":
        return Response(status_code=204)
    if "q" not in request.query_params:
        raise RefusedError(400, "Give a query, as in /api/search?q=some+words")
    limit = number_parameter(request, "limit", _HITS_PER_PAGE, 1, MAX_HITS)
    offset = number_parameter(request, "offset", 0, 0, MAX_OFFSET)
    query = text_parameter(request, "q", MAX_QUERY_LENGTH)
    results = await _search(request, query, _filters(request), limit, offset)
    if offset == 0:
        count_search(request, query, results)
    return Response(json.dumps(results.to_dict()), media_type="application/json")


async def search_page(request: Request) -> Response:
    query, filters = text_parameter(request, "q", MAX_QUERY_LENGTH).strip(), _filters(request)
    max_pages = MAX_OFFSET // _HITS_PER_PAGE
    number = number_parameter(request, "page", 1, 1, max_pages)
    facets = (await task_of(request).page_counts.get()).facets_for(groups_of(request))
    common = {"query": mask_page_text(query), "max_length": MAX_QUERY_LENGTH, "facets": facets}
    if not query:
        return render_page(request, "home.html", filters=filters, **common)
    results = await _search(request, query, filters, _HITS_PER_PAGE, (number - 1) * _HITS_PER_PAGE)
    if number == 1:
        count_search(request, query, results)
    last = min(math.ceil(results.total / _HITS_PER_PAGE), max_pages)
    if number > last > 0:  # a shared address may outlive its pages
        number, results = last, await _search(request, query, filters, _HITS_PER_PAGE, (last - 1) * _HITS_PER_PAGE)
    match = request.query_params.get("match") or None
    all_versions = 1 if flag_parameter(request, "all_versions") else None
    first_link = max(1, min(number - _PAGE_LINKS // 2, last - _PAGE_LINKS + 1))
    return render_page(
        request,
        "search.html",
        results=results,
        hits=[(hit, title_pieces(hit, query), snippet_pieces(hit)) for hit in results.hits],
        first=(number - 1) * _HITS_PER_PAGE + 1,
        number=number,
        last=last,
        numbers=range(first_link, min(first_link + _PAGE_LINKS, last + 1)),
        at_page=lambda to: relative_url(
            "", q=query, **filters, match=match, all_versions=all_versions, page=to if to > 1 else None
        ),
        filters=filters,
        all_versions=all_versions,
        menus=_menus(facets, filters),
        **common,
    )


def _filters(request: Request) -> dict[str, str]:
    filters = {
        name: text_parameter(request, name, max_length).strip() for name, max_length in _MAX_FILTER_LENGTHS.items()
    }
    for name, value in filters.items():
        if value and not (_FILTER_VALUE.fullmatch(value) and any(map(str.isalnum, value))):
            raise RefusedError(400, f"Give '{name}' one value, as in site=example.org, lang=en or type=pdf.")
    return {name: value for name, value in filters.items() if value}


async def _search(request: Request, query: str, filters: dict[str, str], limit: int, offset: int) -> Results:
    task, match = task_of(request), request.query_params.get("match") or "auto"
    if match not in MATCH_MODES:
        raise RefusedError(400, f"Give 'match' as {' or '.join(MATCH_MODES)}.")
    wanted = SearchRequest(
        query, limit, offset, filters, match, flag_parameter(request, "all_versions"), groups=groups_of(request)
    )
    with task.search_seconds.time():
        return await while_connected(request, task.index.search(wanted))


def _menus(facets: Facets, filters: dict[str, str]) -> list[Menu]:
    def choices(counts: Counter[str]) -> dict[str, str]:
        common = (value for value, _ in counts.most_common(_MAX_CHOICES))
        return {value: value for value in sorted(common) if _FILTER_VALUE.fullmatch(value)}

    types = dict(_TYPES.get(kind, (kind, kind)) for kind in choices(facets.types))
    sites = {value: facets.site_titles.get(value, value) for value in choices(facets.sites)}
    menus = []
    for name, label, anything, known in (
        ("site", "Site", "Any site", dict(sorted(sites.items(), key=lambda site: site[1].casefold()))),
        ("lang", "Language", "Any language", choices(facets.languages)),
        ("type", "Type", "Any type", types),
    ):
        chosen = filters.get(name, "")
        menus.append(Menu(name, label, anything, chosen, ({chosen: chosen} if chosen else {}) | known))
    return menus
