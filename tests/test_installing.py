"""The product outside its checkout, with only the dependencies that it declares."""

import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from support.command import Machine
from support.waiting import accepts_connections, eventually, unused_port
from support.website import tree

TOP = Path(__file__).parents[1]
UNSHIPPED = shutil.ignore_patterns(".*", "__pycache__", "crawlbus-data", "dist")

pytestmark = pytest.mark.xdist_group("installing")


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy in which the README's first command has run, and what that printed."""
    folder = shutil.copytree(TOP, tmp_path_factory.mktemp("copy") / "a checkout", ignore=UNSHIPPED)
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--no-gpg-sign", "-qmx", cwd=folder)
    return folder, run("env", f"PYTHON={sys.executable}", folder / "scripts/try")


def test_one_command_installs_crawls_and_searches_the_manual(checkout):
    _, printed = checkout
    assert "/crawling.md" in printed and "removal" in printed


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_runs_from_an_install(checkout, origin, tmp_path, website, cleanup):
    folder, _ = checkout
    pip = [folder / ".venv/bin/python", "-m", "pip"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, folder)
    source = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{folder.as_uri()}"
    run(*pip, "install", "--no-deps", "--force-reinstall", source)
    assert "site-packages" in run(pip[0], "-c", "import crawlbus; print(crawlbus.__file__)", cwd=tmp_path)

    machine = Machine(tmp_path / "elsewhere", executable=folder / ".venv/bin/crawlbus")
    cleanup.callback(machine.shut_down)
    site = website(tree(6))
    machine.crawl(site.url)
    assert machine.hits("token5") == ["/n5"]
    assert 'pip install ".[tantivy]"' in machine.run("reindex", "--engine", "tantivy", status=None).stderr

    port = unused_port()
    machine.start("serve", "--port", port)
    eventually(lambda: accepts_connections(port))
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/?q=token5"
    ) as page:
        assert b"Node 5" in page.read()
