"""Reports in a JSON Lines file, plain or gzipped."""

from crawlbus_shared.jsonl.source import JsonlSource
from crawlbus_shared.jsonl.storage import JsonlStorage

__all__ = ["JsonlSource", "JsonlStorage"]
