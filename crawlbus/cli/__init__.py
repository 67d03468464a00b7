"""Internal: the command line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["main"]


def main(argv: list[str] | None = None) -> int:
    """Runs the command. Its modules are imported here, so that a Ctrl-C while they load shows no traceback."""
    try:
        with unwrap_interrupts():
            from crawlbus.cli import app

        return app.main(argv)
    except KeyboardInterrupt:
        sys.stderr.write("Stopped.\n")
        return 130


@contextmanager
def unwrap_interrupts() -> Iterator[None]:
    """Raises an interrupt as itself. Python wraps one that comes while a class or a compiled module is being made."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise
