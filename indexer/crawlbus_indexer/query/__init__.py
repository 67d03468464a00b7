"""Parses and plans queries."""
