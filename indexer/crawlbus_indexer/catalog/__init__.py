"""Keeps the newest report of every URL in SQLite. This is the user's data; an index can be rebuilt from it."""
