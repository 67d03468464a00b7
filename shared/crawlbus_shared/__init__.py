"""Internal: what both halves need. The public API is in `crawlbus`."""

__version__ = "0.1.0"
