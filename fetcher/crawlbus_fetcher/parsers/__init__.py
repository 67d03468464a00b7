"""Turns response bodies into pages, links and sitemaps."""
