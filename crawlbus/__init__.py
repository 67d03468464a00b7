"""A web crawler and search engine, split by a message broker."""
