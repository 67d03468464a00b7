"""A private MariaDB server on loopback, with the defaults of a server that has no configuration file."""

import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pymysql

from support.server_process import ServerProcess, drop_root
from support.waiting import accepts_connections, unused_port

MAX_PACKET_BYTES = 4 * 1024 * 1024


class MariaDb:
    def __init__(self):
        path = f"{os.environ['PATH']}:/usr/sbin"
        if not shutil.which("mariadbd", path=path):
            raise RuntimeError("These tests need MariaDB: apt install mariadb-server-core, or brew install mariadb.")
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="crawlbus-mariadb-")), unused_port()
        flags = f"--no-defaults --datadir={self._folder} --socket=socket --bind-address=127.0.0.1 --port={self.port}"
        flags += f" --skip-grant-tables --max-allowed-packet={MAX_PACKET_BYTES} --innodb-log-file-size=8M"
        options = {"env": {"PATH": path}, **drop_root(self._folder)}
        self._server = ServerProcess(["mariadbd", *flags.split()], self._folder, self._is_ready, 60, **options)

    def new_database(self):
        """Returns its URL."""
        name = f"d{uuid.uuid4().hex}"
        with pymysql.connect(host="127.0.0.1", port=self.port, user="root") as connection:
            connection.cursor().execute(f"CREATE DATABASE {name} CHARACTER SET latin1")
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{name}"

    def close(self):
        self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_ready(self):
        return accepts_connections(self.port)
