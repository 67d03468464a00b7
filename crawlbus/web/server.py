"""Runs the front end until a signal comes."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from crawlbus.config.configurator import Configurator
from crawlbus.runtime.logs import log_message
from crawlbus.runtime.signals import GRACE_TIMEOUT, StopHandler
from crawlbus.web.app import create_app
from crawlbus.web.auth import AccessPolicy
from crawlbus.web.listening import address_of, listen
from crawlbus.web.sessions import Sessions
from crawlbus.web.settings import ServeSettings
from crawlbus.web.task import TaskContext
from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_shared.workspace import Workspace


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to StopHandler. uvicorn would raise them again, and exit with 128 + the number."""
        yield


def serve(configurator: Configurator) -> int:
    settings, stop_handler = configurator.service(ServeSettings), StopHandler(is_service=True)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # a bad form is the client's to hear of
    with stop_handler.installed(), listen(settings.host, settings.port, "--port") as listener:
        sessions = Sessions(settings.token, configurator.service(Workspace)) if settings.token else None
        task = TaskContext(configurator, AccessPolicy(settings, listener.getsockname()[0], sessions))
        _announce(task, address_of(listener))
        asyncio.run(_run(task, listener, stop_handler))
    log_message("Stopped.")
    return 0


def _announce(task: TaskContext, address: str) -> None:
    workspace = task.workspace
    if not has_catalog(workspace):
        log_message(f"Task '{workspace.task}' has no index in {workspace.data} yet. Pages appear as they are crawled.")
    if task.access.is_public and not task.access.has_token:
        log_message("Only search is open. For the monitor, the form and /metrics, set CRAWLBUS_TOKEN.", "warning")
    elif task.settings.groups_header and not task.access.has_token:
        risk = "A proxy's visitors may pass for the operator, who sees restricted pages."
        log_message(f"{risk} Set CRAWLBUS_TOKEN or --server-name.", "warning")
    log_message(f"Serving task '{workspace.task}' at {address} until Ctrl-C.")


async def _run(task: TaskContext, listener: socket.socket, stop_handler: StopHandler) -> None:
    config = uvicorn.Config(
        create_app(task),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_TIMEOUT,
    )
    server = _Server(config)
    stop_handler.attach(lambda: setattr(server, "should_exit", True))
    async with asyncio.TaskGroup() as background:
        background.create_task(task.searches.run())
        await server.serve([listener])
        task.searches.stop()
