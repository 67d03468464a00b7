"""Storages that either half can use: logs, a folder of bodies, WARC and SQL."""
