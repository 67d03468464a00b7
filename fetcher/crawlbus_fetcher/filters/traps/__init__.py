"""Detects crawler traps: sites that generate URLs without end."""
