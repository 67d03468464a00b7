"""Serves a job's /metrics and /healthz from a thread, so that they answer while the event loop is busy."""

import json
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from crawlbus.config.configurator import Configurator
from crawlbus.runtime.metrics import CONTENT_TYPE, exposition, health_problems, job_metrics
from crawlbus.runtime.settings import MonitorSettings
from crawlbus.web.auth import AccessPolicy, RefusedError, is_loopback
from crawlbus.web.listening import listen
from crawlbus.web.settings import ServeSettings
from crawlbus_shared.progress import Progress


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, access: AccessPolicy, progress: Progress) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.access, self.progress = listener, access, progress


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since a line for every scrape would drown the other messages."""

    def do_GET(self) -> None:
        try:
            status, kind, body = self._handle_path()
        except RefusedError as refusal:
            status, kind, body = refusal.status, "application/json", json.dumps({"error": str(refusal)}).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _handle_path(self) -> tuple[int, str, bytes]:
        headers, progress = {name.lower(): value for name, value in self.headers.items()}, self.server.progress
        self.server.access.check_host(headers, is_write=False)
        self.server.access.check_operator(headers)
        match self.path.partition("?")[0]:
            case "/metrics":
                return 200, CONTENT_TYPE, exposition(list(job_metrics(progress)))
            case "/healthz":
                waits = health_problems(progress)
                health = {"status": "waiting" if waits else "ok", "problems": waits}
                return 503 if waits else 200, "application/json", json.dumps(health).encode()
        raise RefusedError(404, "This port has only /metrics and /healthz.")


def _access_policy(configurator: Configurator, address: str) -> AccessPolicy:
    if is_loopback(address):
        return AccessPolicy(ServeSettings(), address)
    if (token := configurator.service(ServeSettings).token) is None:
        problem = "beyond loopback the metrics need a token. Set CRAWLBUS_TOKEN, or `token` in [serve]."
        raise configurator.config.error(("monitor", "metrics_host"), problem)
    return AccessPolicy(ServeSettings(token=token), address)


@contextmanager
def serve_metrics(configurator: Configurator) -> Iterator[None]:
    settings, progress = configurator.service(MonitorSettings), configurator.service(Progress)
    with (
        listen(settings.metrics_host, settings.metrics_port or 0, "--metrics-port") as listener,
        _Server(listener, _access_policy(configurator, listener.getsockname()[0]), progress) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
