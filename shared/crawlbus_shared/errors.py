"""Expected failures. Each message gives the cause and the remedy, since the command prints it as it is."""

import errno

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DISK_FULL_REMEDY = "Free some space on that disk and run again; what was stored is safe."


class CrawlbusError(Exception):
    """The job failed."""

    exit_status = 1


class ConfigError(CrawlbusError):
    """Wrong arguments or configuration."""

    exit_status = 2


class SettingError(ConfigError):
    """A component refuses one of its settings. The configurator adds where that setting came from."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class NewerFormatError(CrawlbusError):
    """Data that a later release wrote. It must be left untouched."""

    @classmethod
    def about(cls, what: object, found: int, known: int) -> "NewerFormatError":
        return cls(f"{what} has format {found}, and this release reads up to {known}: upgrade crawlbus.")


class BadMessageError(CrawlbusError):
    """A message or line that cannot be understood."""
