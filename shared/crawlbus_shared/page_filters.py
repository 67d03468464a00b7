"""Filters fetched pages by their content type and size."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated

from crawlbus_shared.errors import ListEntryError, SettingError
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import setting


@dataclass
class ContentType:
    """Keeps or drops pages by their media type."""

    allow: Annotated[list[str], setting("Keep only these types, if any is given; text/* works.")] = field(
        default_factory=list
    )
    deny: Annotated[list[str], setting("Drop these types, even if they are allowed.")] = field(default_factory=list)

    def __post_init__(self) -> None:
        for key, patterns in (("allow", self.allow), ("deny", self.deny)):
            for pattern in patterns:
                if not re.fullmatch(r"[\w.+*-]+/[\w.+*-]+", _media_type(pattern)):
                    problem = f"'{pattern}' is not a media type; write it like application/pdf or text/*"
                    raise ListEntryError(key, problem, pattern)

    def __call__(self, page: Page) -> Page | Drop:
        found = _media_type(page.content_type)
        if _matches(found, self.deny):
            return Drop(f"the content type {found} is denied")
        if self.allow and not _matches(found, self.allow):
            return Drop(f"the content type {found} is not among {', '.join(self.allow)}")
        return page


@dataclass
class Size:
    """Drops pages whose body is too small or too large."""

    min: Annotated[int, setting("The fewest bytes in a body.", ge=0)] = 0
    max: Annotated[int, setting("The most bytes in a body.", ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.max is not None and self.min > self.max:
            raise SettingError("min", f"{self.min} is above max, {self.max}, so no page could pass")

    def __call__(self, page: Page) -> Page | Drop:
        size = page.size or len(page.text.encode(errors="replace"))  # another program's report may give no size
        if size < self.min:
            return Drop(f"its size, {size:,}, is below the minimum of {self.min:,} bytes")
        if self.max is not None and size > self.max:
            return Drop(f"its size, {size:,}, is above the maximum of {self.max:,} bytes")
        return page


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _matches(media_type: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(media_type, _media_type(pattern)) for pattern in patterns)
