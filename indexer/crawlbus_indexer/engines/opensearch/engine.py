"""Makes, publishes and deletes the indices of one task of one data folder.

The engine's folder holds only a link to its index. Searches follow that link, so that they read the index that
belongs to their sidecar; the alias `crawlbus-OWNER` names the same one for other programs.
"""

import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from crawlbus_indexer.engines.access import LINK_FILE, Access, Link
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
    def __init__(self, url: str, access: Access, owner: str) -> None:
        self._url, self._access, self._alias = url, access.to(url), f"crawlbus-{owner}"

    def create(self, folder: Path) -> None:
        index = f"{self._alias}-{os.urandom(4).hex()}"
        link = self._updated(Link(self._url, index, "", ""), *self._earlier_links(folder))
        with closing(self._connect(link)) as server:
            self._own_indices(server)  # a wrong address or password leaves no link behind
            write_atomically(folder / LINK_FILE, msgspec.json.encode(link))  # first, so that a crash leaves no orphan
            definition = {"settings": _SETTINGS, "mappings": _MAPPINGS, "aliases": {f"{index}.writes": {}}}
            server.ask("PUT", f"/{index}", definition)

    def open_reader(self, folder: Path) -> OpenSearchReader:
        link = Link.read(folder)
        return OpenSearchReader(self._connect(link), link.index)

    def open_writer(self, folder: Path) -> OpenSearchWriter:
        link = Link.read(folder)
        if not self._owns(link):
            raise CorruptIndexError(
                f"this data folder is a copy, and {link.index} on OpenSearch belongs to the original"
            )
        with ExitStack() as stack:
            server = stack.enter_context(closing(self._connect(link)))
            server.check_index(f"{link.index}.writes")
            stack.pop_all()
        if (updated := self._updated(link)) != link:
            write_atomically(folder / LINK_FILE, msgspec.json.encode(updated))
        return OpenSearchWriter(server, f"{link.index}.writes")

    def check_files(self, folder: Path) -> None:
        Link.read(folder)

    def publish(self, folder: Path) -> None:
        """Moves the alias to this index, and deletes the owner's other ones, in one step."""
        link = Link.read(folder)
        with closing(self._connect(link)) as server:
            actions: list[object] = [{"add": {"index": link.index, "alias": self._alias}}]
            actions += ({"remove_index": {"index": old}} for old in self._own_indices(server) if old != link.index)
            with suppress(IndexNotFoundError):  # a repeat of a request that did arrive
                server.ask("POST", "/_aliases", {"actions": actions})

    def discard(self, folder: Path) -> None:
        link = Link.read(folder)
        try:
            if self._owns(link):
                with closing(self._connect(link)) as server:
                    server.ask("DELETE", f"/{link.index}?ignore_unavailable=true")
        except CrawlbusError as error:
            raise CrawlbusError(f"The unused index {link.index} is left for you to delete: {error}") from None

    def _owns(self, link: Link) -> bool:
        return link.index.rpartition("-")[0] == self._alias

    def _own_indices(self, server: Server) -> list[str]:
        found = server.ask("GET", f"/{self._alias}-*/_alias")
        return [index for index in found if index.rpartition("-")[0] == self._alias]

    def _earlier_links(self, folder: Path) -> list[Link]:
        """Those of the task's other builds on this server, whose user and authority a rebuild keeps."""
        links = []
        for path in folder.parent.parent.glob(f"*/{folder.name}/{LINK_FILE}"):
            with suppress(OSError, CorruptIndexError):
                links.append(Link.read(path.parent))
        return [link for link in links if link.server == self._url]

    def _updated(self, link: Link, *earlier: Link) -> Link:
        """What is given now wins over what is remembered."""
        sources: tuple[Access | Link, ...] = (self._access, link, *earlier)
        user = next((source.user for source in sources if source.user), "")
        ca_file = next((str(Path(source.ca_file).absolute()) for source in sources if source.ca_file), "")
        return Link(link.server, link.index, user, ca_file)

    def _connect(self, link: Link) -> Server:
        link = self._updated(link)
        return Server(self._url, Access(link.user, self._access.password, link.ca_file))
