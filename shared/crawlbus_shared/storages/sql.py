"""The `sql` storage, which keeps pages in any database that SQLAlchemy supports."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from crawlbus_shared.errors import SettingError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.items import Failed, Gone, Item, Page
from crawlbus_shared.settings import setting
from crawlbus_shared.storages.blocking import BlockingStorage
from crawlbus_shared.workspace import Workspace


def _resolve_sqlite_path(url: str, folder: Path) -> str:
    """Makes a SQLite URL's path relative to the configuration file, like any other path."""
    parts = re.fullmatch(r"(sqlite(?:\+\w+)?:///)(?!:memory:|file:)([^?]+)(.*)", url)
    return f"{parts[1]}{folder / os.path.expanduser(parts[2])}{parts[3]}" if parts else url  # noqa: PTH111


@dataclass(repr=False)
class SqlStorage(BlockingStorage):
    """Keeps the newest report of each URL as a row. Needs the `sql` extra."""

    workspace: Workspace
    url: (
        Annotated[
            str,
            setting(
                "The database, such as postgresql://user:password@host/name or sqlite:///pages.db. "
                "By default pages.sqlite in the task's folder.",
                secret=True,
            ),
            Meta(extra={"anchor": _resolve_sqlite_path}),
        ]
        | None
    ) = None
    table: Annotated[str, setting("The table, which is created if need be. Give each task its own.")] = "pages"

    accepts = (Page, Gone, Failed)

    def __post_init__(self) -> None:
        require_extra("sql", "sqlalchemy")
        from crawlbus_shared.storages.sql_table import FORMATS_TABLE, parse_url

        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", self.table) or self.table == FORMATS_TABLE:
            raise SettingError("table", "use a name of your own: up to 50 lower-case letters, digits and underscores")
        self._url = parse_url(self.url, default=self.workspace.folder / "pages.sqlite")

    @property
    def _location(self) -> str:
        return self._url.set(query={}).render_as_string(hide_password=True)

    def _open(self, resources: ExitStack) -> None:
        from crawlbus_shared.storages.sql_table import PageTable

        if self.url is None:
            self.workspace.create()
        self._pages = resources.enter_context(closing(PageTable(self._url, self.table, self._location)))
        self.identity = self._pages.prepare()

    def _store(self, items: Sequence[Item]) -> None:
        self._pages.store([item for item in items if isinstance(item, self.accepts)])
