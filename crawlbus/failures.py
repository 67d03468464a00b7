"""Tells expected failures, which get a sentence, from bugs, which get a traceback."""

import errno

from crawlbus_shared.errors import CrawlbusError

_MORE_SPACE = "Free some space and run again; what was stored is safe."
_REMEDIES = {
    errno.ENOSPC: _MORE_SPACE,
    errno.EDQUOT: _MORE_SPACE,
    errno.EFBIG: "Raise the limit on file size and run again; what was stored is safe.",
    errno.EMFILE: "Raise the limit on open files (ulimit -n), or lower --concurrency.",
    errno.EACCES: "Check the permissions and run again.",
}


def explain_failure(error: BaseException) -> CrawlbusError | None:
    """Returns an expected failure as a CrawlbusError, or None for a bug.

    In a group, the first expected error is taken as the cause, since the others follow from it.
    """
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(explain_failure, error.exceptions)), None)
    if isinstance(error, CrawlbusError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "Mend that and run again.")
        return CrawlbusError(f"{where}{error.strerror or repr(error)}. {remedy}")
    if isinstance(error, MemoryError):
        return CrawlbusError("Out of memory. Free some, or lower --concurrency, and run again.")
    return None
