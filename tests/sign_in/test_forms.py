"""Finding a form, filling it in, and deciding where the password may go."""

import pytest

from crawlbus_fetcher.downloader.response import DownloadError
from support.portal import FIELDS, FORM, PASSWORD, USER, cookies, posted
from support.website import Answer, moved

SIGN_UP = (
    "<form method=post action=/join><input name=mail><input type=password name=a><input type=password name=b></form>"
)


def form(fields=FIELDS, action="/check"):
    return f"<form method=post action={action}>TOKEN{fields}</form>"


@pytest.mark.parametrize(
    ("page", "others"),
    [
        (FORM, {}),
        ("<form action=/find><input name=q></form>" + SIGN_UP + form(), {}),
        (form("<input name=nick style='display: none'>" + FIELDS), {"nick": ""}),
        (form("<input type=password name=decoy hidden>" + FIELDS), {"decoy": ""}),
        (form("<input name=tenant value=acme>" + FIELDS), {"tenant": "acme"}),
        (form("<select name=realm><option>a<option selected>b</select>" + FIELDS), {"realm": "b"}),
        (form("<input type=checkbox name=on checked><input type=checkbox name=off>" + FIELDS), {"on": "on"}),
        (form("<button name=cancel>Cancel</button>" + FIELDS), {}),
        ("<base href=/deep/er/>" + form(action="../../check"), {}),
        (f"<dialog>{form()}</dialog>", {}),
        (f"<form id=f method=post action=/check>TOKEN</form>{FIELDS.replace(' name=', ' form=f name=')}", {}),
    ],
    ids=["plain", "among others", "trap", "decoy", "filled", "select", "boxes", "cancel", "base", "dialog", "outside"],
)
def test_form_is_sent_as_a_browser_would(portals, client, page, others):
    portal, site, keys = portals(form=page)
    assert b"token1" in client(site, **keys).get("/n1").body
    (sent,) = portal.tries
    assert sent == {"token": sent["token"], "mail": USER, "word": PASSWORD, "press": "yes"} | others
    assert not any("Authorization" in visit.headers for visit in site.visits)


def test_form_around_the_whole_page_is_sent_with_its_own_button(portals, client):
    portal, site, keys = portals(form=form("<input name=q><input type=submit name=find value=Go>" + FIELDS))
    assert client(site, **keys).get("/n1").status == 200
    assert "press" in portal.tries[0] and "find" not in portal.tries[0]


@pytest.mark.parametrize(
    "markup",
    [
        '<meta http-equiv=refresh content="1800; url=/logout">',
        "<script>function leave() { location.href = '/logout' }</script>",
        "<script>fetch('/me').then(reply => { if (!reply.ok) location.href = '/login' })</script>",
    ],
    ids=["idle timeout", "sign-out button", "handler of a 401"],
)
def test_way_out_on_a_short_page_is_not_taken(portals, client, markup):
    portal, site, keys = portals(routes={"/logout": moved("/door", 302), "/login": moved("/door", 302)})
    portal.pages |= dict.fromkeys(["/", "/n1", "/n2"], f"{markup}<p>Welcome")
    visitor = client(site, **keys)
    assert all(b"Welcome" in visitor.get(path).body for path in ("/", "/n1", "/n2"))
    assert len(portal.tries) == 1 and not {"/logout", "/login"} & set(site.fetched)


def test_form_is_sent_in_the_page_s_charset(portals, client):
    portal, site, keys = portals()
    site.routes["/door"] = Answer(form().encode(), content_type="text/html; charset=windows-1252")
    site.routes["/check"] = lambda visit: portal.open_session() if b"word=p%E455+%26%2Bword" in visit.body else None
    assert client(site, **keys).get("/n1").status == 200


@pytest.mark.parametrize(
    "lead",
    [moved("/door", 302), '<meta http-equiv=refresh content="0; url=/door">', "<a href=/door>Sign in</a>"],
    ids=["redirect", "refresh", "link"],
)
def test_login_may_only_lead_to_the_form(portals, client, lead):
    _, site, keys = portals(routes={"/start": lead})
    assert client(site, **keys | {"login": f"{site.url}/start"}).get("/n1").status == 200


@pytest.fixture
def single_sign_on(portals, website):
    """A site that sends visitors to a provider, which asks for the name, the password, and whether to stay."""
    portal, site, keys = portals()
    back = f"<form method=post action={site.url}/acs><input type=hidden name=SAMLResponse value=ok></form>"
    word = "<form method=post action=/word><input type=password name=word></form>"
    stay = "<p>Stay signed in?<form method=post action=/stay><button>No</button><button>Yes</button></form>"
    provider = website(
        {
            "/ask": Answer(
                "<form method=post action=/name><input name=who></form>", headers={"Set-Cookie": "flow=1; Secure"}
            ),
            "/name": lambda visit: word if posted(visit) == {"who": USER} else None,
            "/word": lambda visit: stay if posted(visit) == {"word": PASSWORD} and "flow" in cookies(visit) else word,
            "/stay": back,
        }
    )
    site.routes["/door"] = moved(f"{provider.url}/ask", 302)
    site.routes["/acs"] = lambda visit: portal.open_session() if posted(visit) == {"SAMLResponse": "ok"} else None
    return site, provider, keys


def test_single_sign_on(single_sign_on, client):
    site, provider, keys = single_sign_on
    assert client(site, [provider], **keys).get("/n1").status == 200
    assert provider.fetched == ["/ask", "/name", "/word", "/stay"]
    assert not any("flow" in cookies(visit) for visit in site.visits)


def test_provider_at_a_private_address_must_be_named(single_sign_on, client):
    site, provider, keys = single_sign_on
    with pytest.raises(DownloadError, match="private"):
        client(site, **keys).get()
    assert not provider.visits


def test_host_of_login_counts_as_named(single_sign_on, client):
    site, provider, keys = single_sign_on
    assert client(site, **keys | {"login": f"{provider.url}/ask"}).get("/n1").status == 200


def test_second_factor_names_cookie_file(portals, client):
    code = "<form method=post><input name=code autocomplete=one-time-code></form>"
    _, site, keys = portals(routes={"/check": code})
    with pytest.raises(DownloadError, match=r"second factor.*cookie_file"):
        client(site, **keys).get()


@pytest.mark.parametrize(
    ("page", "message"),
    [(None, "answered 404"), ("<p>Welcome", "has no sign-in form"), (form().replace("post", "get"), "in a URL")],
)
def test_login_without_a_usable_form(portals, client, page, message):
    portal, site, keys = portals(routes={"/door": page})
    with pytest.raises(DownloadError, match=message):
        client(site, **keys).get()
    assert not portal.tries and not any("word=" in path for path in site.fetched)


@pytest.mark.parametrize("way", ["action", "redirect", "repeat"])
def test_password_stays_off_plain_http(portals, client, website, server_tls, ca_file, way):
    plain = website(fallback=form())
    routes = {
        "action": {"/door": form(action=f"{plain.url}/check")},
        "redirect": {"/door": moved(f"{plain.url}/door", 302)},
        "repeat": {"/check": moved(f"{plain.url}/check", 307)},
    }
    _, site, keys = portals(routes=routes[way], tls=server_tls)
    with pytest.raises(DownloadError, match="not sent"):
        client(site, [plain], ca_file, **keys).get()
    assert not any(visit.body for visit in plain.visits)


def test_crawled_page_cannot_lead_the_password_elsewhere(portals, client, website):
    portal, site, keys = portals()
    other = website(fallback=form())
    portal.pages |= {
        "/away": moved(f"{other.url}/login?next=/", 302),
        "/own": "<title>Sign in</title>" + form(action="/x"),
    }
    reader = client(site, [other], **keys)
    assert [reader.get(path).status for path in ("/away", "/n1", "/own", "/away")] == [302, 200, 200, 302]
    assert {visit.path for visit in site.visits + other.visits if visit.body} == {"/check"}
    assert len(portal.tries) == 1
