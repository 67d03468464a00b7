"""Turns text into words and terms, in one way for every engine and for both pages and queries."""
