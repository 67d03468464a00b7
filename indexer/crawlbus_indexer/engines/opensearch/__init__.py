"""Implements the engine on OpenSearch."""
