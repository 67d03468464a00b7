"""The dialog of /widget.js, on a site of another origin, in headless Chromium."""

import gzip

import pytest
from playwright.sync_api import expect

from support.command import Machine
from support.waiting import eventually
from support.website import Answer, Website, anchors
from web.conftest import FrontEnd

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
PAGES = {
    "/": "<title>Handbook</title>welcome" + anchors("/vpn", "/odd", "/old/vpn"),
    "/vpn": "<title>VPN setup</title><h2 id=a>Accounts</h2><p>Ask the desk for a key."
    + " More." * 50
    + "<h2 id=b>Clients</h2><p>🦦 Install WireGuard with the key.",
    "/old/vpn": "<title>Dial-up</title>Install a modem.",
    "/odd": "<title>&lt;img src=x onerror=alert(1)&gt;</title>marmot &lt;img src=x onerror=alert(1)&gt;",
}


@pytest.fixture(scope="module")
def handbook(tmp_path_factory):
    """A crawled site, and the front end that it may search."""
    machine, site = Machine(tmp_path_factory.mktemp("widget")), Website(PAGES)
    try:
        machine.crawl(site.url)
        proxy = "-D", "serve.groups_header=X-Groups", "-D", 'serve.trusted_proxies=["127.0.0.1"]'
        front = FrontEnd(machine, "--allow-origin", site.url, "-D", "serve.log_searches=true", *proxy)
        with front.client:
            yield site, front
    finally:
        machine.shut_down()
        site.stop()


@pytest.fixture
def visit(tab, handbook):
    """Opens a page with the script, under a policy that forbids inline styles and scripts. Returns the dialog."""
    site, front = handbook
    policy = f"default-src 'self' {front.url}; require-trusted-types-for 'script'"

    def open_page(body="", attributes="", query=""):
        html = f'<!doctype html><h1>Docs</h1>{body}<script src="{front.url}/widget.js{query}" {attributes}></script>'
        site.routes["/host"] = Answer(html, headers={"Content-Security-Policy": policy})
        tab.goto(f"{site.url}/host")
        return tab.get_by_role("dialog")

    return open_page


def search(tab, text):
    tab.keyboard.press("Control+k")
    tab.keyboard.insert_text(text)


def test_script_is_small(handbook):
    assert len(gzip.compress(handbook[1].get("/widget.js").content)) < 15_000


def test_arrows_and_enter_open_a_section_that_is_then_remembered(tab, visit, handbook):
    visit()
    search(tab, "ke")
    options = tab.get_by_role("group", name="VPN setup").get_by_role("option")
    expect(options).to_contain_text(["VPN setup › Accounts", "Clients"])
    assert options.locator("mark").all_inner_texts() == ["key", "key"]
    for key in ("ArrowUp", "ArrowDown", "ArrowDown", "Enter"):
        tab.keyboard.press(key)
    tab.wait_for_url("**/vpn#b")
    dialog = visit()
    tab.get_by_role("button", name="Search").click()
    dialog.get_by_role("option", name="ke").click()
    expect(options).to_have_count(2)
    tab.get_by_role("combobox").fill("")
    dialog.get_by_role("button", name="Clear recent searches").click()
    expect(dialog).to_contain_text("Type to search")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("button", name="Search")).to_be_focused()


def test_late_answer_never_replaces_a_newer_one_and_enter_waits(tab, visit):
    dialog, held = visit(), []
    tab.route("**/api/search?q=marmot&*", lambda route: held.append(route))
    with tab.expect_request("**/api/search?q=marmot&*"):
        search(tab, "marmot")
    tab.get_by_role("combobox").fill("modem")
    expect(dialog).to_contain_text("Dial-up")
    held.pop().continue_()
    tab.evaluate("fetch(location.href).then(() => {})")
    assert "marmot" not in dialog.inner_text()
    with tab.expect_request("**/api/search?q=marmot&*"):
        tab.get_by_role("combobox").fill("marmot")
    tab.keyboard.press("Enter")
    eventually(lambda: tab.evaluate("1") and held).pop().continue_()
    tab.wait_for_url("**/odd")


def test_crawled_text_stays_text_and_nothing_else_is_loaded(tab, visit, handbook):
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    dialog = visit()
    search(tab, "marmo")
    expect(dialog.locator(".title")).to_have_text(MARKUP)
    assert dialog.locator(".snippet").inner_text() == f"marmot {MARKUP}" and not dialog.locator("img").count()
    site, front = handbook
    assert {url.partition("?")[0] for url in requested} == {
        f"{site.url}/host",
        f"{front.url}/widget.js",
        f"{front.url}/api/search",
    }


def test_only_web_addresses_become_links(tab, library):
    tab.goto(f"{library.url}/why")
    tab.add_script_tag(url=f"{library.url}/widget.js")
    search(tab, "marmot")
    expect(tab.get_by_role("option")).to_contain_text("javascript:alert(1)")
    tab.keyboard.press("Enter")
    assert tab.get_by_role("option").get_attribute("href") is None


def test_typo_nothing_and_failure_are_explained(tab, visit):
    dialog = visit()
    search(tab, "wiregaurd")
    expect(dialog).to_contain_text("Showing results for “WireGuard”")
    tab.get_by_role("combobox").fill("zeppelin")
    expect(dialog).to_contain_text("No results for “zeppelin”")
    tab.route("**/api/search?*", lambda route: route.abort())
    tab.get_by_role("combobox").fill("modem")
    expect(dialog).to_contain_text("Search is unavailable")
    tab.unroute("**/api/search?*")
    dialog.get_by_role("button", name="Try again").click()
    expect(dialog).to_contain_text("Dial-up")


@pytest.mark.parametrize("given", [{"attributes": 'data-site="%s/old"'}, {"query": "?site=%s/old"}])
def test_narrowing(tab, visit, handbook, given):
    dialog = visit(**{name: value % handbook[0].host for name, value in given.items()})
    search(tab, "install")
    expect(dialog.get_by_role("option")).to_have_text(["Dial-upInstall a modem."])


def test_sites_own_box_opens_it_and_its_shortcuts_stay_quiet(tab, visit):
    dialog = visit('<form action="/odd"><input name=q><button>Go</button></form>', 'data-bind="[name=q]"')
    tab.evaluate("window.heard = ''; document.addEventListener('keydown', (event) => (heard += event.key))")
    tab.evaluate("document.addEventListener('focusin', ({ target }) => target.name === 'q' && (heard += 'focus'))")
    assert tab.get_by_role("button").all_inner_texts() == ["Go"]
    tab.locator("[name=q]").focus()
    tab.keyboard.type("modem")
    expect(dialog).to_contain_text("Dial-up")
    assert (tab.get_by_role("combobox").input_value(), tab.evaluate("heard")) == ("modem", "m")
    for opener in ("[name=q]", "form button"):
        tab.mouse.click(5, 5)
        expect(dialog).to_be_hidden()
        tab.locator(opener).click()
        expect(dialog).to_be_visible()


def test_look_follows_the_theme_and_the_screen_but_not_the_sites_styles(tab, visit, handbook):
    css = "html {font-size: 4px} body *, dialog {color: red !important; display: none !important; font-size: 3px}"
    handbook[0].routes["/site.css"] = Answer(css, content_type="text/css")
    tab.set_viewport_size({"width": 320, "height": 640})
    dialog = visit('<link rel=stylesheet href="/site.css">')
    search(tab, "modem")
    expect(dialog.locator(".title")).to_have_css("color", "rgb(27, 32, 41)")
    expect(dialog).to_have_css("font-size", "15px")
    assert dialog.bounding_box() == {"x": 0, "y": 0, "width": 320, "height": 640}
    tab.emulate_media(color_scheme="dark")
    expect(dialog).to_have_css("background-color", "rgb(26, 30, 38)")
    tab.evaluate("document.body.dataset.theme = 'light'")
    expect(dialog).to_have_css("background-color", "rgb(255, 255, 255)")


def test_button_stays_in_view_when_the_body_has_a_transform(tab, visit, handbook):
    handbook[0].routes["/long.css"] = Answer("body {height: 5000px; transform: scale(1)}", content_type="text/css")
    visit('<link rel=stylesheet href="/long.css">')
    expect(tab.get_by_role("button", name="Search")).to_be_in_viewport()


def test_cookies_reach_a_sign_in_proxy(tab, visit, handbook):
    tab.context.add_cookies([{"name": "proxy", "value": "signed-in", "url": handbook[1].url}])
    dialog = visit()
    with tab.expect_response("**/api/search?*") as answer:
        search(tab, "modem")
    assert answer.value.request.header_value("cookie") == "proxy=signed-in"
    expect(dialog).to_contain_text("Dial-up")


def test_only_the_last_query_of_a_search_is_logged(tab, visit, handbook):
    front, dialog = handbook[1], visit()
    tab.keyboard.press("Control+k")
    for query in ("yak", "yakitori"):
        tab.get_by_role("combobox").fill(query)
        expect(dialog).to_contain_text(f"“{query}”")
    with tab.expect_response("**/*finished=1*"):
        tab.keyboard.press("Escape")
    tab.goto(front.url)
    for query in ("yam", "yammer"):
        tab.locator("#q").fill(query)
        tab.wait_for_url(f"**/?q={query}&typing=1")
    tab.goto("about:blank")
    logged = eventually(lambda: "yammer" in (words := front.text("/searches").split()) and words)
    assert {word for word in logged if word.startswith("ya")} == {"yakitori", "yammer"}


@pytest.mark.parametrize("place", ["dialog", "page"])
def test_query_that_was_read_and_given_up_is_logged_but_a_slip_is_not(tab, visit, handbook, place):
    tab.clock.set_fixed_time(0)
    if place == "dialog":
        visit()
        tab.keyboard.press("Control+k")
    else:
        tab.goto(handbook[1].url)
    for word, second in ("qqslip", 0), ("qqwf", 0), ("qqwfh", 10), ("qqremote", 20):
        tab.clock.set_fixed_time(second)
        tab.locator("input:focus").fill(query := f"{place}{word}")
        if place == "dialog":
            expect(tab.get_by_role("dialog")).to_contain_text(f"“{query}”")
        else:
            tab.wait_for_url(f"**/?q={query}&typing=1")
    logged = eventually(lambda: f"{place}qqwfh" in (words := handbook[1].text("/searches").split()) and words)
    assert {word for word in logged if word.startswith(f"{place}qq")} == {f"{place}qqwfh"}
