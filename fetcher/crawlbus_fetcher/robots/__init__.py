"""Fetches, caches and applies robots.txt."""
