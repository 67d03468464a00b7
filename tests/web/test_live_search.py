"""The search page in headless Chromium: hits as you type, and its menus."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def test_hits_follow_typing_and_survive_enter_and_back(tab, library):
    tab.goto(library.url)
    tab.wait_for_selector("#q:focus")
    tab.keyboard.type("replic")
    tab.wait_for_url("**/?q=replic&typing=1")
    assert tab.locator(".hits mark").all_inner_texts() == ["replication"] and tab.title().startswith("replic")
    with tab.expect_navigation(url="**/?q=replic"):
        tab.keyboard.press("Enter")
    assert tab.locator(".hits h2").all_inner_texts() == ["Operations"]
    tab.go_back()
    expect(tab.get_by_role("heading", name="What are you looking for?")).to_be_visible()
    expect(tab.locator("#q")).to_have_value("")


def test_menus_keep_the_focus_and_agree_with_the_hits(tab, library):
    tab.goto(f"{library.url}/?q=otter")
    site, total = tab.get_by_label("Site"), tab.get_by_role("status")
    for address, hits in ("docs.test", "of 23 hits"), ("wiki.test", "2 hits"):
        site.press("ArrowDown")
        tab.wait_for_url(f"**/?q=otter&site={address}")
        expect(total).to_contain_text(hits)
        expect(site).to_be_focused()
    tab.go_back()
    expect(total).to_contain_text("of 23 hits")
    expect(site).to_have_value("docs.test")
    tab.goto(f"{library.url}/why")
    tab.go_back()
    tab.go_back()
    expect(total).to_contain_text("of 25 hits")
    expect(site).to_have_value("")


def test_filter_can_be_undone_with_an_empty_box(tab, library):
    tab.goto(f"{library.url}/?lang=de")
    expect(tab.get_by_label("Language")).to_have_value("de")
    tab.get_by_label("Language").select_option(label="Any language")
    tab.wait_for_url(f"{library.url}/")


def test_failure_replaces_the_old_hits(tab, library):
    tab.goto(f"{library.url}/?q=otter")
    tab.route("**/*finished=0*", lambda route: route.abort())
    tab.get_by_label("Type").select_option("pdf")
    expect(tab.locator("#results")).to_have_text("The search server cannot be reached.")
