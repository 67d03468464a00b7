import hashlib
import hmac
import time

import pytest

from crawlbus.web.sessions import SESSION_LIFETIME, Sessions
from crawlbus_shared.workspace import Workspace

TOKEN = "0123456789abcdef"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "data")


def test_altered_or_expired_session_is_refused(workspace, monkeypatch):
    cookie = (sessions := Sessions(TOKEN, workspace)).start()
    assert sessions.is_valid(cookie) and not Sessions(TOKEN[::-1], workspace).is_valid(cookie)
    for wrong in ("", "9" + cookie, cookie + "é", cookie.partition(".")[0], f"../{cookie}"):
        assert not sessions.is_valid(wrong)
        sessions.end(wrong)
    assert not workspace.data.exists()
    later = time.time() + SESSION_LIFETIME + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not sessions.is_valid(cookie)


def test_ended_session_is_refused_by_every_server_and_others_go_on(workspace):
    one, other = Sessions(TOKEN, workspace), Sessions(TOKEN, Workspace(workspace.data, "other"))
    ended, kept = one.start(), one.start()
    one.end(ended)
    assert not other.is_valid(ended) and other.is_valid(kept)


def test_records_of_expired_sessions_are_deleted(workspace, monkeypatch):
    sessions, later = Sessions(TOKEN, workspace), time.time() + SESSION_LIFETIME + 60
    sessions.end(sessions.start())
    monkeypatch.setattr(time, "time", lambda: later)
    sessions.end(sessions.start())
    assert len(list((workspace.data / "signed-out").iterdir())) == 1


def test_cookie_of_the_release_works_until_it_is_ended(workspace):
    sessions, expiry = Sessions(TOKEN, workspace), int(time.time()) + 3600
    cookie = f"{expiry}.{hmac.new(TOKEN.encode(), b'session %d' % expiry, hashlib.sha256).hexdigest()}"
    assert sessions.is_valid(cookie)
    sessions.end(cookie)
    assert not sessions.is_valid(cookie)


def test_signing_out_holds_after_a_restart_and_says_so_if_it_cannot(machine, serve):
    machine.env["CRAWLBUS_TOKEN"] = TOKEN

    def sign_in_and_out(front, status):
        cookie = {"Cookie": front.client.post("/login", data={"token": TOKEN}).headers["set-cookie"].partition(";")[0]}
        assert "no-store" in front.get("/monitor", 200, cookie).headers["cache-control"]
        assert front.client.post("/logout").status_code == status and not front.client.cookies
        front.get("/monitor", 401, cookie)
        return cookie

    obstacle = machine.folder / machine.save("crawlbus-data/signed-out", "")
    sign_in_and_out(front := serve(), 503)
    obstacle.unlink()
    cookie = sign_in_and_out(front, 303)
    front.stop()
    serve().get("/monitor", 401, cookie)
