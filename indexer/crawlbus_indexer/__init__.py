"""Internal: the catalog, text analysis, the query language and the engines. The public API is in `crawlbus`."""
