"""A web server on loopback whose pages a test declares inline."""

import contextlib
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple


class Visit(NamedTuple):
    path: str
    headers: object  # looked up without regard to case
    time: float
    body: bytes | None = None  # of a POST


class Answer:
    """A body is text (where ORIGIN stands for the site's address), bytes, or an iterator of bytes to stream."""

    def __init__(self, body="", status=200, content_type="text/html; charset=utf-8", headers=None):
        self.body, self.status = body, status
        self.headers = ({"Content-Type": content_type} if content_type else {}) | (headers or {})


def moved(target, status=301, **headers):
    return Answer(status=status, headers={"Location": target} | {k.replace("_", "-"): v for k, v in headers.items()})


def text(body):
    return Answer(body, content_type="text/plain")


def anchors(*targets):
    return "<ul>" + "".join(f'<li><a href="{target}">next</a></li>' for target in targets) + "</ul>"


def tree(size, word="common"):
    """Routes for / and /n1 … /n{size-1}, four links to a page. Each holds `word` and its own "tokenN"."""
    paths = ["/"] + [f"/n{number}" for number in range(1, size)]
    return {
        path: f"<title>Node {n}</title><p>{word} token{n}</p>{anchors(*paths[4 * n + 1 : 4 * n + 5])}"
        for n, path in enumerate(paths)
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # tests kill clients
            super().handle()

    def do_POST(self):
        self.do_GET(self.rfile.read(int(self.headers.get("Content-Length", 0))))

    def do_GET(self, posted=None):
        site = self.server
        answer = site.answer(Visit(self.path, self.headers, time.monotonic(), posted))
        body = answer.body.replace("ORIGIN", site.url).encode() if isinstance(answer.body, str) else answer.body
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value.replace("ORIGIN", site.url))
        if not isinstance(body, bytes):
            self.send_header("Connection", "close")
        elif "Content-Length" not in answer.headers:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        for piece in (body,) if isinstance(body, bytes) else body:
            self.wfile.write(piece)


class Website(socketserver.ThreadingTCPServer):
    """`routes` maps a path to HTML, an Answer, or a function from a Visit to either. `fallback` takes the rest."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, routes=None, fallback=None, latency=0.0, tls=None, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes, self.fallback, self.latency = dict(routes or {}), fallback, latency
        self.visits = []
        self.host = "{}:{}".format(*self.server_address)
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    @property
    def fetched(self):
        """The paths asked for, in order, without robots.txt and sitemap.xml."""
        return [visit.path for visit in self.visits if not _is_probe(visit.path)]

    def answer(self, visit):
        self.visits.append(visit)
        time.sleep(self.latency)
        route = self.routes.get(visit.path, None if _is_probe(visit.path) else self.fallback)
        found = route(visit) if callable(route) else route
        if found is None:
            return Answer("no such page", 404)
        return Answer(found) if isinstance(found, str | bytes) else found

    def stop(self):
        self.shutdown()
        self.server_close()


def _is_probe(path):
    return path.rpartition("/")[2] in ("robots.txt", "sitemap.xml")
