"""Serves /api/page, the stored text of an indexed page."""

import json

from starlette.requests import Request
from starlette.responses import Response

from crawlbus.web.auth import RefusedError
from crawlbus.web.views.base import groups_of, task_of, text_parameter, while_connected
from crawlbus_indexer.search.request import MAX_URL_LENGTH


async def page_api(request: Request) -> Response:
    if request.method == "OPTIONS":
        return Response(status_code=204)
    if not (url := text_parameter(request, "url", MAX_URL_LENGTH)):
        raise RefusedError(400, "Give a page, as in /api/page?url=https://example.org/")
    if (document := await while_connected(request, task_of(request).index.read(url, groups_of(request)))) is None:
        raise RefusedError(404, "That URL is not in the index.")
    return Response(json.dumps(document.to_dict()), media_type="application/json")
