"""Provides the built-in link filters."""
