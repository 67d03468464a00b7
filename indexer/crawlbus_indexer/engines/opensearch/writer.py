"""Writes to OpenSearch in bulk. Every action names its document, so any of them can be sent twice."""

import shlex
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from crawlbus_indexer.engines.access import ServerUnavailableError
from crawlbus_indexer.engines.opensearch.server import BackOff, IndexNotFoundError, Server, TooLargeError, explain
from crawlbus_indexer.engines.protocol import Document
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError

MAX_BULK_BYTES = 5_000_000
_RETRY_TIMEOUT = 10  # with no item accepted; then the caller decides whether to wait on


class _Action(NamedTuple):
    lines: bytes
    url: str  # empty for a deletion


class OpenSearchWriter:
    def __init__(self, server: Server, alias: str) -> None:
        """Takes an alias, since a write to a deleted index would create a new one and hide the loss."""
        self._server, self._alias = server, alias

    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        waiting = deque(_Action(b'{"delete":{"_id":"%d"}}\n' % key, "") for key in dropped)
        waiting += map(_indexing, documents)
        max_bytes, back_off = MAX_BULK_BYTES, BackOff(_RETRY_TIMEOUT)
        while waiting:
            actions = _take(waiting, max_bytes)
            try:
                refused, error = self._send(actions)
            except (ServerUnavailableError, TooLargeError) as failure:
                refused, error = actions, failure
                # Some servers and proxies hang up on a large request instead of refusing it.
                max_bytes = sum(len(action.lines) for action in actions) // 2
            waiting.extendleft(reversed(refused))
            if not error:
                max_bytes = min(max_bytes + max_bytes // 4, MAX_BULK_BYTES)
            if len(refused) < len(actions):
                back_off = BackOff(_RETRY_TIMEOUT)
            if isinstance(error, ServerUnavailableError):
                back_off.wait(error)
            elif error and len(actions) == 1:
                raise CrawlbusError(f"{error} {_workaround(actions[0].url)}".strip())
        self._make_visible()

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        """Does nothing, since the server merges by itself."""

    def close(self) -> None:
        self._server.close()

    def _send(self, actions: list[_Action]) -> tuple[list[_Action], CrawlbusError | None]:
        """Sends one bulk request, and returns the actions to send again with the reason."""
        body = b"".join(action.lines for action in actions)
        response = self._server.send("POST", f"/{self._alias}/_bulk?require_alias=true", body)
        items = self._server.require(response, "items")
        refused, reason = [], None
        for action, item in zip(actions, items, strict=True):
            (result,) = item.values()
            if "error" not in result:  # deleting what is not there is no error
                continue
            error = self._server.error_for(result["status"], result["error"])
            if result["status"] == 400 and action.url:
                problem = f"{self._server.name} rejects a page ({explain(result['error'])})."
                raise CrawlbusError(f"{problem} Check its index templates. {_workaround(action.url)}")
            if not isinstance(error, ServerUnavailableError):
                raise error
            refused.append(action)
            reason = error
        return refused, reason

    def _make_visible(self) -> None:
        try:
            response = self._server.request("POST", f"/{self._alias}/_refresh", timeout=_RETRY_TIMEOUT)
            shards = self._server.require(response, "_shards")
        except IndexNotFoundError:
            self._server.check_index(self._alias)
            shards = None
        if not shards or shards["failed"] or not shards["successful"]:
            raise ServerUnavailableError(f"{self._server.name} is not ready (a shard of the index is out of service).")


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


def _take(waiting: deque[_Action], max_bytes: int) -> list[_Action]:
    """Takes one action, and more while they fit in `max_bytes`."""
    actions = [waiting.popleft()]
    room = max_bytes - len(actions[0].lines)
    while waiting and (room := room - len(waiting[0].lines)) >= 0:
        actions.append(waiting.popleft())
    return actions


def _workaround(url: str) -> str:
    if not url:
        return ""
    return f"Or go on without the page: {advise(f'remove {shlex.quote(url)}')}. The catalog keeps it."
