"""A private Redis server, and a relay that can lose its answers."""

import contextlib
import shutil
import socket
import tempfile
import threading
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from support.server_process import ServerProcess
from support.waiting import unused_port


class Redis:
    """`options` are further arguments of redis-server."""

    def __init__(self, *options, password=None, host="127.0.0.1"):
        if not shutil.which("redis-server"):
            raise RuntimeError("These tests need redis-server: apt install redis-server, or brew install redis.")
        self.host, self.port, self._password = host, unused_port(), password
        self.url = f"redis://{f':{password}@' if password else ''}{host}:{self.port}/0"
        self.folder = Path(tempfile.mkdtemp(prefix="crawlbus-redis-"))
        self._socket = self.folder / "socket"
        self._command = ["redis-server", "--bind", host, "--port", self.port, "--unixsocket", self._socket]
        # With the default, a write waits in memory while a sync is under way, and a kill would lose it.
        self._command += ["--appendonly", "yes", "--appendfsync", "no"]
        self._command += ["--save", "", "--requirepass", password or "", *options]
        self.start()

    def start(self):
        self._server = ServerProcess(self._command, self.folder, self._is_ready)

    def kill(self):
        self._server.stop()  # with SIGKILL, and the port is free when this returns

    def restart(self):
        self.kill()
        self.start()

    def ask(self, *command):
        path, once = str(self._socket), Retry(NoBackoff(), 0)
        with redis.Redis(unix_socket_path=path, password=self._password, retry=once, protocol=2) as client:
            return client.execute_command(*command)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_ready(self):
        with contextlib.suppress(redis.RedisError):
            return self.ask("PING")


class Relay:
    """Stands before a Redis. It counts round trips, can break the connection at a commit, and can change `server`."""

    def __init__(self, server):
        self.server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        self.round_trips = 0
        self.lose = None  # "request" or "reply"
        self.lost_request = None
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection((self.server.host, self.server.port)) as server,
        ):
            muted = threading.Event()
            answering = threading.Thread(target=self._answer, args=[server, client, muted], daemon=True)
            answering.start()
            while request := client.recv(1 << 20):
                self.round_trips += 1
                if self.lose and b"\r\ncommit\r\n" in request:
                    what, self.lose, self.lost_request = self.lose, None, request
                    muted.set()
                    if what == "reply":
                        server.sendall(request)
                        answering.join()
                    break
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _answer(server, client, muted):
        with contextlib.suppress(OSError):
            while (reply := server.recv(1 << 20)) and not muted.is_set():
                client.sendall(reply)
