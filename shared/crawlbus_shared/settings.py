"""How a component declares its settings: as annotated constructor parameters, usually the fields of a dataclass.

    max: Annotated[int, setting("The most characters in a URL.", ge=1)] = 2048

A parameter whose type is a service receives that service. A `Path` is relative to the file that names it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Meta

from crawlbus_shared import PACKAGES


def setting(description: str, *, secret: bool = False, **constraints: Any) -> Meta:
    """`constraints` are those of msgspec.Meta, such as ge, gt and min_length."""
    return Meta(description=description, extra={"secret": secret}, **constraints)


@dataclass(frozen=True)
class Origins:
    """A service that tells where a dotted key was set: "site.toml:12", "--exclude", "-D" or "default"."""

    of: Callable[[str], str] = lambda key: "default"


@dataclass(frozen=True)
class RunMode:
    """A service that tells endless sources whether to end once a crawl has passed through."""

    until_done: bool = False


@dataclass(frozen=True)
class SiteBoosts:
    """A service that reads the boost of each `[sites]` table by name, so that a search need not load the fetcher."""

    read: Callable[[], dict[str, float]] = dict


def is_built_in(cls: type) -> bool:
    """Tells whether a component's class is part of crawlbus, and not a user's."""
    return cls.__module__.partition(".")[0] in PACKAGES
