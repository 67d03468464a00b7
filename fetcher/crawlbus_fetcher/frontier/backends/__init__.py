"""Stores the frontier in SQLite or Redis."""
