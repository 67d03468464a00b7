"""Defines and validates the `[sites.NAME]` tables of the configuration."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from crawlbus_fetcher.fields import check_selector
from crawlbus_fetcher.hosts import RobotsRule
from crawlbus_fetcher.settings import Render, check_interval, check_patterns
from crawlbus_fetcher.typed_urls import is_file_name, quote_for_message, to_seed, unwrap
from crawlbus_shared.errors import SettingError
from crawlbus_shared.items import MAX_BOOST, MIN_BOOST
from crawlbus_shared.settings import setting

_NAME = re.compile(r"[^\W_][\w-]{0,63}")


@dataclass
class SiteTable:
    """A seed with settings of its own. `site:NAME` searches it."""

    url: Annotated[str, setting("The seed. A page belongs to the site with the longest matching url.")]
    title: Annotated[str, setting("Shown in hits, menus and the status.", max_length=200)] | None = None
    every: Annotated[str, setting("Keep running, and refresh this site this often: 30s, 15m, 6h, 1d.")] | None = None
    depth: Annotated[int, setting("Overrides fetcher.depth. Lowering it removes deeper pages.", ge=0)] | None = None
    exclude: Annotated[list[str], setting("Never crawl URLs of this site that match this regex.")] = field(
        default_factory=list
    )
    boost: Annotated[float, setting("Above 1 ranks its pages higher, below 1 lower.", ge=MIN_BOOST, le=MAX_BOOST)] = 1
    readers: Annotated[list[str], setting("Only these groups find its pages through `serve`.")] | None = None
    content: Annotated[str, setting("Overrides the host's `content`.")] | None = None
    ignore: Annotated[str, setting("Overrides the host's `ignore`.")] | None = None
    render: Annotated[Render, setting("Overrides the host's `render`.")] | None = None
    disregard: Annotated[list[RobotsRule], setting("Overrides the host's `disregard`.")] | None = None

    def __post_init__(self) -> None:
        typed = unwrap(self.url)
        if is_file_name(typed) or (url := to_seed(typed)) is None:
            problem = "is not a web address; write it like https://example.org/docs/"
            raise SettingError("url", f"{quote_for_message(typed)} {problem}")
        self.url = url
        self.title = " ".join((self.title or "").split()) or None
        if self.readers is not None:
            self.readers = sorted({group.strip() for group in self.readers})
            if not self.readers:
                raise SettingError("readers", "name a group, or leave the key out to open the site to everyone")
            if not all(group and group.isprintable() and "," not in group for group in self.readers):
                raise SettingError("readers", 'give each group as a text of its own with no comma, as in ["hr", "it"]')
        check_interval("every", self.every)
        check_patterns("exclude", self.exclude)
        check_selector("content", self.content or None)  # an empty one switches the host's off
        check_selector("ignore", self.ignore or None)


@dataclass
class SiteTables:
    tables: dict[str, SiteTable] = field(default_factory=dict)

    def __post_init__(self) -> None:
        by_name: dict[str, str] = {}
        by_address: dict[str, str] = {}
        for name, table in self.tables.items():
            if not _NAME.fullmatch(name):
                rule = "a site's name is one word of up to 64 letters, digits, _ and -, such as handbook"
                raise SettingError(name, f"{rule}. Its `title` may be any text")
            if (other := by_name.setdefault(name.lower(), name)) != name:
                raise SettingError(name, f"site: cannot tell this name from '{other}'; rename one of them")
            if (other := by_address.setdefault(table.url.partition("://")[2], name)) != name:
                raise SettingError(f"{name}.url", f"the site '{other}' has the same url; merge the two")
