"""A private MediaWiki on loopback: Debian's package, under PHP's own web server. Every page needs a sign-in."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.server_process import ServerProcess
from support.waiting import accepts_connections, unused_port

USER, PASSWORD = "Reader", "media-s3cret-wiki"

_CODE = Path("/usr/share/mediawiki")
_PRIVATE = """
$wgGroupPermissions['*']['read'] = false;
$wgCacheDirectory = __DIR__;
$wgPingback = false;
$wgJobRunRate = 0;
"""


class MediaWiki:
    def __init__(self):
        if not (_CODE.is_dir() and shutil.which("php")):
            raise RuntimeError("These tests need MediaWiki. Install it: apt install mediawiki php-sqlite3.")
        port = unused_port()
        self.host = f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"
        self._folder = folder = Path(tempfile.mkdtemp(prefix="crawlbus-mediawiki-"))
        self._env = os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
        places = [f"--dbpath={folder}", f"--confpath={folder}", f"--server={self.url}", "--scriptpath="]
        self._run("install.php", "--dbtype=sqlite", *places, "--skins=Vector", f"--pass={PASSWORD}", "Team", USER)
        with (folder / "LocalSettings.php").open("a") as file:
            file.write(_PRIVATE)
        command = ["php", "-d", "opcache.enable_cli=1", "-S", self.host, "-t", _CODE]
        self._server = ServerProcess(command, folder, lambda: accepts_connections(port), env=self._env)

    def save(self, title, text):
        self._run("edit.php", title, input=text)

    def close(self):
        self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(self, script, *arguments, **options):
        command = ["php", _CODE / "maintenance" / script, *arguments]
        done = subprocess.run(command, env=self._env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
