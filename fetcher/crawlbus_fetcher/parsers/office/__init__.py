"""Parsers for the formats of office programs, and for EPUB."""
