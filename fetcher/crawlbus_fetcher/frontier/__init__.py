"""The URLs to crawl and the URLs crawled.

The rules (`admission`, `leasing`, `outcomes`, `rounds`, `brake`) are plain functions of a `Ledger`, which is one
transaction on a `Store`. A store knows nothing of crawling, so every back end schedules alike.
"""
