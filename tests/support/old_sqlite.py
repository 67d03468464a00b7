"""Makes Python use another build of SQLite than the system's."""

import ctypes
import os
import sys


def load(library):
    ctypes.CDLL(library)
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)  # Python names functions that an old SQLite lacks, and crawlbus never calls
    __import__("_sqlite3")
    sys.setdlopenflags(flags)
