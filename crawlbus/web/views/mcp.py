"""Serves /mcp, the Model Context Protocol over streamable HTTP."""

from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message

from crawlbus.web.auth import RefusedError
from crawlbus.web.task import TaskContext
from crawlbus.web.views.base import groups_of, task_of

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
        json_cancel_on_disconnect=True,
        stateless_http=True,
        max_request_body_size=_MAX_BODY,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # checked for all routes
    )
    manager, sent = server.session_manager, list[Message]()

    async def keep(message: Message) -> None:
        sent.append(message)

    asker_groups.set(groups_of(request))
    async with manager.run():
        await manager.handle_request(request.scope, request.receive, keep)
    if not sent:
        raise ClientDisconnect
    headers = {name.decode(): value.decode() for name, value in sent[0]["headers"]}
    return Response(b"".join(message.get("body", b"") for message in sent[1:]), sent[0]["status"], headers)


@cache
def _server_for(task: TaskContext) -> "MCPServer":
    from crawlbus.mcp.tools import create_server  # takes a second, which most servers never need

    return create_server(task.index, task.settings.title, shows_causes=False, searches=task.searches)
