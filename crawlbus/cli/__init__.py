"""Internal: the command line."""

import sys

__all__ = ["main"]


def main(argv: list[str] | None = None) -> int:
    """Runs the command. Its modules are imported here, so that a Ctrl-C while they load shows no traceback."""
    try:
        from crawlbus.cli import app

        return app.main(argv)
    except KeyboardInterrupt:
        sys.stderr.write("Stopped.\n")
        return 130
