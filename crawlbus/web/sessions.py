"""Makes, checks and ends the operator's sessions.

A session is a signed cookie. One that was ended leaves an empty file until it expires, so that it stays ended after a
restart, and for every server on the data folder. The files lie outside the tasks, where a restore cannot undo them.
"""

import hashlib
import hmac
import re
import secrets
import time

from crawlbus_shared.files import make_folder, sync_path
from crawlbus_shared.workspace import Workspace

SESSION_LIFETIME = 14 * 86400
_NAME = re.compile(r"(?P<expiry>[0-9]{1,12})(?:-[0-9a-f]{32})?")  # older cookies have no random part


class Sessions:
    def __init__(self, token: str, workspace: Workspace) -> None:
        self._token, self._workspace, self._folder = token, workspace, workspace.data / "signed-out"
        self._ended: set[str] = set()  # holds even if the disk fails

    def start(self) -> str:
        return self._signed(f"{int(time.time()) + SESSION_LIFETIME}-{secrets.token_hex(16)}")

    def is_valid(self, cookie: str) -> bool:
        name = cookie.partition(".")[0]
        return (
            _is_current(name)
            and hmac.compare_digest(cookie.encode(errors="replace"), self._signed(name).encode())
            and name not in self._ended
            and not (self._folder / name).exists()
        )

    def end(self, cookie: str) -> None:
        if not self.is_valid(cookie):
            return
        self._ended.add(name := cookie.partition(".")[0])
        self._workspace.create()
        make_folder(self._folder)
        (self._folder / name).touch()
        sync_path(self._folder)
        for path in self._folder.iterdir():
            if _NAME.fullmatch(path.name) and not _is_current(path.name):
                path.unlink(missing_ok=True)

    def _signed(self, name: str) -> str:
        return f"{name}.{hmac.new(self._token.encode(), f'session {name}'.encode(), hashlib.sha256).hexdigest()}"


def _is_current(name: str) -> bool:
    return (parts := _NAME.fullmatch(name)) is not None and int(parts["expiry"]) > time.time()
