"""A private PostgreSQL server on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from support.waiting import eventually, unused_port

PASSWORD = "pg-s3cret"
# Stops the server when its standard input closes, as it does when the tests end in any way.
_TETHER = 'exec 3<&0; "$@" </dev/null 3<&- & read _ <&3; kill -s QUIT $!; wait'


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
        self._options = {"cwd": self._folder, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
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

    def new_database(self):
        """Returns its URL."""
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        if self._server:
            self._server.stdin.close()
            try:
                self._server.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(self._server.pid, signal.SIGKILL)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _initialise(self):
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # the server refuses to run as root
            user = pwd.getpwnam("nobody")
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                os.chown(path, user.pw_uid, user.pw_gid)
        flags = ["-D", "data", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        done = subprocess.run([self._programs / "initdb", *flags], capture_output=True, text=True, **self._options)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stdout}{done.stderr}")

    def _start(self):
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-c", "shared_buffers=16MB"]
        with (self._folder / "output").open("wb") as output:
            self._server = subprocess.Popen(
                ["sh", "-c", _TETHER, "sh", self._programs / "postgres", *flags],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **self._options,
            )
        try:
            eventually(self._answers, timeout=60)
        except AssertionError:
            raise RuntimeError(f"PostgreSQL did not start:\n{(self._folder / 'output').read_text()}") from None

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True
