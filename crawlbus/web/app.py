"""Defines the routes, and applies access checks, error handling and security headers to every request."""

import logging
import time
from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from crawlbus.failures import explain_failure
from crawlbus.output import one_line
from crawlbus.web.auth import RefusedError
from crawlbus.web.rendering import STATIC_TYPES, static_file
from crawlbus.web.task import TaskContext
from crawlbus.web.views import add, embedding, graph, health, mcp, monitor, openapi, pages, search, searches, sign_in
from crawlbus.web.views.base import is_operator, render_page, session_of, task_of
from crawlbus_indexer.search.pool import SearchTimeoutError
from crawlbus_shared.passwords import mask_passwords

log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]

_CROSS_ORIGIN_PATHS = ("/api/search", "/api/page", "/api/openapi.json")
_CLIENT_GONE = 499  # as nginx logs it
_ERROR_LOG_INTERVAL = 60
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # the sites behind the hits do not learn the query
    "Cache-Control": "private, no-cache",
}


def create_app(task: TaskContext) -> Starlette:
    def route(path: str, handler: Handler, *methods: str, is_open: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            return await _handle(request, handler, is_open)

        return Route(path, endpoint, methods=methods or ["GET"])

    routes = [
        route("/", search.search_page, is_open=True),
        route("/api/search", search.search_api, "GET", "OPTIONS", is_open=True),
        route("/api/page", pages.page_api, "GET", "OPTIONS", is_open=True),
        route("/api/openapi.json", openapi.openapi, is_open=True),
        route("/mcp", mcp.mcp, "POST", is_open=True),
        route("/widget.js", embedding.widget, is_open=True),
        route("/opensearch.xml", embedding.opensearch_description, is_open=True),
        route("/static/{name}", _static, is_open=True),
        route("/login", sign_in.sign_in, "GET", "POST", is_open=True),
        route("/logout", sign_in.sign_out, "POST", is_open=True),
        route("/monitor", monitor.monitor_page),
        route("/broken", monitor.broken_links_page),
        route("/why", monitor.why_page),
        route("/searches", searches.searches_page),
        route("/add", add.add_page, "GET", "POST"),
        route("/api/urls", add.add_api, "POST"),
        route("/tree", graph.tree_page),
        route("/graph", graph.graph_page),
        route("/metrics", health.metrics),
        route("/healthz", health.health),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
    app.router.redirect_slashes = False  # its redirects are built from the Host header
    app.state.task, app.state.last_failure = task, ("", 0.0)
    return app


async def _handle(request: Request, handler: Handler, is_open: bool) -> Response:
    task, is_post = task_of(request), request.method == "POST"
    try:
        task.access.check_host(request.headers, is_write=is_post and handler is not mcp.mcp)
        if is_post:
            task.access.check_origin(request.headers)
        if is_post and handler is add.add_page and task.access.has_token and not is_operator(request):
            handler = sign_in.sign_in_to_add
        elif not is_open:
            task.access.check_operator(request.headers, session_of(request))
        response = await handler(request)
    except RefusedError as refusal:
        response = _error_response(request, refusal.status, str(refusal))
    except ClientDisconnect:
        response = Response(status_code=_CLIENT_GONE)
    except SearchTimeoutError as error:
        response = _error_response(request, 503, str(error))
    except HTTPException as error:
        response = _error_response(request, 400, f"The form cannot be read. {error.detail}")
    except Exception as error:
        response = _exception_response(request, error)
    if task.access.has_token and is_operator(request):  # or Back would show the page after signing out
        response.headers.setdefault("Cache-Control", "private, no-store")
    for name, value in (_HEADERS | _cross_origin_headers(request)).items():
        response.headers.setdefault(name, value)
    if task.settings.groups_header:
        response.headers.add_vary_header(task.settings.groups_header)
    task.responses[str(response.status_code)] += 1
    return response


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    headers = error.headers or {}

    async def refuse(request: Request) -> Response:
        raise RefusedError(error.status_code, f"Use {headers['Allow']} here." if headers else "There is no such page.")

    response = await _handle(request, refuse, is_open=True)
    response.headers.update(headers)
    return response


async def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in STATIC_TYPES:
        raise RefusedError(404, "There is no such file.")
    return Response(static_file(name), headers={"Cache-Control": "max-age=86400"}, media_type=STATIC_TYPES[name])


def _cross_origin_headers(request: Request) -> dict[str, str]:
    settings, origin = task_of(request).settings, request.headers.get("origin")
    allowed = settings.allow_origin
    if request.scope["path"] not in _CROSS_ORIGIN_PATHS or not allowed:
        return {}
    if "*" not in allowed and origin not in allowed:
        return {"Vary": "Origin"}
    headers = {"Vary": "Origin", "Access-Control-Allow-Headers": "*"}
    if origin in allowed and settings.groups_header:  # the sign-in proxy needs the visitor's cookie
        return headers | {"Access-Control-Allow-Origin": str(origin), "Access-Control-Allow-Credentials": "true"}
    return headers | {"Access-Control-Allow-Origin": "*" if "*" in allowed else str(origin)}


def _exception_response(request: Request, error: Exception) -> Response:
    if (failure := explain_failure(error)) is None:
        log.error("%s failed.", request.scope["path"], exc_info=error)
        return _error_response(request, 500, "Something went wrong. The server's log has the cause.")
    logged, logged_at = request.app.state.last_failure
    if logged != str(failure) or time.monotonic() > logged_at + _ERROR_LOG_INTERVAL:
        log.error("%s", failure)
        request.app.state.last_failure = str(failure), time.monotonic()
    # The cause names folders and servers.
    return _error_response(
        request, 503, str(failure) if is_operator(request) else "Search is out of order. Try again later."
    )


def _error_response(request: Request, status: int, message: str) -> Response:
    path, message = request.scope["path"], mask_passwords(message)
    if path.startswith("/api/") or path in ("/metrics", "/healthz", "/mcp"):
        response: Response = JSONResponse({"error": one_line(message)}, status)
    elif status == 401:
        query = mask_passwords(request.scope["query_string"].decode("latin-1"))
        response = sign_in.sign_in_form(request, 401, path[1:] + f"?{query}" * bool(query))
    else:
        response = render_page(request, "error.html", status, code=status, message=message)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
