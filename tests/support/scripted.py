"""Pages that scripts draw, and real ones from npm."""

import json
import mimetypes
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from support.website import Answer

PROSE = "<p>" + "The service answers on its usual port and keeps a log of every request. " * 6 + "</p>"


def script(source):
    return Answer(source, content_type="text/javascript")


def shell(source):
    """An empty page with this script, in which `show` draws a text."""
    return (
        f'<title>App</title><div id="root"></div><script>const show = html => root.innerHTML = html; {source}</script>'
    )


def application(pages):
    """Routes and a fallback for a site with one shell for every path. It draws `pages`, which may change later."""
    source = """fetch("/api" + location.pathname).then(r => r.json()).then(([title, html]) => {
        document.title = title; root.innerHTML = html }).catch(() => root.textContent = "Something went wrong")"""

    def answer(visit):
        if visit.path.startswith("/api/"):
            page = pages[visit.path.removeprefix("/api")]
            return page if isinstance(page, Answer) else Answer(json.dumps(page), content_type="application/json")
        if visit.headers["If-None-Match"]:
            return Answer(status=304)
        return Answer(
            '<title>Loading</title><div id="root"></div><script src="/app.js"></script>', headers={"ETag": "1"}
        )

    return {"/app.js": script(source)}, answer


def from_npm(package, version, path):
    """Returns a file of a package, which is installed once."""
    prefix = Path(tempfile.gettempdir(), f"crawlbus-test-npm-{package}-{version}")
    file = prefix / "node_modules" / package / path
    if not file.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, f"{package}@{version}"]
        subprocess.run(install, check=True)
    return file.read_bytes()


def files(contents):
    """A fallback that serves these files by name."""

    def answer(visit):
        name = urlsplit(visit.path).path[1:] or "index.html"
        media_type = mimetypes.guess_type(name)[0] or "text/plain"
        return Answer(contents[name], content_type=f"{media_type}; charset=utf-8") if name in contents else None

    return answer
