"""A site behind a sign-in form, with sessions that end and several ways of turning visitors away."""

import re
import secrets
import threading
from urllib.parse import parse_qsl

from support.website import Answer, moved, tree

USER, PASSWORD = "ann@example.org", "pä55 &+word"

FIELDS = "<input type=email name=mail><input type=password name=word><button name=press value=yes>Sign in</button>"
FORM = "<title>Sign in</title><p>doorway</p><form method=post action=/check>TOKEN" + FIELDS + "</form>"
WALLS = {
    "redirect": lambda portal: moved("/door", 302),
    "401": lambda portal: Answer("who?", 401),
    "403": lambda portal: Answer("no", 403),
    "404": lambda portal: Answer("no such page", 404),
    "form": lambda portal: portal.show_form(),
}


def posted(visit):
    return dict(parse_qsl((visit.body or b"").decode(), keep_blank_values=True))


def cookies(visit):
    return dict(re.findall(r"([^=; ]+)=([^;]*)", visit.headers.get("Cookie", "")))


class Portal:
    """The fallback of a Website. The form is at /door, and a session opens `lifetime` pages."""

    def __init__(self, size=6, wall="redirect", lifetime=10**9, form=FORM):
        self.pages, self.wall, self.lifetime, self.form = tree(size), WALLS[wall], lifetime, form
        self.password, self.tries, self.sessions, self.issued = PASSWORD, [], {}, []
        self._tokens, self._lock = set(), threading.Lock()

    def __call__(self, visit):
        if visit.path == "/door":
            return self.show_form()
        if visit.path == "/check":
            return self._check(visit)
        with self._lock:
            session = cookies(visit).get("session")
            if self.sessions.get(session, 0) <= 0:
                return self.wall(self)
            self.sessions[session] -= 1
        page = self.pages.get(visit.path)
        return page(visit) if callable(page) else page

    def show_form(self, note=""):
        self._tokens.add(token := secrets.token_hex(8))
        html = self.form.replace("TOKEN", f"<input type=hidden name=token value={token}>") + note
        return Answer(html, headers={"Set-Cookie": f"token={token}; Path=/"})

    def open_session(self):
        self.issued.append(session := f"1{secrets.token_hex(12)}")
        self.sessions[session] = self.lifetime
        return moved("/", 303, Set_Cookie=f"session={session}; Path=/; HttpOnly")

    def _check(self, visit):
        self.tries.append(sent := posted(visit))
        is_own_form = sent.get("token") in self._tokens and sent["token"] == cookies(visit).get("token")
        if is_own_form and (sent.get("mail"), sent.get("word")) == (USER, self.password):
            return self.open_session()
        return self.show_form("<p role=alert>That did not match.</p>")
