"""A private Apache httpd on loopback, which serves a few pages behind the directives that a test gives."""

import base64
import hashlib
import shutil
import tempfile
from pathlib import Path

from support.server_process import ServerProcess, drop_root
from support.waiting import accepts_connections, unused_port

USER, PASSWORD, REALM = "crawler", "httpd s3cret&", "docs"
PAGES = 12

_PROGRAM, _MODULES = Path("/usr/sbin/apache2"), Path("/usr/lib/apache2/modules")
_ALWAYS = "mpm_event authn_core authn_file authz_core authz_user dir"
_SETTINGS = """\
Define FOLDER {folder}
ServerName 127.0.0.1
Listen 127.0.0.1:{port}
PidFile pid
DefaultRuntimeDir {folder}
ErrorLog errors
DocumentRoot {folder}/site
ForceType text/html
"""


class Apache:
    """In `directives`, ${FOLDER} holds `files`, and the user's password in "users" and "digests"."""

    def __init__(self, modules, directives, files=(), scheme="http", env=None):
        if not _PROGRAM.exists():
            raise RuntimeError("These tests need Apache httpd. Install it: apt install apache2-bin.")
        port = unused_port()
        self.host = f"127.0.0.1:{port}"
        self.url = f"{scheme}://{self.host}"
        self.folder = folder = Path(tempfile.mkdtemp(prefix="crawlbus-apache-"))
        (folder / "site/docs").mkdir(parents=True)
        names = f"{_ALWAYS} {modules}".split()
        loads = "".join(f"LoadModule {name}_module {_MODULES}/mod_{name}.so\n" for name in names)
        links = "".join(f'<a href="{number}.html">next</a> ' for number in range(1, PAGES))
        sha = base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
        contents = {
            "httpd.conf": loads + _SETTINGS.format(folder=folder, port=port) + directives,
            "users": f"{USER}:{{SHA}}{sha}\n",
            "digests": f"{USER}:{REALM}:{hashlib.md5(f'{USER}:{REALM}:{PASSWORD}'.encode()).hexdigest()}\n",
            "site/docs/index.html": f"<title>Docs</title><p>common start</p>{links}",
            **{f"site/docs/{n}.html": f"<title>Page {n}</title><p>common token{n}" for n in range(1, PAGES)},
            **dict(files),
        }
        for name, content in contents.items():
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        command = [_PROGRAM, "-d", folder, "-f", "httpd.conf", "-DFOREGROUND"]
        env = {name: value.replace("${FOLDER}", str(folder)) for name, value in (env or {}).items()}
        self._server = ServerProcess(
            command, folder, lambda: accepts_connections(port), stop_signal="TERM", env=env, **drop_root(folder)
        )

    def count(self, text):
        """Counts a text in the error log."""
        return (self.folder / "errors").read_text().count(text)

    def close(self):
        self._server.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
