"""Forms that only exist once a browser has run the page's scripts."""

import asyncio
import json

import pytest

from crawlbus_fetcher.downloader.rendering import browser
from crawlbus_fetcher.downloader.response import DownloadError
from support.portal import PASSWORD, USER, posted
from support.website import Answer, moved

# Asks for the name and then the password, in a shadow root with no form, and keeps a token in localStorage.
APP = """<title>App</title><div id=app></div><script>
const app = document.getElementById("app"), token = () => localStorage.token;
function ask(type, caption, then) {
  app.innerHTML = "<div></div>";
  const root = app.firstChild.attachShadow({mode: "open"});
  root.innerHTML = `<input type=${type}><button>Forgot it?</button><button>${caption}</button>`;
  root.lastChild.onclick = () => then(root.firstChild.value);
}
const signIn = () => ask("text", "Next", name => ask("password", "Sign in", async word => {
  const reply = await fetch("TARGET", {method: "POST", body: JSON.stringify({name, word})});
  if (reply.ok) { localStorage.token = await reply.text(); show(); }
}));
async function show() {
  const reply = await fetch("/api" + location.pathname, {headers: {Authorization: "Bearer " + token()}});
  if (reply.ok) app.innerHTML = await reply.text(); else signIn();
}
token() ? show() : signIn();
</script>"""
DRAWN_FORM = """<div id=app></div><script>app.innerHTML = `<form method=post action=/check>TOKEN<input name=mail>
<input type=password name=word><input type=hidden name=proof value=${6 * 7}><button>Go</button></form>`</script>"""


def test_drawn_form_gives_a_session(portals, client):
    start = "<div id=app></div><script>app.innerHTML = '<a href=/n1>Docs</a> <a href=/door>Log in</a>'</script>"
    portal, site, keys = portals(form=DRAWN_FORM, routes={"/start": start})
    assert b"token1" in client(site, **keys | {"login": f"{site.url}/start"}).get("/n1").body
    assert [sent["proof"] for sent in portal.tries] == ["42"]


def test_render_never_names_the_remedy(portals, client):
    _, site, keys = portals(form=DRAWN_FORM)
    with pytest.raises(DownloadError, match="--render auto"):
        client(site, **keys, render="never").get()


@pytest.mark.extended
def test_wrong_password_is_tried_once(portals, client):
    portal, site, keys = portals(form=DRAWN_FORM)
    errors = client(site, **keys | {"password": "mistyped"}).get_all(["/", "/n1", "/n2"])
    assert all("refused the password" in error.detail for error in errors) and len(portal.tries) == 1


@pytest.mark.extended
def test_render_always_runs_the_scripts_of_a_plain_form(portals, client):
    page = """<form method=post action=/check onsubmit="this.proof.value = 42">TOKEN<input name=mail>
        <input type=password name=word><input type=hidden name=proof></form><script></script>"""
    portal, site, keys = portals(form=page.replace("</form>", "<input type=submit></form>"))
    assert client(site, **keys, render="always").get("/n1").status == 200
    assert [posted(visit)["proof"] for visit in site.visits if visit.body] == ["42"] and portal.issued


@pytest.mark.extended
def test_scripts_cannot_send_the_password_over_plain_http(website, client, server_tls, ca_file):
    plain = website()
    site = website(fallback=APP.replace("TARGET", f"{plain.url}/token"), tls=server_tls)
    with pytest.raises(DownloadError, match="plain http"):
        client(site, [plain], ca_file, login=site.url, username=USER, password=PASSWORD).get()
    assert not plain.visits


@pytest.mark.extended
def test_app_with_a_token_that_runs_out(website, machine, account):
    uses = {}

    def issue(visit):
        if json.loads(visit.body) != {"name": USER, "word": PASSWORD}:
            return Answer("no", 401)
        uses[token := f"token-number-{len(uses)}"] = 8
        return token

    def answer(visit):
        if not visit.path.startswith("/api/"):
            return APP.replace("TARGET", "/token")
        token = visit.headers.get("Authorization", "").removeprefix("Bearer ")
        if not uses.get(token):
            return Answer("who?", 401)
        uses[token] -= 1
        links = "".join(f"<a href=/p{number}>next</a> " for number in range(9))
        return (
            f"<h1>{visit.path}</h1><p>{f'common words about {visit.path} ' * 20}</p>{links}"
            if len(visit.path) < 9
            else None
        )

    site = website({"/token": issue}, answer)
    machine.crawl(site.url, *account(site, login=site.url, username=USER, password=PASSWORD), "--per-host", 2)
    assert len(machine.hits("common")) == 10 and 2 <= len(uses) <= 4


@pytest.mark.extended
@pytest.mark.parametrize(
    ("read", "write"),
    [("sessionStorage.token", "sessionStorage.token ="), ("document.cookie.split('=')[1]", "document.cookie = 't=' +")],
    ids=["sessionStorage", "cookie"],
)
def test_drawn_pages_find_the_token_where_the_app_put_it(website, machine, account, read, write):
    app = APP.replace("TARGET", "/token").replace("localStorage.token =", write).replace("localStorage.token", read)

    def api(visit):
        return "<p>" + "marmot " * 60 if visit.headers["Authorization"] == "Bearer token-one" else Answer("who?", 401)

    site = website({"/": app, "/token": "token-one", "/api/": api})
    machine.crawl(site.url, *account(site, login=site.url, username=USER, password=PASSWORD))
    assert machine.hits("marmot") == ["/"]


@pytest.mark.extended
def test_token_does_not_follow_a_redirect_to_another_host(website, client):
    other = website(fallback="<p>elsewhere")
    routes = {"/token": "token-one", "/api/": "<p>Welcome", "/away": moved(f"{other.url}/login", 302)}
    site = website(routes, APP.replace("TARGET", "/token"))
    with pytest.raises(DownloadError, match="still asks"):
        client(site, [other], login=site.url, username=USER, password=PASSWORD).get("/away")
    assert other.visits and not any("Authorization" in visit.headers for visit in other.visits)


@pytest.mark.extended
def test_browser_ends_when_only_the_sign_in_needed_it(portals, client, monkeypatch):
    monkeypatch.setattr(browser, "_IDLE_SECONDS", 0)
    ended, stop = asyncio.Event(), browser.Browser._stop

    async def watched_stop(self):
        was_running = self._chromium is not None
        await stop(self)
        if was_running:
            ended.set()

    monkeypatch.setattr(browser.Browser, "_stop", watched_stop)
    _, site, keys = portals(form=DRAWN_FORM)
    visitor = client(site, **keys)
    assert visitor.get("/n1").status == 200
    assert visitor.runner.run(asyncio.wait_for(ended.wait(), 60))
