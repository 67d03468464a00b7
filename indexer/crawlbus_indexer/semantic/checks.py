"""Compares the vectors with the catalog, for `status` and `verify`."""

from contextlib import closing
from typing import Any

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.semantic.choice import read_choice
from crawlbus_indexer.semantic.store import DamagedVectorsError, VectorStore, delete_vectors, has_vectors
from crawlbus_indexer.semantic.texts import passage_texts
from crawlbus_shared.workspace import Workspace


def semantic_status(workspace: Workspace) -> dict[str, Any] | None:
    """Counts the pages that are embedded and those that wait. Returns None for a task without --semantic."""
    if not (choice := read_choice(workspace)).enabled:
        return None
    with Catalog(workspace) as catalog:
        expected = catalog.shown_stamps()
    stamps, problem = {}, None
    try:
        if has_vectors(workspace):
            with closing(VectorStore(workspace)) as store:
                stamps = store.stamps()
    except DamagedVectorsError as error:
        problem = str(error)
    embedded = len(expected.items() & stamps.items())
    return {"model": choice.model, "embedded": embedded, "unembedded": len(expected) - embedded, "error": problem}


def verify_vectors(workspace: Workspace, catalog: Catalog, *, discard: bool) -> list[str]:
    """Lists what is wrong with the vectors. With `discard` it deletes that, so that it will be embedded again."""
    if not read_choice(workspace).enabled:
        return []
    if not has_vectors(workspace):
        return ["The task is searched by meaning, but has no vectors."]
    try:
        with closing(VectorStore(workspace)) as store:
            store.check_file()
            damaged = store.damaged_vectors()
            current = dict(catalog.shown_stamps().items() & store.stamps().items())
            wrong = [key for key in current if not _is_right(catalog, store, key, damaged)]
            if discard:
                store.drop_pages([*wrong, *(row.key for row in store.passages_with(damaged))])
                store.drop_vectors(damaged)
    except DamagedVectorsError as error:
        if discard:
            delete_vectors(workspace)
        return [error.problem]
    findings = {"Vectors with the wrong checksum": damaged, "Pages whose vectors are missing or wrong": wrong}
    return [f"{what}: {len(found):,}." for what, found in findings.items() if found]


def _is_right(catalog: Catalog, store: VectorStore, key: int, damaged: set[int]) -> bool:
    stored = [(start, digest) for start, digest, number in store.page_vectors(key) if number not in damaged]
    page = catalog.page(key)
    return page is None or stored == [(passage.start, passage.digest) for passage in passage_texts(page[1])]
