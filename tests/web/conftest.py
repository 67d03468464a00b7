import json
import os
import re
import shutil
import signal

import httpx
import lxml.html
import pytest

from crawlbus.cli.app import main
from support.command import Machine
from support.waiting import eventually

TITLE = '<blink>"Quoted" \\N &amp; </script><script>alert(1)</script>\x1b[31m\ufffe\\'
PAGES = [
    {"url": "http://docs.test/", "title": "Handbook", "text": "welcome", "depth": 0, "language": "en"},
    *(
        {"url": f"http://docs.test/{n}", "title": f"Chapter {n}", "text": f"otter number{n}", "language": "en-gb"}
        | {"via": "http://docs.test/", "depth": 1, "links": [{"url": "http://docs.test/"}]}
        for n in range(23)
    ),
    {"url": "http://wiki.test/de", "title": "Fluss", "text": "otter fluss", "language": "de"},
    {"url": "http://wiki.test/a.pdf", "title": "Paper", "text": "otter paper", "content_type": "application/pdf"},
    {
        "url": "http://wiki.test/long",
        "title": "Operations",
        "text": "Start\nfirst words\nBackups\nreplication keeps copies at amqp://me:hunter2@queue/",
        "sections": [
            {"title": "Start", "anchor": "start", "level": 2},
            {"title": "Backups", "anchor": "b", "start": 18},
        ],
    },
    {"url": "javascript:alert(1)", "title": TITLE, "text": "marmot <marquee>", "links": [{"url": "HTTP://docs.test"}]},
    {"url": "http://docs.test/lost", "kind": "gone", "reason": "not-found", "detail": "<blink>", "via": "javascript:x"},
]


class FrontEnd:
    """`crawlbus serve` on a free port, and a client of it."""

    def __init__(self, machine, *flags):
        self.machine, self.job = machine, machine.start("serve", "--port", 0, *flags)
        started = eventually(lambda: re.search(r":(\d+)/ until", self.job.stderr) or self.job.process.poll(), 60)
        assert isinstance(started, re.Match), self.job.stderr
        self.url = f"http://127.0.0.1:{started[1]}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def get(self, path, status=200, headers=None, **parameters):
        response = self.client.get(path, params=parameters or None, headers=headers)
        assert response.status_code == status, response.text
        return response

    def page(self, path, status=200, **parameters):
        return lxml.html.fromstring(self.get(path, status, **parameters).text)

    def text(self, path, status=200, **parameters):
        return " ".join(self.page(path, status, **parameters).body.text_content().split())

    def search(self, query, **parameters):
        return self.get("/api/search", q=query, **parameters).json()

    def add(self, *urls):
        response = self.client.post("/api/urls", json={"urls": urls})
        assert response.status_code == 202, response.text
        return response.json()

    def stop(self, number=signal.SIGTERM):
        self.job.process.send_signal(number)
        return self.job.wait(0)


@pytest.fixture
def serve(machine, cleanup):
    def start(*flags):
        front = FrontEnd(machine, *flags)
        cleanup.callback(front.client.close)
        return front

    return start


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """A server of PAGES that all the tests share, so none may add to it."""
    machine = Machine(tmp_path_factory.mktemp("library"))
    reports = ({"format": 1, "kind": "page", "version": 1} | page for page in PAGES)
    machine.run("index", "--from", machine.save("pages.jsonl", "\n".join(map(json.dumps, reports))))
    try:
        front = FrontEnd(machine, "--allow-origin", "HTTPS://Docs.test:443/guide/")
        with front.client:
            yield front
    finally:
        machine.shut_down()


@pytest.fixture
def command(capfd, monkeypatch):
    """Runs a short command in this process, in a machine's folder, and returns what it printed."""
    for name in [name for name in os.environ if name.startswith("CRAWLBUS_")]:
        monkeypatch.delenv(name)

    def run(machine, *arguments, status=0):
        monkeypatch.chdir(machine.folder)
        capfd.readouterr()
        found, printed = main([str(argument) for argument in arguments]), capfd.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "install chromium"
    flags = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{flag}" for flag in flags)]
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


@pytest.fixture
def tab(browser):
    """A page that fails the test on a script's error, a dialog, or anything that its policy had to block."""
    problems, page = [], browser.new_page()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield page
    page.close()
    assert not problems
