"""Bulk writes. Every action names its document, so any of them can be sent twice."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from crawlbus_indexer.engines.access import ServerAwayError
from crawlbus_indexer.engines.opensearch.server import BackOff, IndexNotFoundError, Server, TooLargeError, explain
from crawlbus_indexer.engines.protocol import Document
from crawlbus_shared.errors import CrawlbusError

MAX_BULK_BYTES = 5_000_000
_PATIENCE_SECONDS = 10  # with no item accepted; then the caller decides whether to wait on


class _Action(NamedTuple):
    lines: bytes
    url: str  # empty for a deletion


class OpenSearchWriter:
    def __init__(self, server: Server, alias: str) -> None:
        """Through an alias, since a write to an index that was deleted would make a new one, and hide the loss."""
        self._server, self._alias = server, alias

    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        waiting = deque(_Action(b'{"delete":{"_id":"%d"}}\n' % key, "") for key in dropped)
        waiting += map(_indexing, documents)
        most, back_off = MAX_BULK_BYTES, BackOff(_PATIENCE_SECONDS)
        while waiting:
            actions = _take(waiting, most)
            try:
                refused, error = self._send(actions)
            except (ServerAwayError, TooLargeError) as failure:
                refused, error = actions, failure
                # Some servers and proxies hang up on a large request instead of refusing it.
                most = sum(len(action.lines) for action in actions) // 2
            waiting.extendleft(reversed(refused))
            if not error:
                most = min(most + most // 4, MAX_BULK_BYTES)
            if len(refused) < len(actions):
                back_off = BackOff(_PATIENCE_SECONDS)
            if isinstance(error, ServerAwayError):
                back_off.wait(error)
            elif error and len(actions) == 1:
                raise CrawlbusError(f"{error} {_way_round(actions[0].url)}".strip())
        self._make_visible()

    def tidy(self, *, pages_wait: bool = False) -> None:
        """The server merges."""

    def close(self) -> None:
        self._server.close()

    def _send(self, actions: list[_Action]) -> tuple[list[_Action], CrawlbusError | None]:
        """The actions to send again, and why."""
        body = b"".join(action.lines for action in actions)
        response = self._server.send("POST", f"/{self._alias}/_bulk?require_alias=true", body)
        items = self._server.require(response, "items")
        refused, why = [], None
        for action, item in zip(actions, items, strict=True):
            (result,) = item.values()
            if "error" not in result:  # deleting what is not there is no error
                continue
            error = self._server.refusal(result["status"], result["error"])
            if result["status"] == 400 and action.url:
                problem = f"{self._server.name} rejects a page ({explain(result['error'])})."
                raise CrawlbusError(f"{problem} Check its index templates. {_way_round(action.url)}")
            if not isinstance(error, ServerAwayError):
                raise error
            refused.append(action)
            why = error
        return refused, why

    def _make_visible(self) -> None:
        try:
            response = self._server.ask("POST", f"/{self._alias}/_refresh", patience=_PATIENCE_SECONDS)
            shards = self._server.require(response, "_shards")
        except IndexNotFoundError:
            self._server.check_index(self._alias)
            shards = None
        if not shards or shards["failed"] or not shards["successful"]:
            raise ServerAwayError(f"{self._server.name} is not ready (a shard of the index is out of service).")


def _indexing(document: Document) -> _Action:
    source = {
        "key": document.key,
        "stamp": document.stamp,
        "url": document.url,
        "text": document.text,
        "title": document.title,
        "terms": " ".join([f"{impact}{term}" for impact, terms in document.terms.items() for term in terms.split()]),
    }
    return _Action(b'{"index":{"_id":"%d"}}\n%b\n' % (document.key, msgspec.json.encode(source)), document.url)


def _take(waiting: deque[_Action], most: int) -> list[_Action]:
    """At least one action, and more while they fit."""
    actions = [waiting.popleft()]
    room = most - len(actions[0].lines)
    while waiting and (room := room - len(waiting[0].lines)) >= 0:
        actions.append(waiting.popleft())
    return actions


def _way_round(url: str) -> str:
    return f"Or go on without the page: `crawlbus remove {url}`. The catalog keeps it." if url else ""
