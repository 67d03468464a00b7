"""Handles /metrics and /healthz of `serve`."""

from collections.abc import Iterator
from typing import Any

from prometheus_client.core import Metric
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crawlbus.diagnostics.status import reasons_in
from crawlbus.failures import explain_failure
from crawlbus.output import one_line
from crawlbus.runtime.metrics import (
    CONTENT_TYPE,
    counter,
    exposition,
    gauge,
    index_metrics,
    silence_metrics,
    version_metric,
)
from crawlbus.web.views.base import task_of
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_passwords


async def metrics(request: Request) -> Response:
    task = task_of(request)
    try:
        status = await task.status.get()
    except CrawlbusError:  # the server's own numbers are still worth having
        status = None
    found = [
        version_metric(),
        counter("http_responses", "Answers of the front end.", task.responses, "status"),
        counter("urls_added", "URLs taken by the form and the API.", task.urls_added),
        *task.search_seconds.collect(),
        gauge(
            "status_up", "Whether the frontier and the catalog could be read.", bool(status and not status["unchecked"])
        ),
        *(_status_metrics(status) if status else ()),
    ]
    return Response(exposition(found), media_type=CONTENT_TYPE)


async def health(request: Request) -> Response:
    """Reports healthy if a search can be answered, even when there is nothing to find yet."""
    try:
        await task_of(request).index.check()
    except (CrawlbusError, OSError) as error:
        problem = mask_passwords(one_line(str(explain_failure(error))))
        return JSONResponse({"status": "failing", "problems": [problem]}, 503)
    return JSONResponse({"status": "ok", "problems": []})


def _status_metrics(status: dict[str, Any]) -> Iterator[Metric]:
    frontier, index, broker = status["frontier"], status["index"] or {}, status["broker"]
    yield from index_metrics(index.get("documents", 0), index.get("unindexed", 0))
    yield gauge("urls", "URLs that have an outcome.", reasons_in(status), "reason")
    if frontier:
        yield gauge("queued", "URLs that wait in the frontier.", frontier["queued"])
        yield gauge("hosts_backing_off", "Hosts that are left alone for now.", len(frontier["backing_off"]))
        yield from silence_metrics({host["host"]: host["seconds"] for host in frontier["silent_hosts"]})
        yield gauge("crawl_failed", "Whether the last crawl ended in a failure.", bool(frontier["failures"]))
        yield gauge("last_activity_timestamp_seconds", "When a URL was last fetched.", frontier["last_activity"] or 0)
    if broker:
        yield gauge("broker_up", "Whether the broker answers.", "error" not in broker)
        if "error" not in broker:
            depths = {queue: broker[queue] for queue in ("urls", "documents", "dead_letters")}
            yield gauge("queue_depth", "Messages that wait on the broker.", depths, "queue")
