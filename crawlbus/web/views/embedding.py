"""Serves what puts search elsewhere: the dialog for other sites, and the description for a browser's address bar."""

import json
from functools import cache

from starlette.requests import Request
from starlette.responses import Response

from crawlbus.web.rendering import render, static_file
from crawlbus.web.views.base import task_of
from crawlbus_indexer.search.request import MAX_QUERY_LENGTH

_MAX_SHORT_NAME = 16  # OpenSearch's limit


async def widget(request: Request) -> Response:
    settings = task_of(request).settings
    # A browser drops an answer for "*" if the request carried cookies.
    sends_cookies = bool(settings.groups_header) and "*" not in settings.allow_origin
    return Response(_script(sends_cookies), headers={"Cache-Control": "max-age=3600"}, media_type="text/javascript")


@cache
def _script(sends_cookies: bool) -> str:
    server = {
        "credentials": "include" if sends_cookies else "same-origin",
        "maxLength": MAX_QUERY_LENGTH,
        "css": static_file("widget.css"),
    }
    return static_file("widget.js").replace("SERVER = {}", f"SERVER = {json.dumps(server)}", 1)


async def opensearch_description(request: Request) -> Response:
    """Describes the search page. The format needs absolute URLs, so a proxy's headers count, for this asker alone."""

    def forwarded(name: str) -> str:
        return request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()

    scheme, host = "https" if forwarded("proto") == "https" else "http", forwarded("host") or request.url.netloc
    root = f"{scheme}://{host}/{forwarded('prefix').strip('/')}".rstrip("/")
    title = task_of(request).settings.title
    text = render("opensearch.xml", root=root, title=title, short_name=title[:_MAX_SHORT_NAME].strip())
    return Response(text, media_type="application/opensearchdescription+xml")
