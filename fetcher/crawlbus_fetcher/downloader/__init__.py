"""Downloading: one request at a time, with httpx."""
