"""Reads and writes reports in JSON Lines files, plain or gzipped."""

from crawlbus_shared.jsonl.source import JsonlSource
from crawlbus_shared.jsonl.storage import JsonlStorage

__all__ = ["JsonlSource", "JsonlStorage"]
