"""Handles signing in and out. The token is exchanged for a cookie, so that it never appears in a URL."""

import logging
import re

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from crawlbus.web.sessions import SESSION_LIFETIME
from crawlbus.web.uploads import MAX_BODY_BYTES, read_limited_body
from crawlbus.web.views.base import form_text, render_page, session_cookie, session_of, task_of
from crawlbus_shared.errors import CrawlbusError

log = logging.getLogger(__name__)

_OWN_PAGE = re.compile(r"[a-z]+(\?[!-~]*)?")


async def sign_in(request: Request) -> Response:
    task = task_of(request)
    if task.access.sessions is None:
        return RedirectResponse("monitor", 303)
    if request.method != "POST":
        return sign_in_form(request, 200, "monitor")
    token, wanted, draft = await _read_fields(request, "token", "next", "draft")
    wanted = wanted if _OWN_PAGE.fullmatch(wanted) else "monitor"
    if not task.access.is_token(token):
        log.warning("A wrong token came from %s.", request.client.host if request.client else "a client")
        return sign_in_form(request, 401, wanted, draft, is_wrong=True)
    # After a 307 the browser posts this form again, which brings the draft to the Add page.
    response = RedirectResponse("add", 307) if draft else RedirectResponse(wanted, 303)
    is_secure = request.headers.get("origin", "").startswith("https:")  # true behind any proxy that ends TLS
    response.set_cookie(
        session_cookie(task), task.access.sessions.start(), SESSION_LIFETIME, secure=is_secure, httponly=True
    )
    return response


async def sign_in_to_add(request: Request) -> Response:
    """Answers an Add form whose session has ended. The sign-in form carries its text along."""
    (typed,) = await _read_fields(request, "urls")
    return sign_in_form(request, 401, "add", typed)


def sign_in_form(request: Request, status: int, wanted: str, draft: str = "", *, is_wrong: bool = False) -> Response:
    response = render_page(request, "sign_in.html", status, next=wanted, draft=form_text(draft), is_wrong=is_wrong)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def sign_out(request: Request) -> Response:
    task = task_of(request)
    response: Response = RedirectResponse("./", 303)
    try:
        if task.access.sessions:
            await run_in_threadpool(task.access.sessions.end, session_of(request))
    except (CrawlbusError, OSError) as error:
        log.error("A sign-out could not be stored: %s", error)
        message = "You are signed out, but that could not be stored. A copy of your cookie would work after a restart."
        response = render_page(request, "error.html", 503, code=503, message=message)
    response.delete_cookie(session_cookie(task))
    return response


async def _read_fields(request: Request, *names: str) -> list[str]:
    async with (await read_limited_body(request)).form(max_files=20, max_part_size=MAX_BODY_BYTES) as form:
        return [value if isinstance(value := form.get(name), str) else "" for name in names]
