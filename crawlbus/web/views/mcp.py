"""Serves /mcp, the Model Context Protocol over streamable HTTP."""

import asyncio
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from crawlbus.web.auth import RefusedError
from crawlbus.web.task import TaskContext
from crawlbus.web.views.base import groups_of, task_of, while_connected

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

_MAX_BODY = 65_536


async def mcp(request: Request) -> Response:
    """Answers one message. No session is kept, so each is answered for whoever sent it."""
    if find_spec("mcp") is None:
        raise RefusedError(501, 'This needs the extra mcp. In the crawlbus folder, run: pip install ".[mcp]"')
    server = await run_in_threadpool(_server_for, task_of(request))
    from mcp.server.transport_security import TransportSecuritySettings

    from crawlbus.mcp.tools import asker_groups

    server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=_MAX_BODY,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # checked for all routes
    )
    manager = server.session_manager
    received, sent = asyncio.Queue[Message](), list[Message]()
    received.put_nowait({"type": "http.request", "body": await _read_body(request)})

    async def keep(message: Message) -> None:
        sent.append(message)

    async def answer() -> None:
        async with manager.run():
            await manager.handle_request(request.scope, received.get, keep)

    asker_groups.set(groups_of(request))
    await while_connected(request, answer())  # the SDK would notice a disconnect only in the newest protocol
    headers = {name.decode(): value.decode() for name, value in sent[0]["headers"]}
    return Response(b"".join(message.get("body", b"") for message in sent[1:]), sent[0]["status"], headers)


async def _read_body(request: Request) -> bytes:
    """Reads no more than the SDK needs to refuse a body that is too large."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY:
            break
    return bytes(body)


@cache
def _server_for(task: TaskContext) -> "MCPServer":
    from crawlbus.mcp.tools import create_server  # takes a second, which most servers never need

    return create_server(task.index, task.settings.title, shows_causes=False, searches=task.searches)
