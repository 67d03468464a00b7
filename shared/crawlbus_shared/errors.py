"""Defines the expected failures. The command prints a message as it is, so each gives the cause and the remedy."""

import errno

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DISK_FULL_REMEDY = "Free some space on that disk and run again; what was stored is safe."


class CrawlbusError(Exception):
    """The base of all expected failures. The command prints the message and exits with `exit_status`."""

    exit_status = 1


class ConfigError(CrawlbusError):
    """Raised for wrong arguments or configuration."""

    exit_status = 2


class SettingError(ConfigError):
    """Raised by a component for a wrong setting. The configurator adds where the setting came from."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class ListEntryError(SettingError):
    """Raised for one wrong entry of a list setting, so that the configurator can name that entry's line."""

    def __init__(self, key: str, problem: str, entry: object = None) -> None:
        super().__init__(key, problem)
        self.entry = entry


class NewerFormatError(CrawlbusError):
    """Raised for data that a later release wrote, which must be left untouched."""

    @classmethod
    def about(cls, what: object, found: int, known: int) -> "NewerFormatError":
        return cls(f"{what} has format {found}, and this release reads up to {known}: upgrade crawlbus.")


class BadMessageError(CrawlbusError):
    """Raised for a message or line that cannot be decoded."""
