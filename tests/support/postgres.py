"""A private PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from support.server_process import ServerProcess, drop_root
from support.waiting import unused_port

PASSWORD = "pg-s3cret"


def _find_programs():
    """Debian keeps the server's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if initdb := shutil.which("initdb") or (debian and debian[-1]):
        return Path(initdb).resolve().parent
    raise RuntimeError(
        "These tests need a PostgreSQL server, and initdb was not found. "
        "Install it: apt install postgresql, or brew install postgresql."
    )


class Postgres:
    def __init__(self):
        self._programs = _find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="crawlbus-postgres-"))
        self._options = {"env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
        self._server = None
        self.port = unused_port()
        try:
            self._initialise()
            self._start()
        except BaseException:
            self.close()
            raise

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding="UTF8"):
        """Returns its URL."""
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return self.url(name)

    def close(self):
        if self._server:
            self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _initialise(self):
        (self._folder / "password").write_text(PASSWORD)
        self._options |= drop_root(self._folder)  # the server refuses to run as root
        flags = ["-D", "data", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        command = [self._programs / "initdb", *flags]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._options)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stdout}{done.stderr}")

    def _start(self):
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-c", "shared_buffers=16MB"]
        command = [self._programs / "postgres", *flags]
        self._server = ServerProcess(command, self._folder, self._is_ready, 60, stop_signal="QUIT", **self._options)

    def _is_ready(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True
