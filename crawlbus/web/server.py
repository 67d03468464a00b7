"""Runs the front end until a signal comes."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from crawlbus.config.configurator import Configurator
from crawlbus.runtime.logs import say
from crawlbus.runtime.signals import GRACE_SECONDS, Stopper
from crawlbus.web.app import make_app
from crawlbus.web.auth import Gate
from crawlbus.web.listening import address_of, listen
from crawlbus.web.settings import ServeSettings
from crawlbus.web.task import Task
from crawlbus_indexer.catalog.catalog import has_catalog


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again when it has stopped, and so end with 128 + its number."""
        yield


def serve(configurator: Configurator) -> int:
    settings, stopper = configurator.service(ServeSettings), Stopper(is_service=True)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # a bad form is the client's to hear of
    with stopper.listening(), listen(settings.host, settings.port, "--port") as listener:
        task = Task(configurator, Gate(settings, listener.getsockname()[0]))
        with closing(task.index):
            _announce(task, address_of(listener))
            asyncio.run(_run(task, listener, stopper))
    say("Stopped.")
    return 0


def _announce(task: Task, address: str) -> None:
    workspace = task.workspace
    if not has_catalog(workspace):
        say(f"Task '{workspace.task}' has no index in {workspace.data} yet. Pages appear as they are crawled.")
    if task.gate.is_public and not task.gate.has_token:
        say("Only search is open. For the monitor, the form and /metrics, set CRAWLBUS_TOKEN.", "warning")
    say(f"Serving task '{workspace.task}' at {address} until Ctrl-C.")


async def _run(task: Task, listener: socket.socket, stopper: Stopper) -> None:
    config = uvicorn.Config(
        make_app(task),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _Server(config)
    stopper.attach(lambda: setattr(server, "should_exit", True))
    await server.serve([listener])
