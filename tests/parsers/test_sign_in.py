import pytest

from crawlbus_fetcher.parsers.base import Body, Job
from crawlbus_fetcher.parsers.registry import parse
from crawlbus_fetcher.settings import Limits

FIELDS = "<label>Name</label><input name=u> Password <input type=PASSWORD name=p><button>Go</button>"
FORM = f"<form method=post>{FIELDS}</form>"
ARTICLE = "<p>Each field needs a label, and the server must check what it receives.</p>" * 12
NOINDEX = "<meta name=robots content=noindex>"
LINKS = "".join(f'<a href="/{number}">Team {number}</a> ' for number in range(20))
SAML = "<form method=POST action=/idp><input type=hidden name=SAMLRequest value=fZ><input type=submit></form>"

SIGN_IN_PAGES = {
    "forwarding to an identity provider": f"<title>Working...</title><noscript>Press Submit.</noscript>{SAML}",
    "a bare form": FORM,
    "a company's name as the title": f"<title>Acme</title><nav>{LINKS}</nav><h1>Acme</h1>{FORM}<p>Version 2.1",
    "no form element": f"<title>Log in | Acme</title>{FIELDS}",
    "the page's own title": f"<title>Travel</title><h1>Travel</h1><p>Please sign in to read this page.</p>{FORM}",
    "terms of use": f"<title>Sign in - Acme</title>{FORM}{'<p>All use of this system is monitored.</p>' * 10}",
    "the name comes first": "<title>Sign in to your account</title><form method=POST><input type=email></form>",
    "German": f"<title>Anmelden</title><p>{'Bitte geben Sie Ihre Daten ein. ' * 5}</p>{FORM}",
    "a wiki that links to its form": f"{NOINDEX}<title>Login required - Wiki</title><p>Please <a href=/l>log in</a>.",
    "a wiki's refusal": f"{NOINDEX}<h1>Denied</h1><p>You are currently not logged in!</p>{FORM}<h2>Help</h2>",
}
OTHER_PAGES = {
    "a single sign-on button in the header": f"<header>{SAML}</header><p>Soup today.",
    "a manual on single sign-on": f"<title>SAML</title>{ARTICLE}{SAML}",
    "a box in the header": f"<header>{FORM}</header><p>Soup today.",
    "a box in a sidebar": f"<p>Soup today.</p><div class=sidebar>{FORM}</div>",
    "an unmarked box above the content": f"<div>{FORM}</div><h1>Canteen</h1><p>Soup today.",
    "a hidden dialog": f'<p>Soup today.</p><div style="display: none">{FORM}</div>',
    "a box beside a list of links": f"<title>Teams</title>{LINKS}{FORM}",
    "a manual with an example": f"<title>Forms</title>{ARTICLE}{FORM}",
    "a manual named like a form": f"<title>Login</title>{ARTICLE}{FORM}",
    "a short manual with a dead form": f"<h1>Sign in</h1><p>{'Type your name here. ' * 5}</p><form>{FIELDS}</form>",
    "a form as source code": "<title>Sign in</title><pre>&lt;input type=password&gt;</pre>",
    "a search box on a page about signing in": "<title>Log in</title><form><input name=q></form><p>Use your badge.",
    "choosing a password": "<title>Join</title><form method=post><input type=password><input type=password></form>",
    "one form around a whole article": f"<title>News</title><form method=post>{FIELDS}{ARTICLE}</form>",
}


def is_sign_in(html, **settings):
    body = Body("http://site.test/", html.encode(), "text/html")
    return parse(Job(body, Limits(), "crawlbus", **settings)).is_sign_in


@pytest.mark.parametrize("name", SIGN_IN_PAGES)
def test_sign_in_page(name):
    assert is_sign_in(SIGN_IN_PAGES[name])


@pytest.mark.parametrize("name", OTHER_PAGES)
def test_ordinary_page(name):
    assert not is_sign_in(OTHER_PAGES[name])


def test_a_form_that_the_ignore_selector_matches_does_not_count():
    assert not is_sign_in(f"<p>Soup today.</p><div id=members>{FORM}</div>", ignore="#members")
