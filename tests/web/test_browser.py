"""The pages in headless Chromium."""

from support.command import QUICK


def test_search_by_keyboard(tab, library):
    tab.goto(library.url)
    tab.wait_for_selector("#q:focus")
    tab.keyboard.type("ottre\n")
    tab.locator(".suggestion a").press("Enter")
    tab.wait_for_url("**/?q=otter")
    assert tab.locator(".hits mark").all_inner_texts() == ["otter"] * 10
    tab.get_by_role("link", name="Next").press("Enter")
    tab.wait_for_url("**/?q=otter&page=2")
    tab.get_by_label("Language").select_option("de")
    tab.wait_for_url("**/?q=otter&lang=de")
    assert tab.locator(".hits h2").all_inner_texts() == ["Fluss"]
    tab.keyboard.press("/")
    tab.keyboard.type("fluss\n")
    tab.wait_for_url("**/?q=fluss&lang=de")


def test_signing_in_adding_and_watching(tab, serve, machine, website):
    machine.env["CRAWLBUS_TOKEN"] = token = "0123456789abcdef"
    front, site = serve(), website({"/typed": "heron typed", "/uploaded": "heron uploaded"})
    tab.goto(f"{front.url}/add")
    tab.get_by_label("Token").fill(token)
    tab.keyboard.press("Enter")
    tab.get_by_label("URLs, one to a line").fill(f"{site.url}/typed\nmy notes")
    tab.get_by_label("Or a file").set_input_files(machine.folder / machine.save("a.csv", f"url\n{site.url}/uploaded"))
    tab.get_by_role("button", name="Add").click()
    assert tab.get_by_role("status").inner_text().startswith("Added 2 URLs. No crawl is running.")
    assert tab.get_by_text("line 2: 'my notes' is not a web address").is_visible()

    tab.get_by_role("link", name="Watch the crawl").click()
    tab.get_by_label("The URL to explain").fill(f"{site.url}/typed")
    machine.run("crawl", *QUICK)
    tab.get_by_text("Finished", exact=True).wait_for()  # with no reload, so what was typed is still there
    tab.get_by_role("button", name="Why?").click()
    tab.get_by_text("Indexed", exact=True).wait_for()
    assert front.search("heron")["total"] == 2


def test_graph_html_works_without_server(tab, library, machine, command):
    path = machine.folder / machine.save("graph.html", command(library.machine, "graph", "--format", "html").out)
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(path.as_uri())
    assert "28 pages, 24 links" in tab.inner_text("#panel")
    tab.wait_for_function("() => view.width > 0")
    tab.mouse.click(*tab.evaluate("[screenX(nodes[0]), screenY(nodes[0])]"))
    assert tab.inner_text("#panel h2") == "Handbook" and "Linked from 24 pages" in tab.inner_text("#panel")
    tab.get_by_label("Find a title or URL").fill("quoted")
    tab.keyboard.press("Enter")
    assert tab.inner_text("#panel h2").startswith('<blink>"Quoted"') and not tab.locator("#panel a, blink").count()
    assert requested == [path.as_uri()]


def test_no_page_is_wider_than_a_phone(tab, library):
    tab.set_viewport_size({"width": 320, "height": 640})
    for path in ("", "?q=otter+OR+marmot", "monitor", "broken", "why?url=docs.test/1", "add", "tree", "graph"):
        tab.goto(f"{library.url}/{path}")
        assert tab.evaluate("document.documentElement.scrollWidth") == 320, path
