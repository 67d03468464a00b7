"""Provides what every view needs: the task, checked parameters and page rendering."""

import asyncio
import hashlib
from collections.abc import Awaitable
from typing import Any, TypeVar

from markupsafe import Markup, escape
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse

from crawlbus.output import clean
from crawlbus.web.auth import RefusedError
from crawlbus.web.rendering import render
from crawlbus.web.task import TaskContext
from crawlbus_shared.passwords import mask_passwords

T = TypeVar("T")


def task_of(request: Request) -> TaskContext:
    task: TaskContext = request.app.state.task
    return task


def session_cookie(task: TaskContext) -> str:
    """Returns the session cookie's name. It depends on the task, since a host's ports share their cookies."""
    return f"crawlbus-{hashlib.sha256(bytes(task.workspace.folder.absolute())).hexdigest()[:8]}"


def session_of(request: Request) -> str:
    return request.cookies.get(session_cookie(task_of(request)), "")


def is_operator(request: Request) -> bool:
    return task_of(request).access.is_operator(request.headers, session_of(request))


def groups_of(request: Request) -> frozenset[str]:
    """Returns the asker's groups. There are none unless a trusted proxy names them, even for the operator."""
    task = task_of(request)
    if not (task.settings.groups_header and request.client and task.access.is_trusted_proxy(request.client.host)):
        return frozenset()
    listed = ",".join(request.headers.getlist(task.settings.groups_header)).encode("latin-1").decode(errors="replace")
    return frozenset(filter(None, map(str.strip, listed.split(","))))


def text_parameter(request: Request, name: str, max_length: int) -> str:
    text = request.query_params.get(name, "")
    if len(text) > max_length:
        raise RefusedError(400, f"'{name}' has {len(text):,} characters. Shorten it to {max_length:,}.")
    return text


def number_parameter(request: Request, name: str, default: int, minimum: int, maximum: int) -> int:
    text = request.query_params.get(name, "").strip() or str(default)
    if not (text.isdecimal() and len(text) < 20 and minimum <= int(text) <= maximum):
        raise RefusedError(400, f"Give '{name}' a whole number from {minimum} to {maximum:,}.")
    return int(text)


def flag_parameter(request: Request, name: str, default: bool = False) -> bool:
    value = request.query_params.get(name, "").lower()
    if value not in ("", "0", "1", "false", "true"):
        raise RefusedError(400, f"Give '{name}' as 1 or 0.")
    return value in ("1", "true") if value else default


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Awaits work that reads no more of the request, and cancels it when the client has gone."""

    async def disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    job, gone = asyncio.ensure_future(work), asyncio.ensure_future(disconnect())
    try:
        await asyncio.wait([job, gone], return_when=asyncio.FIRST_COMPLETED)
        if not job.done():
            raise ClientDisconnect
        return job.result()
    finally:
        job.cancel()
        gone.cancel()


def form_text(text: str) -> Markup:
    """Escapes typed text for a form's field. Unlike other printed values, it keeps its line breaks."""
    return escape(mask_passwords(clean(text.replace("\r\n", "\n"))))


def render_page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    task = task_of(request)
    html = render(
        template,
        brand=task.settings.title,
        task_name=task.workspace.task,
        root="../" * (request.scope["path"].count("/") - 1),
        is_operator=is_operator(request),
        has_token=task.access.has_token,
        **values,
    )
    return HTMLResponse(html.encode(errors="replace"), status)
