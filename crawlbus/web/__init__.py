"""Internal: the web front end."""
