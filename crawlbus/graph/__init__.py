"""Internal: the crawl as a tree and as a graph."""
