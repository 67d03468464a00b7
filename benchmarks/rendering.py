"""Crawls a scripted site with crawlbus, a plain Playwright loop and Crawlee's PlaywrightCrawler.

Crawlee needs an environment of its own:
    python -m venv /tmp/crawlee && /tmp/crawlee/bin/pip install 'crawlee[playwright]'
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from rig import CRAWLBUS, measure, prepare, serving

PEERS = Path(__file__).with_name("rendering_peers.py")
_FUNCTIONS = 4000  # about 400 kB, as a small framework has

_SHELL = (
    '<!doctype html><meta charset="utf-8"><title>Loading</title><div id="root"></div><script src="/app.js"></script>'
)
_APPLICATION = """
fetch(`/api/${parseInt(location.pathname.slice(1)) || 0}.json`).then(r => r.json()).then(page => {
    document.title = page.title;
    const menu = page.links.map(number => `<a href="/${number}.html">Page ${number}</a>`).join(" ");
    const body = page.paragraphs.map(text => `<p>${text}</p>`).join("");
    root.innerHTML = `<nav>${menu}</nav><main><h1>${page.title}</h1>${body}</main>`;
});
"""


def build_site(folder: Path, pages: int) -> None:
    """Writes one shell for each page, the script that they share, and the JSON that it draws."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=chance.randint(3, 9))) for _ in range(5000)]
    library = "".join(
        f"library.f{n} = function (a, b) {{ return [a, b, {n}].map(x => x + '{words[n]}').sort().join('-') }};\n"
        for n in range(_FUNCTIONS)
    )
    (folder / "api").mkdir(parents=True)
    (folder / "app.js").write_text(f"const library = {{}};\n{library}{_APPLICATION}")
    for number in range(pages):
        paragraphs = [" ".join(chance.choices(words, k=50)) for _ in range(10)] + [f"drawn{number}end"]
        links = [child for child in range(6 * number + 1, 6 * number + 7) if child < pages]
        page = {"title": f"Page {number}", "paragraphs": paragraphs, "links": links}
        (folder / f"api/{number}.json").write_text(json.dumps(page))
        (folder / (f"{number}.html" if number else "index.html")).write_text(_SHELL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--tabs", type=int, default=6, help="pages at once, for each crawler")
    parser.add_argument("--crawlee", metavar="PYTHON", help="the interpreter that has Crawlee")
    parser.add_argument("--only", choices=("crawlbus", "loop", "crawlee"))
    options = parser.parse_args()
    prepare()
    browser = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as scratch:
        build_site(site := Path(scratch, "site"), options.pages)
        Path(scratch).chmod(0o755)
        with serving(site) as url:
            out, peer = Path(scratch, "pages.jsonl"), (url, browser, options.tabs)
            flags = ("--delay", 0, "--per-host", options.tabs, "--data", f"{scratch}/data")
            commands = {
                "crawlbus": [CRAWLBUS, "fetch", url, *flags, "--to", out],
                "loop": [sys.executable, PEERS, "loop", *peer, out],
                "crawlee": [options.crawlee, PEERS, "crawlee", *peer, out],
            }
            print("| Crawler | Seconds | Pages a second |\n|---|--:|--:|")
            for name, command in commands.items():
                if command[0] and options.only in (None, name):
                    seconds, text = measure(command).seconds, out.read_text()
                    out.unlink()
                    if missing := sum(f"drawn{number}end" not in text for number in range(options.pages)):
                        sys.exit(f"{name} missed the text of {missing} pages.")
                    print(f"| {name} | {seconds:.1f} | {options.pages / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
