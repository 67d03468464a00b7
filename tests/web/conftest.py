import json
import os
import shutil

import pytest

from crawlbus.cli.app import main
from support.command import Machine
from support.front_end import FrontEnd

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
