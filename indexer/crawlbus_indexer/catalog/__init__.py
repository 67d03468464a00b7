"""The newest report of every URL, in SQLite. It is the user's data; an index can be rebuilt from it."""
