"""Embeds passages with a model, and keeps their vectors for searching by meaning."""
