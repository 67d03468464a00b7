"""Creates, publishes and deletes the indices of one task of one data folder.

The engine's folder holds only the location of its index. Searches go there, so that they read the index that belongs
to their lexicon; the alias `crawlbus-OWNER` names the same one for other programs.
"""

import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from crawlbus_indexer.engines.access import LOCATION_FILE, IndexLocation, ServerAccess
from crawlbus_indexer.engines.opensearch.reader import OpenSearchReader
from crawlbus_indexer.engines.opensearch.server import IndexNotFoundError, Server
from crawlbus_indexer.engines.opensearch.writer import OpenSearchWriter
from crawlbus_indexer.engines.protocol import MAX_TERM_CHARACTERS, CorruptIndexError
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.files import write_atomically

_WORDS = {"type": "text", "analyzer": "ready_made", "norms": False}
_MAPPINGS = {
    "dynamic": "strict",
    "_source": {"includes": ["url"]},  # the catalog has the rest
    "properties": {
        "key": {"type": "long"},
        "stamp": {"type": "long", "index": False},
        "url": {"type": "keyword", "index": False, "doc_values": False},
        "text": _WORDS,
        "title": _WORDS,
        "terms": _WORDS | {"index_options": "docs"},
    },
}
_SETTINGS = {
    "refresh_interval": -1,  # each commit ends with one
    "translog.durability": "request",
    "auto_expand_replicas": "0-1",
    "max_terms_count": 2**31 - 1,  # a search lists every page that waits to be dropped
    "analysis": {
        "tokenizer": {"spaces": {"type": "whitespace", "max_token_length": 2 * MAX_TERM_CHARACTERS + 2}},
        "analyzer": {"ready_made": {"tokenizer": "spaces"}},
    },
}


class OpenSearchEngine:
    def __init__(self, url: str, access: ServerAccess, owner: str) -> None:
        self._url, self._access, self._alias = url, access.for_server(url), f"crawlbus-{owner}"

    def create(self, folder: Path) -> None:
        index = f"{self._alias}-{os.urandom(4).hex()}"
        location = self._updated(IndexLocation(self._url, index, "", ""), *self._earlier_locations(folder))
        with closing(self._connect(location)) as server:
            self._own_indices(server)  # a wrong address or password leaves no location file behind
            # The location is written first, so that a crash leaves no orphan on the server.
            write_atomically(folder / LOCATION_FILE, msgspec.json.encode(location))
            definition = {"settings": _SETTINGS, "mappings": _MAPPINGS, "aliases": {f"{index}.writes": {}}}
            server.request("PUT", f"/{index}", definition)

    def open_reader(self, folder: Path) -> OpenSearchReader:
        location = IndexLocation.read(folder)
        return OpenSearchReader(self._connect(location), location.index)

    def open_writer(self, folder: Path) -> OpenSearchWriter:
        location = IndexLocation.read(folder)
        if not self._owns(location):
            raise CorruptIndexError(
                f"this data folder is a copy, and {location.index} on OpenSearch belongs to the original"
            )
        with ExitStack() as stack:
            server = stack.enter_context(closing(self._connect(location)))
            server.check_index(f"{location.index}.writes")
            stack.pop_all()
        if (updated := self._updated(location)) != location:
            write_atomically(folder / LOCATION_FILE, msgspec.json.encode(updated))
        return OpenSearchWriter(server, f"{location.index}.writes")

    def check_files(self, folder: Path) -> None:
        IndexLocation.read(folder)

    def publish(self, folder: Path) -> None:
        """Moves the alias to this index, and deletes the owner's other ones, in one step."""
        location = IndexLocation.read(folder)
        with closing(self._connect(location)) as server:
            actions: list[object] = [{"add": {"index": location.index, "alias": self._alias}}]
            actions += ({"remove_index": {"index": old}} for old in self._own_indices(server) if old != location.index)
            with suppress(IndexNotFoundError):  # a repeat of a request that did arrive
                server.request("POST", "/_aliases", {"actions": actions})

    def discard(self, folder: Path) -> None:
        location = IndexLocation.read(folder)
        try:
            if self._owns(location):
                with closing(self._connect(location)) as server:
                    server.request("DELETE", f"/{location.index}?ignore_unavailable=true")
        except CrawlbusError as error:
            raise CrawlbusError(f"The unused index {location.index} is left for you to delete: {error}") from None

    def _owns(self, location: IndexLocation) -> bool:
        return location.index.rpartition("-")[0] == self._alias

    def _own_indices(self, server: Server) -> list[str]:
        found = server.request("GET", f"/{self._alias}-*/_alias")
        return [index for index in found if index.rpartition("-")[0] == self._alias]

    def _earlier_locations(self, folder: Path) -> list[IndexLocation]:
        """Returns the locations of the task's other builds on this server, whose user and CA file a rebuild keeps."""
        locations = []
        for path in folder.parent.parent.glob(f"*/{folder.name}/{LOCATION_FILE}"):
            with suppress(OSError, CorruptIndexError):
                locations.append(IndexLocation.read(path.parent))
        return [location for location in locations if location.server == self._url]

    def _updated(self, location: IndexLocation, *earlier: IndexLocation) -> IndexLocation:
        """Fills in the user and the CA file, preferring the current settings to stored ones."""
        sources: tuple[ServerAccess | IndexLocation, ...] = (self._access, location, *earlier)
        user = next((source.user for source in sources if source.user), "")
        ca_file = next((str(Path(source.ca_file).absolute()) for source in sources if source.ca_file), "")
        return IndexLocation(location.server, location.index, user, ca_file)

    def _connect(self, location: IndexLocation) -> Server:
        location = self._updated(location)
        return Server(self._url, ServerAccess(location.user, self._access.password, location.ca_file))
