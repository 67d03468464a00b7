"""Ties a worker process to its parent."""

import ctypes
import signal
import sys
from functools import cache

_PR_SET_PDEATHSIG = 1


@cache
def die_with_parent() -> None:
    """Has Linux kill this process when its parent dies. Elsewhere, a worker ends once it finds its input closed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
