"""A private Gitea server on loopback, with one user and a client for its API."""

import base64
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from support.server_process import ServerProcess, drop_root
from support.waiting import unused_port

USER, PASSWORD = "team", "gitea-s3cret"

_SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[service]
REQUIRE_SIGNIN_VIEW = {private}
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Info
logger.router.MODE =
logger.access.MODE = file
ACCESS_LOG_TEMPLATE = {{{{.Ctx.Req.Method}}}} {{{{.Ctx.Req.URL.RequestURI}}}}
"""


def _find_program():
    if program := shutil.which(os.environ.get("GITEA", "gitea")):
        return Path(program)
    raise RuntimeError("These tests need Gitea. Run scripts/test --extended, or name its program in GITEA.")


class Gitea:
    """With `private`, every page needs a sign-in."""

    def __init__(self, private=False):
        program, port = _find_program(), unused_port()
        self.url = f"http://127.0.0.1:{port}"
        self._folder = folder = Path(tempfile.mkdtemp(prefix="crawlbus-gitea-"))
        self._client = httpx.Client(base_url=self.url, auth=(USER, PASSWORD), timeout=60, trust_env=False)
        self._server = None
        (folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port, private=private))
        env = {"PATH": f"{program.parent}:{os.environ['PATH']}", "HOME": str(folder)}
        options = {"env": env} | drop_root(folder)  # it refuses to run as root
        gitea = [program, "--config", folder / "app.ini", "--work-path", folder]
        user = ["--username", USER, "--password", PASSWORD, "--email", "team@example.org", "--admin"]
        try:
            self._server = ServerProcess([*gitea, "web"], folder, self._is_ready, 120, **options)
            create = [*gitea, "admin", "user", "create", *user, "--must-change-password=false"]
            subprocess.run(create, cwd=folder, check=True, capture_output=True, **options)
        except BaseException:
            self.close()
            raise

    @property
    def fetched(self):
        """The paths asked for with GET, in order, without those of the API."""
        lines = (self._folder / "log/access.log").read_text().splitlines()
        return [path for line in lines if (path := line.partition("GET ")[2]) and not path.startswith("/api/")]

    def post(self, path, **fields):
        return self._client.post(f"/api/v1{path}", json=fields).raise_for_status().json()

    def add_repository(self, name, files, issues=(), wiki=(), branch="main", private=False):
        """Commits each file on its own, and returns the repository's URL. Issues and wiki map titles to texts."""
        self.post("/user/repos", name=name, default_branch=branch, private=private)
        repository = f"/repos/{USER}/{name}"
        for path, text in files.items():
            self.post(f"{repository}/contents/{path}", content=_base64(text))
        for title, text in dict(issues).items():
            self.post(f"{repository}/issues", title=title, body=text)
        for title, text in dict(wiki).items():
            self.post(f"{repository}/wiki/new", title=title, content_base64=_base64(text))
        return f"{self.url}/{USER}/{name}"

    def close(self):
        self._client.close()
        if self._server:
            self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_ready(self):
        try:
            return self._client.get("/api/healthz", auth=None).is_success
        except httpx.TransportError:
            return False


def _base64(text):
    return base64.b64encode(text.encode()).decode()
