"""Writes a task into one file, and restores it from there."""
