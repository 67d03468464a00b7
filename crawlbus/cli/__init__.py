"""Internal: the command line."""

from crawlbus.cli.app import main

__all__ = ["main"]
