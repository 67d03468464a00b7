"""The operator's pages in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

from support.command import Machine
from support.front_end import FrontEnd

TOKEN = "0123456789abcdef"
HOME = "http://docs.test/"
WAIT = {"timeout": 60_000}


def page(path, title, text, via=""):
    return {"kind": "page", "url": HOME + path, "title": title, "text": text, "via": HOME + via, "depth": 1}


def broken(path):
    return {"kind": "gone", "url": HOME + path, "reason": "not-found", "detail": "HTTP 404", "via": HOME}


def index(machine, reports):
    lines = (json.dumps({"format": 1, "version": 1} | report) for report in reports)
    machine.run("index", "--from", machine.save(f"pages{len(machine.jobs)}.jsonl", "\n".join(lines)))


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("operator"))
    machine.env["CRAWLBUS_TOKEN"] = TOKEN
    reports = [
        {"kind": "page", "url": HOME, "title": "Handbook", "text": "welcome", "depth": 0},
        *(page(f"a{n}", f"Chapter {n}", f"Part {n} names a backup among many other things") for n in range(40)),
        page("tools", "Backup and restore tools", "programs"),
        page("tools/backup", "Backup", "backup the backup", via="tools"),
        *(page(f"d{n}", f"Level {n}", f"floor{n}", via=f"d{n - 1}" if n else "") for n in range(15)),
        broken("m-lost"),
    ]
    index(machine, reports)
    try:
        server = FrontEnd(machine, "-D", "serve.log_searches=true")
        with server.client:
            yield server
    finally:
        machine.shut_down()


def sign_in(tab, token=TOKEN):
    tab.get_by_label("Token").fill(token)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")


def open_signed_in(tab, front, path):
    tab.goto(f"{front.url}/{path}")
    sign_in(tab)


def end_session_elsewhere(tab, front):
    (cookie,) = tab.context.cookies()
    front.client.post("/logout", headers={"Cookie": f"{cookie['name']}={cookie['value']}"})


def test_back_after_signing_out_asks_to_sign_in(tab, front):
    open_signed_in(tab, front, "tree")
    tab.goto(f"{front.url}/broken")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Sign out").click()
    for _ in range(2):
        tab.go_back()
        tab.get_by_label("Token").wait_for()
        assert "docs.test" not in tab.content()


def test_page_from_the_browsers_memory_checks_its_session(tab, front):
    restore = "dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))"  # Playwright turns that cache off
    open_signed_in(tab, front, "broken")
    tab.evaluate(restore)
    tab.get_by_role("heading", name="Broken links").wait_for()
    end_session_elsewhere(tab, front)
    tab.evaluate(restore)
    tab.get_by_label("Token").wait_for()


def test_signed_out_monitor_asks_to_sign_in_and_leads_back(tab, front):
    open_signed_in(tab, front, "monitor?span=900")
    end_session_elsewhere(tab, front)
    sign_in(tab)
    assert tab.url == f"{front.url}/monitor?span=900" and tab.get_by_role("heading", name="Outcomes").is_visible()


def test_text_on_the_add_page_survives_back_and_signing_in_again(tab, front):
    typed = 'http://docs.test/new?a=1&b="é"\n\n</textarea> my notes'
    open_signed_in(tab, front, "add")
    (box := tab.get_by_label("URLs, one to a line")).fill(typed)
    tab.goto(f"{front.url}/broken")
    tab.go_back()
    expect(box).to_have_value(typed, **WAIT)
    end_session_elsewhere(tab, front)
    tab.get_by_role("button", name="Add").click()
    sign_in(tab, "a wrong token")
    sign_in(tab)
    assert box.input_value() == typed and tab.url == f"{front.url}/add" and TOKEN not in tab.content()
    assert not list(front.machine.folder.rglob("frontier.sqlite"))


def test_broken_links_card_updates_while_a_link_keeps_the_focus(tab, front):
    open_signed_in(tab, front, "monitor")
    (link := tab.locator("#broken").get_by_role("link", name="m-lost")).focus()
    index(front.machine, [broken("a-lost")])
    expect(tab.locator("#broken")).to_contain_text("a-lost", **WAIT)
    expect(link).to_be_focused()


def test_tree_leads_to_the_best_match(tab, front):
    open_signed_in(tab, front, "tree?q=backup")
    assert tab.locator(".tree .name a").all_inner_texts()[:3] == ["Handbook", "Backup and restore tools", "Backup"]
    expect(tab.locator("#best a")).to_have_attribute("href", HOME + "tools/backup")
    expect(tab.locator("#best")).to_be_in_viewport()
    tab.goto(f"{front.url}/tree?q=floor14")
    assert not tab.locator("#best").count()  # it is deeper than one page shows
    tab.get_by_role("link", name="Level 14").click()
    expect(tab.locator("#best")).to_contain_text("Level 14", **WAIT)


def test_graph_prefers_the_exact_title_and_keeps_its_selection_on_back(tab, front):
    open_signed_in(tab, front, "graph")
    (finder := tab.get_by_label("Find a title or URL")).fill("BACKUP ")
    tab.keyboard.press("Enter")
    assert tab.inner_text("#panel h2") == "Backup"
    tab.goto(f"{front.url}/broken")
    tab.go_back()
    assert tab.inner_text("#panel h2") == "Backup" and finder.input_value() == "BACKUP "
    tab.go_back()
    expect(tab.locator("#panel")).to_contain_text("2 matching pages", **WAIT)


def test_search_log_and_its_menu_fit_a_phone(tab, front):
    front.search("x" * 500)
    tab.set_viewport_size({"width": 320, "height": 640})
    open_signed_in(tab, front, "searches")
    assert tab.locator("#no-hits td").all_inner_texts() == ["x" * 500, "1", "1", "0"]
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    expect(tab.get_by_role("link", name="Graph")).to_be_in_viewport(ratio=1)
