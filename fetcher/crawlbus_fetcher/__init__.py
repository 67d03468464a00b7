"""Internal: the frontier, politeness, download and parsing. The public API is in `crawlbus`."""
