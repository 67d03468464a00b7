"""What the frontier stores. Records are MessagePack arrays, so a new field must come last and have a default."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TypeAlias
from uuid import uuid4

from msgspec import Struct

from crawlbus_shared.items import Failed, Gone
from crawlbus_shared.serialization import compress, decompress
from crawlbus_shared.urls import host_of

Place: TypeAlias = tuple[str | None, float]  # a lane and a rank in it

READY = "ready"  # hosts with a free slot and something queued, by the time that they may be asked
AT_REST = "at rest"  # hosts with nothing left to fetch, and held reports to judge
HOSTS = "hosts"
TIMERS = "timers"  # retries and leases, by the time that they run out
OUTBOX = "outbox"

_UNFINISHED = ("queued", "waiting", "leased", "decided")
REFUSALS = frozenset({"scope", "filtered", "depth", "robots"})  # decided without a request for the URL


class State(IntEnum):
    QUEUED = 0
    WAITING = 1  # for a retry
    LEASED = 2
    DECIDED = 3  # its outcome is known and waits to be reported
    HELD = 4  # the same, but the brake has yet to let it through
    DONE = 5


_STATE_NAMES = {state: state.name.lower() for state in State}


class Copy(Struct, array_like=True):
    """The version of a page that the storages hold."""

    digest: str
    verified_at: float
    etag: str | None = None
    last_modified: str | None = None
    likeness: str | None = None  # stands in for the digest where the brake compares it with other pages


class Outcome(Struct, array_like=True):
    reason: str
    detail: str = ""
    version: int = 0  # of the last report
    tried_at: float | None = None
    copy: Copy | None = None
    target: str | None = None  # of a redirect
    audience: str = ""  # stands for the storages that were told, and for how pages were read
    is_sitemap: bool = False
    report: bytes | None = None  # while the brake holds it

    def as_report(self, entry: "Entry") -> Gone | Failed:
        if self.reason == "failed" or self.copy is not None:
            return Failed(url=entry.url, version=self.version, via=entry.via, depth=entry.depth, detail=self.detail)
        return Gone(
            url=entry.url,
            version=self.version,
            via=entry.via,
            depth=entry.depth,
            reason=self.reason,
            detail=self.detail,
            target=self.target,
        )


class Entry(Struct, array_like=True):
    url: str
    sitemap: bool  # sitemaps have keys of their own, since /sitemap.xml may redirect to a page
    serial: int
    depth: int
    via: str | None = None
    seed: bool = False
    gives_scope: bool = False
    trail: list[str] = []  # the URLs that redirected to this one
    state: State = State.QUEUED
    rank: float = 0  # its place in the queue, or the time when its wait or lease ends
    round: int = 0  # when it was last queued
    token: int = 0  # tells the present lease from earlier ones
    attempts: int = 0
    version: int = 0
    outcome: Outcome | None = None  # acknowledged by the storages
    pending: Outcome | None = None  # not yet
    decided: bool = False  # `pending` can be reported with no new request
    lastmod: float | None = None
    listed_in: int = 0  # the last round in which a sitemap gave `lastmod`
    is_due_again: bool = False  # it was fed while in flight, so that answer may be older than the feed
    redirected: bool = False  # another URL has redirected to it

    @property
    def key(self) -> str:
        return entry_key(self.url, self.sitemap)

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def latest(self) -> Outcome | None:
        return self.pending or self.outcome

    @property
    def copy(self) -> Copy | None:
        return self.outcome.copy if self.outcome else None

    @property
    def lists_pages(self) -> bool:
        return self.sitemap or (self.outcome is not None and self.outcome.is_sitemap)

    @property
    def category(self) -> str:
        """What it is counted as."""
        if self.state is State.DONE and self.outcome:
            return "sitemap" if self.lists_pages else self.outcome.reason
        return _STATE_NAMES[self.state]

    def place(self) -> Place:
        match self.state:
            case State.QUEUED:
                return lane("queued", self.host), self.rank
            case State.WAITING | State.LEASED:
                return TIMERS, self.rank
            case State.DECIDED:
                return OUTBOX, self.serial
        category = self.category
        if category in REFUSALS:
            return lane("refused", self.host), self.serial
        return lane(category if category in ("held", "sitemap", "not-found") else "fetched", self.host), self.serial


class Host(Struct, array_like=True):
    name: str
    refreshed_in: int  # a round
    counts: dict[str, int] = {}  # of entries, by category
    copies: int = 0  # pages that the storages hold
    new_copies: int = 0  # of those, the ones added in the round `copies_round`
    copies_round: int = 0
    slots: dict[str, int] = {}  # requests in flight: entry key to token
    capacity: int = 1
    reserved_for: str | None = None  # an entry that must be finished before any other starts
    ready_at: float = 0
    one_at_a_time: bool = False  # it has a Crawl-delay
    penalty: float = 0  # the least pause since it last said that it was overloaded
    trouble: str = ""  # why it is backing off
    seeded: bool = False
    has_answered: bool = False  # so any Crawl-delay is known
    is_unjudged: bool = False  # a report was held since the brake last looked
    is_braking: bool = False  # every report that is still held must give way to its old copy

    @property
    def key(self) -> str:
        return host_key(self.name)

    @property
    def free_slots(self) -> int:
        if self.reserved_for in self.slots:
            return 0
        return max(0, (1 if self.one_at_a_time or self.penalty else self.capacity) - len(self.slots))

    def place(self) -> Place:
        if self.is_unjudged and self.counts.keys().isdisjoint(_UNFINISHED):
            return AT_REST, 0
        return (READY if self.counts.get("queued") and self.free_slots else None), self.ready_at


class HostName(Struct, array_like=True):
    """Makes hosts listable, whatever lane their own records are in."""

    name: str
    serial: int

    @property
    def key(self) -> str:
        return f"n {self.name}"

    def place(self) -> Place:
        return HOSTS, self.serial


class Directory(Struct, array_like=True):
    """A host and a path that ends in a slash. It is in scope while a seed lies in it."""

    prefix: str
    seeds: int = 0

    @property
    def key(self) -> str:
        return directory_key(self.prefix)

    def place(self) -> Place:
        return None, 0


class Links(Struct, array_like=True):
    """Where a page leads, so that a lowered depth can be passed on."""

    url: str
    packed: bytes

    @classmethod
    def pack(cls, url: str, targets: list[str]) -> "Links":
        return cls(url, compress("\n".join(targets).encode()))

    @property
    def targets(self) -> list[str]:
        return decompress(self.packed).decode().split()

    @property
    def key(self) -> str:
        return links_key(self.url)

    def place(self) -> Place:
        return None, 0


class Crawl(Struct, array_like=True):
    """The task as a whole. A round is one crawl or refresh, however many runs it takes."""

    round: int = 0
    finished: bool = True
    serial: int = 0
    counts: dict[str, int] = {}
    whole: bool = False  # this round refreshes every host
    keeper: str = ""  # the only fetcher that may end the round, until `kept_until`
    kept_until: float = 0
    braked: list[str] = []  # a sentence for each host whose mass removal was held back in this round
    held_back: int = 0
    refreshed_at: float = 0  # when the last round began that was more than a feed
    active_at: float | None = None
    ended_at: float = 0
    fetchers: dict[str, float] = {}  # those of a shared frontier, and until when each counts as alive
    adding: dict[str, float] = {}  # the same for those that have more to queue, and so keep the round open
    seed_fetched: bool = False  # in this round, by any fetcher of a shared frontier
    seed_failure: str = ""

    @property
    def key(self) -> str:
        return CRAWL_KEY

    @property
    def unfinished(self) -> int:
        return sum(self.counts.get(category, 0) for category in _UNFINISHED)

    def place(self) -> Place:
        return None, 0


Record: TypeAlias = Entry | Host | HostName | Directory | Links | Crawl
CRAWL_KEY = "crawl"


def entry_key(url: str, sitemap: bool = False) -> str:
    return f"s {url}" if sitemap else f"u {url}"


def host_key(name: str) -> str:
    return f"h {name}"


def directory_key(prefix: str) -> str:
    return f"d {prefix}"


def links_key(url: str) -> str:
    return f"l {url}"


def lane(kind: str, host: str) -> str:
    return f"{kind} {host}"


@dataclass(frozen=True)
class Policy:
    max_depth: int | None = None
    depth_origin: str = ""  # where the limit was set
    depth_first: bool = False
    per_host: Callable[[str], int] = lambda host: 1
    allow_removals: bool = False
    audience: str = ""
    lease_seconds: float = 20
    fetcher: str = field(default_factory=lambda: uuid4().hex)

    def too_deep(self, depth: int) -> bool:
        return self.max_depth is not None and depth > self.max_depth

    def depth_detail(self, depth: int) -> str:
        limit = f"{self.max_depth} ({self.depth_origin})" if self.depth_origin else self.max_depth
        return f"it is {depth} link{'s' * (depth != 1)} from a seed, and the depth limit is {limit}"
