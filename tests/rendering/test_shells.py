"""Which pages `auto` draws, and what a run says when it cannot draw them."""

import sys
from pathlib import Path

import pytest

from crawlbus_fetcher.downloader.rendering.shells import has_scripts, is_plainly_static, judge_content
from support.scripted import PROSE, application
from support.website import anchors

SCRIPT = '<script src="/app.js"></script>'
MENU = "<nav>" + "".join(f'<a href="/{n}">The chapter with number {n}</a>' for n in range(80)) + "</nav>"
BUNDLE = "<script>const templates = `" + PROSE * 300 + "`</script>"
SHELLS = {
    "empty": SCRIPT,
    "react": '<noscript>You need to enable JavaScript to run this app.</noscript><div id="root"></div>' + SCRIPT,
    "angular": "<app-root>Loading…</app-root>" + SCRIPT,
    "upper case": '<DIV ID="app"></DIV><SCRIPT SRC="app.js"></SCRIPT>',
    "spinner": '<div id="app"><img src="spinner.gif"> Please wait</div>' + SCRIPT,
    "heading and a list to fill": '<h1>Staff</h1><ul id="people"></ul>' + SCRIPT,
    "web component": "<h1>Staff</h1><staff-list></staff-list>" + SCRIPT,
    "template in the page": '<div id="x" v-cloak><h1>{{ title }}</h1></div>' + SCRIPT,
    "large menu and an empty main": f"{MENU}<main></main><footer>{PROSE}</footer>{SCRIPT}",
    "large menu and a mount": f'{MENU}<div id="app"><p>Loading</p></div><footer>{PROSE}</footer>{SCRIPT}',
    "large menu and any last container": f'{MENU}<div id="ui"></div>{SCRIPT}',
    "large menu and a spinner": f'{MENU}<div id="app"><svg><circle r="9"></circle></svg></div>{SCRIPT}',
    "large menu and angular": f"{MENU}<app-root></app-root>{SCRIPT}",
    "large menu and a list to fill": f'{MENU}<main><h1>Staff</h1><ul id="people"></ul></main>{SCRIPT}',
    "large head": "<head>" + '<link rel="modulepreload" href="a.js">' * 120 + f"</head><body><div>{SCRIPT}</div>",
    "inline bundle": '<div id="ui"></div>' + BUNDLE,
    "refresh without scripts": '<noscript><meta http-equiv="refresh" content="0;url=/old"></noscript>' + SCRIPT,
}
STATIC = {
    "no script": '<div id="root"></div>',
    "structured data": '<div id="root"></div><script type="application/ld+json">{}</script>',
    "prose and a widget": PROSE + '<div id="root"></div>' + SCRIPT,
    "short": "<h1>Contact</h1><p>Call 1234." + SCRIPT,
    "links": anchors("/a", "/b") + SCRIPT,
    "image": '<img src="plan.png">' + SCRIPT,
    "frames": SCRIPT + '<frameset><frame src="menu.html"></frameset>',
    "redirect": '<meta http-equiv="refresh" content="0;url=/new">' + SCRIPT,
    "search page of a manual": '<h1>Search</h1><div id="search-results"></div>' + SCRIPT,
}


def is_drawn(html):
    body = html.encode()
    return not is_plainly_static(body) and has_scripts(body) and judge_content(body, "text/html").is_missing


@pytest.mark.parametrize("kind", SHELLS)
def test_shell_is_drawn(kind):
    assert is_drawn(SHELLS[kind])


@pytest.mark.parametrize("kind", STATIC)
def test_static_page_is_not_drawn(kind):
    assert not is_drawn(STATIC[kind])


def test_main_that_begins_with_a_label_is_not_parsed():
    content = "<div><span>Package</span></div>" + "<div><code>size()</code> counts</div>" * 12
    assert is_plainly_static(f"{SCRIPT}{MENU}<main>{content}</main>".encode())


def test_never_fails_an_empty_shell_and_marks_a_partial_one(machine, website):
    site = website({"/": "<nav><a href=/0>Staff</a></nav>" + SCRIPT, "/0": SHELLS["heading and a list to fill"]})
    run = machine.crawl(site.url, "--render", "never")
    empty, partial = (machine.ask("why", site.url + path) for path in ("/", "/0"))
    assert (empty["reason"], partial["reason"]) == ("failed", "indexed")
    assert all(
        "JavaScript" in text and "--render auto" in text for text in (run.stderr, empty["detail"], partial["detail"])
    )
    assert site.fetched == ["/", "/0"]


def test_missing_browser_fails_the_run_with_the_command(machine, website, tmp_path):
    machine.env |= {"PATH": str(Path(sys.executable).parent), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    site = website(*application({"/": ("Home", "marmot")}))
    assert "-m playwright install" in machine.crawl(site.url, status=1).stderr
    assert "-m playwright install" in machine.ask("why", site.url)["detail"]


def test_missing_extra_fails_the_run_with_the_command(machine, website):
    machine.save("sitecustomize.py", "import sys; sys.modules['playwright'] = None")
    site = website(*application({"/": ("Home", "marmot")}))
    assert 'pip install ".[render]"' in machine.crawl(site.url, status=1).stderr
