"""A private OpenSearch node on loopback, and a proxy to put in front of it."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support.server_process import ServerProcess, drop_root
from support.waiting import unused_port

_LIGHT_JAVA = "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch"
_SETTINGS = """
discovery.type: single-node
network.host: 127.0.0.1
http.port: {port}
transport.port: {transport_port}
cluster.routing.allocation.disk.threshold_enabled: false
"""


def _find_home():
    named, script = os.environ.get("OPENSEARCH_HOME"), shutil.which("opensearch")
    home = Path(named) if named else script and Path(script).resolve().parent.parent
    for candidate in (home, home / "libexec" / "opensearch") if home else ():
        if (candidate / "modules").is_dir():
            return candidate.resolve()
    raise RuntimeError(
        f"These tests need OpenSearch, and {f'{named} holds none' if named else 'it is not on the PATH'}. Install it "
        "(micromamba create -p PREFIX -c conda-forge opensearch) and set OPENSEARCH_HOME to PREFIX/libexec/opensearch."
    )


def _request(port, method, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


class OpenSearch:
    def __init__(self):
        self._installed = _find_home()
        self.port = unused_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._home = Path(tempfile.mkdtemp(prefix="crawlbus-opensearch-"))
        self._node = None
        try:
            self._copy_installation()
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self):
        conda_java = self._installed.parent.parent / "lib" / "jvm"
        java = next(filter(Path.is_dir, (self._installed / "jdk", conda_java)), os.environ.get("JAVA_HOME", ""))
        env = {"PATH": os.environ["PATH"], "JAVA_HOME": str(java), "OPENSEARCH_JAVA_OPTS": _LIGHT_JAVA}
        env["OPENSEARCH_TMPDIR"] = str(self._home / "tmp")
        command = [self._home / "bin" / "opensearch"]
        self._node = ServerProcess(command, self._home, self._is_ready, timeout=240, env=env, **self._user)

    def kill(self):
        self._node.kill()

    def close(self):
        if self._node:
            self.kill()
        shutil.rmtree(self._home, ignore_errors=True)

    def ask(self, method, path, body=None):
        status, answer = _request(self.port, method, path, body and json.dumps(body))
        assert status == 200, answer
        return json.loads(answer)

    def indices(self, task):
        """The aliases of each index of a task."""
        return {name: set(about["aliases"]) for name, about in self.ask("GET", f"/crawlbus-{task}-*/_alias").items()}

    def _copy_installation(self):
        """A copy that the node may write to, without the modules and plugins that only slow its start."""
        for part in (
            "agent",
            "bin",
            "config",
            "lib",
            "modules/analysis-common",
            "modules/lang-painless",
            "modules/transport-netty4",
        ):
            if (self._installed / part).is_dir():
                shutil.copytree(self._installed / part, self._home / part)
        for part in ("extensions", "logs", "plugins", "tmp"):
            (self._home / part).mkdir()
        settings = _SETTINGS.format(port=self.port, transport_port=unused_port())
        (self._home / "config" / "opensearch.yml").write_text(settings)
        self._user = drop_root(self._home)  # the node refuses to run as root

    def _is_ready(self):
        try:
            return _request(self.port, "GET", "/_cluster/health?wait_for_status=yellow&timeout=1s")[0] == 200
        except (OSError, http.client.HTTPException):
            return False


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # tests kill clients
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.command, self.path, body, self.headers.get("Authorization"))
        if status is None:
            self.close_connection = True
            return
        self.send_response_only(status)
        self.send_header("Content-Length", len(answer))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_DELETE = relay


class Proxy(socketserver.ThreadingTCPServer):
    """`on_bulk(body, forward)` may answer a bulk request itself, with a status and a body. No status hangs up."""

    daemon_threads = True

    def __init__(self, node, credentials=None, tls=None, prefix=""):
        super().__init__(("127.0.0.1", 0), _Relay)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self._node, self._prefix = node, prefix
        self._authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}{prefix}"
        self.is_away, self.bulk_sizes, self.authorizations = False, [], set()
        self.on_bulk = lambda body, forward: forward(body)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def answer(self, method, path, body, authorization):
        self.authorizations.add(authorization)
        if self.is_away:
            return None, b""
        if self._authorization and authorization != self._authorization:
            return 401, b"Unauthorized"
        if not path.startswith(self._prefix):
            return 404, b"Not found"

        def forward(body):
            return _request(self._node.port, method, path.removeprefix(self._prefix), body or None)

        if "/_bulk" not in path:
            return forward(body)
        self.bulk_sizes.append(len(body))
        return self.on_bulk(body, forward)

    def stop(self):
        self.shutdown()
        self.server_close()
