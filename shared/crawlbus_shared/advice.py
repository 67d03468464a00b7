"""Spells the commands that messages advise, so that they act on the same task when they are pasted."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from crawlbus_shared.workspace import Workspace

_workspace: Workspace | None = None
_config_files: Sequence[str] = ()


def set_current_task(workspace: Workspace | None, config_files: Sequence[str] = ()) -> None:
    """Sets the task that this process works on, and the files that configure it."""
    global _workspace, _config_files
    _workspace, _config_files = workspace, config_files


def advise(command: str, workspace: Workspace | None = None) -> str:
    """Returns "`crawlbus COMMAND`" with the -c, --data and --task options that it needs.

    Code that the Python API reaches passes its `workspace`, since no command has set the current task there.
    """
    options = [word for name in _config_files for word in ("-c", name)]
    if workspace := workspace or _workspace:
        if workspace.data.absolute() != Path(os.environ.get("CRAWLBUS_DATA") or Workspace.data).absolute():
            options += ["--data", str(workspace.data)]
        if workspace.task != Workspace.task:
            options += ["--task", workspace.task]
    return f"`{' '.join(['crawlbus', command, *map(shlex.quote, options)])}`"
