"""The `[logs]` table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crawlbus_shared.errors import SettingError
from crawlbus_shared.settings import setting
from crawlbus_shared.workspace import Workspace


@dataclass
class Logs:
    """The files of the `fetch-log` and `link-log` storages."""

    workspace: Workspace
    fetch: Annotated[Path, setting("The fetch log. By default fetch-log.tsv in the task's folder.")] | None = None
    links: Annotated[Path, setting("The link log. By default link-log.tsv in the task's folder.")] | None = None

    def __post_init__(self) -> None:
        if self.fetch_path == self.links_path:
            raise SettingError("links" if self.links else "fetch", "the two logs need a file each")

    @property
    def fetch_path(self) -> Path:
        return self.fetch or self.workspace.folder / "fetch-log.tsv"

    @property
    def links_path(self) -> Path:
        return self.links or self.workspace.folder / "link-log.tsv"
