"""Defines the `[indexer]` and `[search]` tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from crawlbus_indexer.engines import check_engine
from crawlbus_indexer.engines.access import NO_ACCESS, ServerAccess, is_server, split_server_url
from crawlbus_shared.errors import SettingError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.settings import SiteBoosts, setting

MAX_WEIGHT = 100
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


def require_semantic_extra() -> None:
    for module in ("onnxruntime", "tokenizers", "faiss"):
        require_extra("semantic", module, "semantic")


@dataclass
class IndexerSettings:
    """How to index."""

    engine: (
        Annotated[
            str,
            setting(
                "`whoosh`, `tantivy` or the http(s):// URL of OpenSearch. "
                "By default the one that the task has, and at first `whoosh`."
            ),
        ]
        | None
    ) = None
    engine_user: Annotated[str, setting("The user for OpenSearch, unless its URL names one.")] | None = None
    engine_password: Annotated[str, setting("That user's password.", secret=True)] | None = field(
        default=None, repr=False
    )
    engine_ca_file: Annotated[Path, setting("For OpenSearch, a PEM file of the authorities to trust.")] | None = None
    semantic: Annotated[bool, setting("Also rank by meaning. By default as in the task's last run.")] | None = None
    model: (
        Annotated[
            str,
            setting(
                "For `semantic`: an ONNX model's name on Hugging Face, or a folder. "
                f"By default the one that the task has, and at first `{DEFAULT_MODEL}`."
            ),
        ]
        | None
    ) = None

    def __post_init__(self) -> None:
        """Moves the credentials out of `engine`, which is shown and stored, into `access`."""
        given = NO_ACCESS
        if self.engine is not None:
            check_engine(self.engine)
            if is_server(self.engine):
                given = split_server_url(self.engine)
                self.engine = given.server
        self.access = ServerAccess(
            given.user or self.engine_user or "",
            given.password or self.engine_password or "",
            str(self.engine_ca_file.absolute()) if self.engine_ca_file else "",
            given.server,
        )


@dataclass
class SearchSettings:
    """How to search. A change takes effect with the next query, with no reindexing."""

    synonyms: Annotated[list[list[str]], setting("Groups of words or phrases that find each other.")] = field(
        default_factory=list
    )
    weights: Annotated[
        dict[str, float],
        setting(
            "How much a match counts in `title`, `headings`, `text`, `description`, `links`, `url` or an extra "
            f"field, from 0 to {MAX_WEIGHT}. Each is 1 by default, and 2 doubles its share of the score."
        ),
    ] = field(default_factory=dict)
    indexer: IndexerSettings = field(default_factory=IndexerSettings)  # a service: for the way into OpenSearch
    site_boosts: SiteBoosts = field(default_factory=SiteBoosts)  # a service

    def __post_init__(self) -> None:
        for name, weight in self.weights.items():
            if not 0 <= weight <= MAX_WEIGHT:
                raise SettingError(f"weights.{name}", f"use a number from 0 to {MAX_WEIGHT}")
        for group in self.synonyms:
            are_words = not isinstance(group, str) and all(any(map(str.isalnum, synonym)) for synonym in group)
            if len(group) < 2 or not are_words:
                raise SettingError("synonyms", 'each group needs two or more words, as in [["car", "automobile"]]')
