"""Fragments such as #/travel, which are pages of a scripted site."""

import pytest

from crawlbus_shared.urls import normalize
from support.scripted import PROSE, shell
from support.website import anchors

ROUTER = shell("""
    const pages = {"#/travel": "<h1>Travel</h1><p>Book early.<h2 id=trains>Trains</h2><p>sleeper", "#/logout": "bye"};
    const menu = ["#/travel", "#/travel#trains", "#/same", "#/paths/x", "#/logout", "#top"];
    const home = "<h1>Home</h1><p id='/paths/x'>aboard";
    show(`<nav>${menu.map(to => `<a href="${to}">go</a>`).join("")}</nav>` + (pages[location.hash] ?? home))""")


@pytest.mark.parametrize(
    ("fragment", "kept"),
    [
        ("#/travel", "#/travel"),
        ("#!/travel?page=2", "#!/travel?page=2"),
        ("#!travel", "#!travel"),
        ("#/caf%c3%a9 %7e", "#/caf%C3%A9%20~"),
        ("#/café", "#/caf%C3%A9"),
        ("#/travel#trains", "#/travel"),
        ("#/travel:~:text=Trains", "#/travel"),
        ("?utm_source=mail#/travel", "#/travel"),
        *((anchor, "") for anchor in ("#", "#/", "#!", "#!/", "#top", "#top#/a", "#/#top", "#/\n")),
    ],
)
def test_only_a_route_stays_in_a_url(fragment, kept):
    url = normalize(f"https://example.org/{fragment}")
    assert url == f"https://example.org/{kept}" == normalize(url)


def test_routes_are_pages_unless_they_draw_the_same_text(machine, website):
    site = website({"/": ROUTER})
    machine.run("crawl", site.url, "--delay", 0)
    (hit,) = machine.ask("search", "sleeper")["hits"]
    assert (hit["url"], hit["section"]["url"]) == (site.url + "/#/travel", site.url + "/#/travel#trains")
    assert machine.hits("aboard") == ["/"]
    reasons = [machine.ask("why", f"{site.url}/#/{route}")["reason"] for route in ("same", "paths/x", "logout")]
    assert reasons == ["redirect", "redirect", "filtered"] and site.fetched == ["/"] * 4


def test_route_of_a_static_page_is_an_anchor(machine, website):
    site = website({"/": anchors("/slides#/3", "#/4"), "/slides": PROSE})
    machine.crawl(site.url)
    assert machine.hits("service") == ["/slides"]
