"""Handles signing in and out. The token is exchanged for a cookie, so that it never appears in a URL."""

import logging
import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from crawlbus.web.auth import SESSION_LIFETIME
from crawlbus.web.uploads import read_limited_body
from crawlbus.web.views.base import render_page, session_cookie, task_of

log = logging.getLogger(__name__)

_MAX_FORM_BYTES = 64 * 1024
_OWN_PAGE = re.compile(r"[a-z]+(\?[!-~]*)?")


async def sign_in(request: Request) -> Response:
    task = task_of(request)
    if not task.access.has_token:
        return RedirectResponse("monitor", 303)
    if request.method != "POST":
        return render_page(request, "sign_in.html", next="monitor", is_wrong=False)
    async with (await read_limited_body(request, _MAX_FORM_BYTES)).form(max_files=0) as form:
        token, wanted = str(form.get("token", "")), str(form.get("next", ""))
    wanted = wanted if _OWN_PAGE.fullmatch(wanted) else "monitor"
    if not task.access.is_token(token):
        log.warning("A wrong token came from %s.", request.client.host if request.client else "a client")
        return render_page(request, "sign_in.html", 401, next=wanted, is_wrong=True)
    response = RedirectResponse(wanted, 303)
    is_secure = request.headers.get("origin", "").startswith("https:")  # true behind any proxy that ends TLS
    response.set_cookie(
        session_cookie(task), task.access.new_session(), SESSION_LIFETIME, secure=is_secure, httponly=True
    )
    return response


async def sign_out(request: Request) -> Response:
    response = RedirectResponse("./", 303)
    response.delete_cookie(session_cookie(task_of(request)))
    return response
