"""The dialog in real MkDocs and Sphinx sites, set up as the guide says, and checked with axe-core."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.website import Answer

pytestmark = pytest.mark.extended
expect.set_options(timeout=60_000)

GUIDE = (Path(__file__).parents[2] / "docs/guides/site-search.md").read_text()
TEXT = "{0} VPN setup\n{1}\n{2} Accounts\n{3}\nAsk the desk.\n\n{2} Clients\n{3}\nInstall WireGuard.\n"
MARKDOWN = {"docs/index.md": "# Home\n[VPN](vpn.md)", "docs/vpn.md": TEXT.format("#", "", "##", "")}
RST = {"index.rst": "Home\n====\n.. toctree::\n\n   vpn\n", "vpn.rst": TEXT.format("", "=" * 9, "", "-" * 9)}
MKDOCS, SPHINX = ["mkdocs", "build", "-q"], ["sphinx", "-q", ".", "site"]
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def example(heading):
    return re.search(rf"### {heading}\n.*?```\w+\n(.*?)```", GUIDE, re.DOTALL)[1]


def violations(tab, context=None):
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(tab, context).response["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


@pytest.mark.parametrize(
    ("heading", "file", "sources", "build", "box"),
    [
        ("MkDocs", "mkdocs.yml", MARKDOWN, MKDOCS, ".navbar >> text=Search"),
        ("Material for MkDocs", "mkdocs.yml", MARKDOWN, MKDOCS, ".md-search"),
        ("Sphinx", "conf.py", RST, SPHINX, "[name=q]"),
    ],
    ids=["mkdocs", "material", "sphinx"],
)
def test_guide_gives_a_manual_its_search(tab, machine, website, serve, heading, file, sources, build, box):
    site, folder = website(), machine.folder
    front = serve("--allow-origin", site.url)
    settings = example(heading).replace("https://search.example.org", front.url).replace("docs.example.org", site.host)
    for name, text in (sources | {file: settings}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(re.sub("(?m)^ (?=[A-Z])", "", text))
    subprocess.run([sys.executable, "-m", *build], cwd=folder, check=True)
    for path in filter(Path.is_file, (folder / "site").rglob("*")):
        answer = Answer(path.read_bytes(), content_type=MEDIA_TYPES.get(path.suffix, "image/png"))
        site.routes[f"/{path.relative_to(folder / 'site')}".removesuffix("index.html")] = answer
    machine.crawl(site.url)

    tab.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())  # themes load fonts and scripts
    tab.add_init_script("window.hljs = { highlightAll() {} }")  # one of those
    tab.goto(site.url)
    tab.locator(box).click()
    tab.keyboard.type("install wireg")  # n, p and s are shortcuts of the themes
    expect(tab.get_by_role("option").first).to_contain_text("Clients")
    assert violations(tab, "crawlbus-search") == []
    tab.keyboard.press("Enter")
    tab.wait_for_url(re.compile(r"/vpn(/|\.html)#clients$"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 1280])
def test_every_state_passes_axe(tab, library, scheme, width):
    tab.emulate_media(color_scheme=scheme)
    tab.set_viewport_size({"width": width, "height": 640})
    for query in ("", "otter", "zeppelin"):
        tab.goto(f"{library.url}/?q={query}")
        assert violations(tab) == [], query
    tab.goto(f"{library.url}/why")
    tab.add_script_tag(url=f"{library.url}/widget.js")
    assert violations(tab) == []
    tab.keyboard.press("Control+k")
    states = {"": "Type to", "otte": "See all", "replication ottre": "Did you mean", "zeppelin": "No results"}
    for query, text in states.items():
        tab.get_by_role("combobox").fill(query)
        expect(tab.get_by_role("dialog")).to_contain_text(text)
        assert violations(tab) == [], query
