"""Checks which engine a task keeps, and what a failed change of engine leaves."""

import pytest

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.indexing.generations import current_generation
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, task):
    made = Workspace(tmp_path, task)
    made.create()
    return made


def open_on(workspace, engine):
    with Catalog(workspace, create=True) as catalog, IndexUpdater(workspace, catalog) as updater:
        updater.open(engine)
    return current_generation(workspace)


def test_engine_is_kept_after_manifest_damage(workspace, engine_name):
    open_on(workspace, engine_name)
    (workspace.folder / "index.json").write_text('{"form')
    rebuilt = open_on(workspace, None)
    assert rebuilt.engine == engine_name
    assert list(workspace.folder.glob("index-*")) == [rebuilt.folder(workspace)]


def test_failed_engine_change_keeps_old_index(workspace, website):
    old = open_on(workspace, "tantivy")
    with pytest.raises(CrawlbusError, match="Check the URL"):
        open_on(workspace, website().url)
    assert list(workspace.folder.glob("index-*")) == [old.folder(workspace)]
    assert open_on(workspace, None) == old
