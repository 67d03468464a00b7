"""/metrics and /healthz for a job. They are served from a thread, so they answer while the event loop is busy."""

import json
import socket
import socketserver
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crawlbus import __version__
from crawlbus.config.configurator import Configurator
from crawlbus.output import one_line
from crawlbus.runtime.settings import MonitorSettings
from crawlbus.web.auth import Gate, RefusedError, is_loopback
from crawlbus.web.listening import listen
from crawlbus.web.settings import ServeSettings
from crawlbus_shared.progress import Progress

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def gauge(name: str, meaning: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    """With a `label`, the value maps each of its values to a number."""
    return _filled(GaugeMetricFamily(f"crawlbus_{name}", meaning, labels=[label] if label else []), value)


def counter(name: str, meaning: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    return _filled(CounterMetricFamily(f"crawlbus_{name}", meaning, labels=[label] if label else []), value)


def version_metric() -> Metric:
    return gauge("info", "The running release.", {__version__: 1}, "version")


def index_metrics(documents: int, unindexed: int) -> Iterator[Metric]:
    yield gauge("documents", "Pages that a search can find now.", documents)
    yield gauge("unindexed", "Pages that are stored but not yet searchable.", unindexed)


def exposition(metrics: list[Metric]) -> bytes:
    class Fixed(Collector):
        def collect(self) -> list[Metric]:
            return metrics

    registry = CollectorRegistry()
    registry.register(Fixed())
    return generate_latest(registry)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, value: float | Mapping[str, float]) -> Metric:
    if isinstance(value, Mapping):
        for name, number in sorted(dict(value).items()):  # copied at once, since another thread writes it
            family.add_metric([one_line(name)], number)
    else:
        family.add_metric([], value)
    return family


def _waits(progress: Progress) -> list[str]:
    """A second reader of a queue is meant to wait, so that is no fault."""
    return [one_line(reason) for reason in list(progress.waiting.values()) if "stands by" not in reason]


def _job_metrics(progress: Progress) -> Iterator[Metric]:
    yield version_metric()
    yield counter("fetched", "URLs that were requested and have an outcome.", progress.fetched)
    yield counter("pages", "Of those, the pages.", progress.pages)
    yield counter("failed", "URLs that gave no usable answer.", progress.failed)
    yield counter("skipped", "URLs that gave no page.", progress.skipped, "reason")
    yield counter("changes", "Differences from the last crawl.", progress.changes, "change")
    yield gauge("queued", "URLs that wait in the frontier.", progress.queued)
    yield counter("received", "Reports that reached the indexer.", progress.received, "kind")
    yield counter("published", "Messages that the broker confirmed.", progress.published)
    yield counter("set_aside", "Messages and lines that could not be read.", progress.set_aside)
    yield gauge("waiting", "Components that stand still for a server.", len(_waits(progress)))
    if progress.documents is not None:
        yield from index_metrics(progress.documents, progress.unindexed)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, gate: Gate, progress: Progress) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.gate, self.progress = listener, gate, progress


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would drown the rest."""

    def do_GET(self) -> None:
        try:
            status, kind, body = self._answer()
        except RefusedError as refusal:
            status, kind, body = refusal.status, "application/json", json.dumps({"error": str(refusal)}).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self) -> tuple[int, str, bytes]:
        headers, progress = {name.lower(): value for name, value in self.headers.items()}, self.server.progress
        self.server.gate.check_host(headers, changes=False)
        self.server.gate.check_operator(headers)
        match self.path.partition("?")[0]:
            case "/metrics":
                return 200, CONTENT_TYPE, exposition(list(_job_metrics(progress)))
            case "/healthz":
                waits = _waits(progress)
                health = {"status": "waiting" if waits else "ok", "problems": waits}
                return 503 if waits else 200, "application/json", json.dumps(health).encode()
        raise RefusedError(404, "This port has only /metrics and /healthz.")


def _gate(configurator: Configurator, address: str) -> Gate:
    if is_loopback(address):
        return Gate(ServeSettings(), address)
    if (token := configurator.service(ServeSettings).token) is None:
        problem = "beyond loopback the metrics need a token. Set CRAWLBUS_TOKEN, or `token` in [serve]."
        raise configurator.config.mistake(("monitor", "metrics_host"), problem)
    return Gate(ServeSettings(token=token), address)


@contextmanager
def serving_metrics(configurator: Configurator) -> Iterator[None]:
    settings, progress = configurator.service(MonitorSettings), configurator.service(Progress)
    with (
        listen(settings.metrics_host, settings.metrics_port or 0, "--metrics-port") as listener,
        _Server(listener, _gate(configurator, listener.getsockname()[0]), progress) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
