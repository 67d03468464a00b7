"""Keeps an index in step with the catalog."""
