"""Reads HTML: `scanner` records a page in one pass, and the other modules interpret that record."""
