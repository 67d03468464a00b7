import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from crawlbus.cli.app import main
from support.command import EXECUTABLE


class Result(NamedTuple):
    stdout: str
    stderr: str


class Cli:
    """Runs commands in this process, which is quicker than a Machine where no signal or pipe is involved."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        try:
            found = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            found = exit.code
        result = Result(*self._capsys.readouterr())
        assert found == status, result.stderr
        return result

    def ask(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def index(self, *pages):
        """Each page is a dict with a url, a title, a text and any other keys of a report."""
        reports = ({"format": 1, "kind": "page", "version": 1} | page for page in pages)
        Path("in.jsonl").write_text("\n".join(map(json.dumps, reports)))
        return self("index", "--from", "in.jsonl")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("CRAWLBUS_DATA", "CRAWLBUS_BROKER"):
        monkeypatch.delenv(name, raising=False)
    yield Cli(capsys)
    sys.modules.pop("mine", None)


@pytest.fixture
def on_terminal(machine):
    """Runs a command with a terminal for its output, and returns all that it drew."""

    def run(*arguments):
        screen, terminal = pty.openpty()
        env = {name: value for name, value in machine.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
        command = [EXECUTABLE, *arguments]
        with subprocess.Popen(command, cwd=machine.folder, env=env, stdout=terminal, stderr=terminal):
            os.close(terminal)
            drawn = b""
            with suppress(OSError):  # how Linux says that the other end is closed
                while piece := os.read(screen, 65536):
                    drawn += piece
        os.close(screen)
        return drawn.decode()

    return run
