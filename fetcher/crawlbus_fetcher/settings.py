"""Defines the `[fetcher]` and `[limits]` tables."""

import re
import shutil
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

from crawlbus_fetcher.redis_url import RedisAddress
from crawlbus_shared import __version__
from crawlbus_shared.errors import ListEntryError, SettingError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.settings import setting

Render: TypeAlias = Literal["auto", "always", "never"]

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MIB = 1024 * 1024


@dataclass
class FetcherSettings:
    """How to crawl. Each key is also a flag of `crawl` and `fetch`."""

    depth: Annotated[int, setting("The most links to follow from a seed; 0 fetches only the seeds.", ge=0)] | None = (
        None
    )
    max_pages: Annotated[int, setting("Stop after this many pages; the next run goes on.", ge=1)] | None = None
    delay: (
        Annotated[
            float,
            setting(
                "Seconds from a host's response to its next request. By default twice the response time, "
                "and at least 0.25.",
                ge=0,
                le=86400,
            ),
        ]
        | None
    ) = None
    per_host: Annotated[int, setting("Requests in flight to one host.", ge=1)] = 1
    concurrency: Annotated[int, setting("Requests in flight in all.", ge=1)] = 64
    timeout: Annotated[float, setting("Seconds allowed for a whole response.", gt=0, le=86400)] = 60
    retries: Annotated[int, setting("Further tries after a passing failure.", ge=0)] = 3
    include: Annotated[list[str], setting("Also crawl URLs of the seeds' hosts that match this regex.")] = field(
        default_factory=list
    )
    exclude: Annotated[list[str], setting("Never crawl URLs that match this regex.")] = field(default_factory=list)
    allow_host: Annotated[list[str], setting("Crawl all of this host too; *.example.org works.")] = field(
        default_factory=list
    )
    order: Annotated[Literal["breadth", "depth"], setting("The order of traversal.")] = "breadth"
    render: Annotated[Render, setting("Which pages to draw in Chromium; auto draws those that need their scripts.")] = (
        "auto"
    )
    ocr: Annotated[bool, setting("Read scanned PDF pages with Tesseract.")] = False
    user_agent: Annotated[str, setting("Its first token is the name looked up in robots.txt.")] = (
        f"crawlbus/{__version__}"
    )
    frontier: Annotated[str, setting("Where crawl progress lives: sqlite, memory or a redis:// URL.")] = "sqlite"
    allow_removals: Annotated[bool, setting("Let a mass removal through.")] = False
    every: Annotated[str, setting("Keep running, and refresh this often: 30s, 15m, 6h, 1d.")] | None = None

    def __post_init__(self) -> None:
        check_patterns("include", self.include)
        check_patterns("exclude", self.exclude)
        if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", self.user_agent):
            raise SettingError("user_agent", "use printable ASCII, such as mybot/1.0")
        if self.frontier not in ("sqlite", "memory") and not self.frontier.startswith(("redis://", "rediss://")):
            raise SettingError("frontier", "use sqlite, memory, or a URL that starts with redis:// or rediss://")
        if self.frontier.startswith("redis"):
            require_extra("redis", "redis", "frontier")
            RedisAddress.parse(self.frontier)
        if self.ocr and not shutil.which("tesseract"):
            raise SettingError("ocr", "this needs the program tesseract; on Debian, run: apt install tesseract-ocr")
        check_interval("every", self.every)

    @property
    def every_seconds(self) -> float | None:
        return interval_seconds(self.every)


def interval_seconds(interval: str | None) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", interval or "")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]] if match else None


def check_interval(key: str, interval: str | None) -> None:
    if interval is not None and not interval_seconds(interval):
        raise SettingError(key, f"'{interval}' is not an interval; write it like 30s, 15m, 6h or 1d")


def check_patterns(key: str, patterns: list[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ListEntryError(key, f"'{pattern}' is not a regular expression: {error}", pattern) from None


@dataclass
class Limits:
    """Past a limit, a URL is refused with its reason."""

    page_bytes: Annotated[int, setting("The largest HTML or text page, after decompression.", ge=1)] = 10 * _MIB
    document_bytes: Annotated[int, setting("The largest document or sitemap, after decompression.", ge=1)] = 50 * _MIB
    redirects: Annotated[int, setting("The most redirects in a row.", ge=0)] = 10
    parse_seconds: Annotated[float, setting("The time allowed for parsing one body.", gt=0)] = 30
