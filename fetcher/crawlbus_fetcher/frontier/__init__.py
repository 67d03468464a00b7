"""Keeps the URLs to crawl and the outcomes of those crawled.

The operations (in `enqueue`, `leases`, `results`, `rounds` and `removal_guard`) are plain functions that take a
`Transaction` on a `Store`. A store knows nothing of crawling, so every back end schedules alike.
"""
