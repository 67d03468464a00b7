"""Remembers whether a task is searched by meaning, and with which model."""

from pathlib import Path

import msgspec

from crawlbus_indexer.settings import DEFAULT_MODEL, IndexerSettings
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.files import write_atomically
from crawlbus_shared.workspace import Workspace

FILE = "semantic.json"
FORMAT = 1


class Choice(msgspec.Struct, frozen=True):
    format: int = FORMAT
    enabled: bool = False
    model: str = DEFAULT_MODEL  # a name on Hugging Face, or an absolute path


def read_choice(workspace: Workspace) -> Choice:
    path = workspace.folder / FILE
    try:
        choice = msgspec.json.decode(path.read_bytes(), type=Choice)
    except FileNotFoundError:
        return Choice()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        remedy = f"Delete it, and run {advise('reindex --semantic')}."
        raise CrawlbusError(f"{path} is damaged ({error}). {remedy}") from None
    if choice.format > FORMAT:
        raise NewerFormatError.about(path, choice.format, FORMAT)
    return choice


def write_choice(workspace: Workspace, choice: Choice) -> None:
    if choice != read_choice(workspace):
        write_atomically(workspace.folder / FILE, msgspec.json.encode(choice) + b"\n")


def apply_settings(remembered: Choice, settings: IndexerSettings) -> Choice:
    """Returns the choice for this run: what the settings say, and otherwise what the task remembers."""
    model = settings.model or remembered.model
    if settings.model and (Path(model).is_dir() or model.startswith((".", "~"))):
        model = str(Path(model).expanduser().resolve())
    return Choice(FORMAT, remembered.enabled if settings.semantic is None else settings.semantic, model)
