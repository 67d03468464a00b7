"""Draws pages that need their scripts, in Chromium."""
