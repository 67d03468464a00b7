"""A private DokuWiki on loopback: Debian's package, under PHP's own web server, with one user."""

import hashlib
import os
import re
import shutil
import socket
import tempfile
import time
from pathlib import Path

from support.server_process import ServerProcess
from support.waiting import unused_port

USER, PASSWORD = "reader", "doku-s3cret"

_CODE = Path("/usr/share/dokuwiki")
_DATA_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp"
_SETTINGS = """<?php
$conf['title'] = 'Team wiki';
$conf['savedir'] = '{folder}/data';
$conf['useacl'] = 1;
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
"""


class DokuWiki:
    """With `private`, every page needs a sign-in."""

    def __init__(self, private=False):
        if not (_CODE.is_dir() and shutil.which("php")):
            raise RuntimeError("These tests need DokuWiki. Install it: apt install dokuwiki php-cli.")
        self._port = unused_port()
        self.host = f"127.0.0.1:{self._port}"
        self.url = f"http://{self.host}"
        self._folder = folder = Path(tempfile.mkdtemp(prefix="crawlbus-dokuwiki-"))
        for name in _DATA_FOLDERS.split():
            (folder / "data" / name).mkdir(parents=True)
        (folder / "prepend.php").write_text(f"<?php define('DOKU_CONF', '{folder}/');")
        (folder / "local.php").write_text(_SETTINGS.format(folder=folder))
        (folder / "acl.auth.php").write_text(f"* @ALL {0 if private else 8}\n* @user 8\n")
        digest = hashlib.sha1(PASSWORD.encode()).hexdigest()
        (folder / "users.auth.php").write_text(f"{USER}:{digest}:Reader:reader@example.org:user\n")
        options = ["-d", f"auto_prepend_file={folder}/prepend.php", "-d", f"session.save_path={folder}/data/tmp"]
        self._server = ServerProcess(["php", *options, "-S", self.host, "-t", _CODE], folder, self._is_ready)

    @property
    def fetched(self):
        """The paths asked for with GET, in order."""
        return re.findall(r"\]: GET (\S+)", (self._folder / "output").read_text())

    def save(self, page, text, days_ago=30):
        """Writes a page such as "team:rota". DokuWiki marks it noindex if it is less than five days old."""
        path = self._folder / "data/pages" / f"{page.replace(':', '/')}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (time.time() - days_ago * 86400,) * 2)

    def close(self):
        self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
