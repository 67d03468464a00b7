"""Handles the monitor, the list of broken links, and the `why` page."""

import time
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from crawlbus.diagnostics.status import broken_links_in, reasons_in
from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus.diagnostics.why import explain
from crawlbus.web.auth import RefusedError
from crawlbus.web.plot import SPANS
from crawlbus.web.views.base import number_parameter, render_page, task_of, text_parameter
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.passwords import mask_passwords

_MAX_URL_LENGTH = 4096
_MAX_HOSTS = 50
_REASON_DESCRIPTIONS = {
    "indexed": "a search can find it",
    "scope": "outside the seeds' directories",
    "depth": "too many links from a seed",
    "filtered": "refused by a rule",
    "robots": "forbidden by robots.txt",
    "noindex": "the page asks to stay out",
    "redirect": "leads to another URL",
    "duplicate": "a copy of another page",
    "not-found": "there is no such page",
    "too-large": "over the size limit",
    "unsupported": "a type that is not read",
    "failed": "no usable answer",
    "removed": "taken out",
}


async def monitor_page(request: Request) -> Response:
    task, span = task_of(request), number_parameter(request, "span", min(SPANS), min(SPANS), max(SPANS))
    if span not in SPANS:
        raise RefusedError(400, f"Give 'span' one of {', '.join(map(str, SPANS))}.")
    status, now = await task.status.get(), time.time()
    hosts = _hosts(status)
    return render_page(
        request,
        "monitor.html",
        **status,
        now=now,
        span=span,
        spans=SPANS,
        plot=await task.plots[span].get(),
        hosts=hosts[:_MAX_HOSTS],
        more_hosts=len(hosts[_MAX_HOSTS:]),
        reasons=reasons_in(status).most_common(),
        meanings=_REASON_DESCRIPTIONS,
        failures=await task.failures.get(),
        broken=broken_links_in(status),
    )


async def broken_links_page(request: Request) -> Response:
    links, is_complete = await task_of(request).broken_links.get()
    return render_page(request, "broken.html", links=links, is_complete=is_complete)


async def why_page(request: Request) -> Response:
    typed = text_parameter(request, "url", _MAX_URL_LENGTH).strip()
    try:
        urls = candidate_urls(typed) if typed else []
    except ConfigError as error:
        return render_page(request, "why.html", 400, typed=mask_passwords(typed), answer=None, problem=str(error))
    answer = await run_in_threadpool(explain, task_of(request).configurator, urls) if urls else None
    return render_page(
        request,
        "why.html",
        typed=mask_passwords(typed),
        answer=answer,
        problem=None,
        now=time.time(),
        meanings=_REASON_DESCRIPTIONS,
    )


def _hosts(status: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the hosts' rows: first those that are silent or backing off, then the busiest."""
    if not (frontier := status["frontier"]):
        return [{"host": host, "done": pages} for host, pages in (status["index"] or {}).get("hosts", {}).items()]
    pauses = {pause["host"]: pause for pause in frontier["backing_off"]}
    silences = {host["host"]: host["seconds"] for host in frontier["silent_hosts"]}
    hosts = [
        host | {"pause": pauses.get(host["host"]), "silence": silences.get(host["host"])} for host in frontier["hosts"]
    ]
    return sorted(
        hosts,
        key=lambda host: (not (host["pause"] or host["silence"]), -host["queued"], -host["done"] - host["failed"]),
    )
