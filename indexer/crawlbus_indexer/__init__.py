"""Holds the catalog, text analysis, the query language and the engines. It is internal; `crawlbus` is the API."""
