"""OpenSearch as an engine."""
