"""Handles the form for adding URLs, and /api/urls."""

import logging
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crawlbus import output
from crawlbus.diagnostics.removed import describe_removed
from crawlbus.web.auth import RefusedError
from crawlbus.web.destinations import describe_destination, submit_urls
from crawlbus.web.task import TaskContext
from crawlbus.web.uploads import MAX_BODY_BYTES, MAX_URLS, SeedList, read_limited_body
from crawlbus.web.views.base import form_text, render_page, task_of
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_passwords

log = logging.getLogger(__name__)

_NO_URL = "That holds no URL to add. Put one on each line, such as https://example.org/docs/"
_Lists = list[tuple[bytes, str]]  # the content of each, and its name if it is a file


async def add_page(request: Request) -> Response:
    task, status, typed = task_of(request), 200, ""
    answer: dict[str, Any] = {}
    if request.method == "POST":
        try:
            form = await read_limited_body(request)
            lists = await _lists_in_form(form)
            typed = str((await form.form()).get("draft", ""))  # from the sign-in form: shown again, and not added
            if not typed:
                typed = "\n".join(content.decode() for content, name in lists if not name)
                answer = await _add(task, lists)
            status = 400 if "error" in answer else 200
        except (RefusedError, CrawlbusError) as error:
            answer, status = (
                {"error": mask_passwords(str(error))},
                error.status if isinstance(error, RefusedError) else 503,
            )
    return render_page(
        request,
        "add.html",
        status,
        answer=answer,
        typed=form_text("" if answer.get("added") else typed),
        fetched_by=answer.get("fetched_by") or (await describe_destination(task)).description,
        max_bytes=MAX_BODY_BYTES,
        max_urls=MAX_URLS,
    )


async def add_api(request: Request) -> Response:
    request = await read_limited_body(request)
    kind, body = request.headers.get("content-type", "").lower(), await request.body()
    # curl calls any body a form.
    is_form = kind.startswith("multipart/form-data") or ("urlencoded" in kind and body.startswith((b"urls=", b"url=")))
    answer = await _add(task_of(request), await _lists_in_form(request) if is_form else [(body, "")])
    return JSONResponse(answer, 400 if "error" in answer else 202)


async def _lists_in_form(request: Request) -> _Lists:
    lists = []
    async with request.form(max_files=20, max_fields=MAX_URLS, max_part_size=MAX_BODY_BYTES) as form:
        for name, value in form.multi_items():
            if not isinstance(value, str):
                lists.append((await value.read(), output.one_line(value.filename or "the file")[:200]))
            elif name in ("urls", "url"):
                lists.append((value.encode(errors="replace"), ""))
    return [(content, name) for content, name in lists if content.strip()]


async def _add(task: TaskContext, lists: _Lists) -> dict[str, Any]:
    seeds = SeedList(task.fetcher.exclude)
    for content, name in lists:
        await run_in_threadpool(seeds.read, content, name)
    answer = {"added": len(seeds.urls), "skipped": seeds.skipped, "problems": seeds.problems}
    if removed := await run_in_threadpool(describe_removed, task.configurator(), list(seeds.urls)):
        answer["problems"] = removed + seeds.problems
    if not seeds.urls:
        return answer | {"error": _NO_URL}
    await submit_urls(task, list(seeds.urls))
    kind, has_fetcher, description = await describe_destination(task)
    log.info("Added %s to the %s.", output.count(len(seeds.urls), "URL"), kind)
    return answer | {"destination": kind, "fetcher_running": has_fetcher, "fetched_by": description}
