"""Decides which requests count as searches, and shows the search log."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from crawlbus.searches.store import RETENTION_DAYS, summarize
from crawlbus.web.views.base import flag_parameter, number_parameter, render_page, task_of
from crawlbus_indexer.search.results import Results

_PERIODS = (7, 30, RETENTION_DAYS)
_MAX_ROWS = 50


def count_search(request: Request, query: str, results: Results) -> None:
    """Counts a search, given its first page of hits. A keystroke and a browser's prefetch are no searches."""
    is_finished = flag_parameter(request, "finished", default=not flag_parameter(request, "typing"))
    if is_finished and request.method == "GET" and "prefetch" not in request.headers.get("sec-purpose", ""):
        task_of(request).searches.count(query, results)


async def searches_page(request: Request) -> Response:
    task, days = task_of(request), number_parameter(request, "days", RETENTION_DAYS, 1, RETENTION_DAYS)
    await task.searches.flush()
    return render_page(
        request,
        "searches.html",
        summary=await run_in_threadpool(summarize, task.workspace, days, _MAX_ROWS),
        days=days,
        periods=_PERIODS,
        max_rows=_MAX_ROWS,
        retention=RETENTION_DAYS,
        is_enabled=task.settings.log_searches,
        problem=task.searches.problem,
    )
