"""Runs a crawl: leases URLs, fetches them and reports the results."""
