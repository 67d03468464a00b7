"""Defines the frontier's records, their keys and queues, and the settings of its operations.

Records are stored as MessagePack arrays, so a new field must come last and have a default.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TypeAlias
from uuid import uuid4

from msgspec import Struct

from crawlbus_fetcher.settings_hash import SettingsHashes
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Failed, Gone
from crawlbus_shared.serialization import compress, decompress
from crawlbus_shared.urls import host_of

Position: TypeAlias = tuple[str | None, float]  # a queue and a rank in it

READY_HOSTS = "ready"  # hosts with a free slot and something queued, by the time when they may be requested
IDLE_HOSTS = "at rest"  # hosts with nothing left to fetch, and held reports to review
ALL_HOSTS = "hosts"
TIMERS = "timers"  # retries and leases, by the time that they run out
OUTBOX = "outbox"  # entries whose reports wait to be sent

CRAWL_KEY = "crawl"

_UNFINISHED = ("queued", "waiting", "leased", "decided")
REFUSALS = frozenset({"scope", "filtered", "depth", "robots"})  # decided without a request for the URL


@dataclass(frozen=True)
class FrontierConfig:
    """Holds one fetcher's settings for frontier operations. It is not stored."""

    sites: Sites = field(default_factory=Sites)
    depth_first: bool = False
    allow_removals: bool = False
    hashes: SettingsHashes = field(default_factory=lambda: SettingsHashes(Sites()))
    lease_seconds: float = 20
    fetcher: str = field(default_factory=lambda: uuid4().hex)  # this fetcher's ID

    def is_too_deep(self, url: str, depth: int) -> bool:
        return self.sites.for_url(url).is_too_deep(depth)

    def is_left_alone(self, entry: "Entry") -> bool:
        """Tells whether a refresh passes over an entry for its depth. A site's own limit removes deeper pages."""
        site = self.sites.for_url(entry.url)
        return site.is_too_deep(entry.depth) and not (site.is_own_depth and entry.copy)


class State(IntEnum):
    QUEUED = 0
    WAITING = 1  # for a retry
    LEASED = 2
    DECIDED = 3  # its outcome is known and waits to be reported
    HELD = 4  # the same, but the removal guard holds it
    DONE = 5


_STATE_NAMES = {state: state.name.lower() for state in State}


class Cause(IntEnum):
    """Says who decided an outcome."""

    SITE = 0
    SETTINGS = 1  # a rule of the user's
    UPGRADE = 2  # a built-in rule that the release which stored the page did not have


class StoredCopy(Struct, array_like=True):
    """Describes the version of a page that the storages hold."""

    digest: str
    verified_at: float
    etag: str | None = None
    last_modified: str | None = None
    fuzzy_digest: str | None = None  # stands in for the digest where the removal guard compares it with other pages
    sample: bytes = b""  # of its words, for the removal guard
    words: int = 0  # how many different ones it has
    is_doubtful: bool = False  # it may be a notice in place of the page, so no date can vouch for it
    release: str = ""  # the version of crawlbus that stored it
    says_noindex: bool = False  # which was disregarded
    is_undated: bool = False  # it was sent with no time of its last change
    is_drawn: bool = False  # by a browser, so the page as the server sends it must not replace it


class Outcome(Struct, array_like=True):
    """Records what happened to a URL when it was last fetched or refused."""

    reason: str
    detail: str = ""
    version: int = 0  # of the last report
    tried_at: float | None = None
    copy: StoredCopy | None = None
    target: str | None = None  # of a redirect
    settings_hash: str = ""  # of the storages that were told, and of how pages were read
    is_sitemap: bool = False
    report: bytes | None = None  # while the removal guard holds it
    dropped: bytes = b""  # meanwhile: the words of the old copy's sample that the page has lost
    is_loss: bool = False  # the guard found that it removes the page, or replaces it with a placeholder
    cause: Cause = Cause.SITE
    is_sign_in: bool = False  # the server answered with a sign-in page
    is_denied: bool = False  # the server answered 401 or 403

    @property
    def is_redirect_or_sign_in(self) -> bool:
        """Tells whether a redirect or a sign-in page stood in the page's place."""
        return self.target is not None or self.is_sign_in

    def as_report(self, entry: "Entry") -> Gone | Failed:
        """Builds the report for an outcome with no page: Failed keeps the stored copy, and Gone removes it."""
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
    """Holds the state of one URL. A lease is a snapshot of its entry."""

    url: str
    sitemap: bool  # sitemaps have keys of their own, since /sitemap.xml may redirect to a page
    serial: int
    depth: int
    via: str | None = None
    seed: bool = False
    defines_scope: bool = False
    redirect_chain: list[str] = []  # the URLs that redirected to this one
    state: State = State.QUEUED
    rank: float = 0  # its place in the queue, or the time when its wait or lease ends
    round: int = 0  # when it was last queued
    token: int = 0  # tells the present lease from earlier ones
    attempts: int = 0
    version: int = 0
    outcome: Outcome | None = None  # acknowledged by the storages
    pending: Outcome | None = None  # not acknowledged yet
    decided: bool = False  # `pending` can be reported with no new request
    lastmod: float | None = None
    listed_in: int = 0  # the last round in which a sitemap gave `lastmod`
    refetch: bool = False  # it was fed while in flight, so that answer may be older than the feed
    redirected: bool = False  # another URL has redirected to it
    dated_digest: str | None = None  # of the content that `lastmod` stands for
    lost_after: int | None = None  # the host's `refreshed_in` when a feed removed or replaced the page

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
    def copy(self) -> StoredCopy | None:
        return self.outcome.copy if self.outcome else None

    @property
    def lists_pages(self) -> bool:
        return self.sitemap or (self.outcome is not None and self.outcome.is_sitemap)

    @property
    def category(self) -> str:
        """Returns the name under which the entry is counted."""
        if self.state is State.DONE and self.outcome:
            return "sitemap" if self.lists_pages else self.outcome.reason
        return _STATE_NAMES[self.state]

    def position(self) -> Position:
        match self.state:
            case State.QUEUED:
                return host_queue("queued", self.host), self.rank
            case State.WAITING | State.LEASED:
                return TIMERS, self.rank
            case State.DECIDED:
                return OUTBOX, self.serial
        category = self.category
        if category in REFUSALS:
            return host_queue("refused", self.host), self.serial
        return host_queue(
            category if category in ("held", "sitemap", "not-found") else "fetched", self.host
        ), self.serial


class Host(Struct, array_like=True):
    """Holds one host's counts, politeness state and removal guard state."""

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
    penalty: float = 0  # the minimum delay since it last said that it was overloaded
    backoff_reason: str = ""
    seeded: bool = False
    has_answered: bool = False  # so any Crawl-delay is known
    needs_review: bool = False  # a report was held since the last review
    is_guard_tripped: bool = False  # so the old copy is kept for every report that is still held
    fed_losses: int = 0  # pages that feeds have removed or replaced since the last full refresh
    fed_removals: int = 0  # of those, the removed ones
    last_page: tuple[str, str] = ("", "")  # the URL and digest of the page that it gave last
    rules_version: int = 0  # of the last scope rules that it was refreshed under
    widened_at: int = 0  # a serial: when it last got a seed directory or new rules

    @property
    def key(self) -> str:
        return host_key(self.name)

    @property
    def unfinished(self) -> int:
        return sum(self.counts.get(category, 0) for category in _UNFINISHED)

    @property
    def free_slots(self) -> int:
        if self.reserved_for in self.slots:
            return 0
        return max(0, (1 if self.one_at_a_time or self.penalty else self.capacity) - len(self.slots))

    def position(self) -> Position:
        if self.needs_review and self.counts.keys().isdisjoint(_UNFINISHED):
            return IDLE_HOSTS, 0
        return (READY_HOSTS if self.counts.get("queued") and self.free_slots else None), self.ready_at


class HostName(Struct, array_like=True):
    """Makes hosts listable, whatever queue their own records are in."""

    name: str
    serial: int

    @property
    def key(self) -> str:
        return f"n {self.name}"

    def position(self) -> Position:
        return ALL_HOSTS, self.serial


class Directory(Struct, array_like=True):
    """Counts the seeds in a directory, which is in scope while it has any. `prefix` is a host and a path."""

    prefix: str
    seeds: int = 0

    @property
    def key(self) -> str:
        return directory_key(self.prefix)

    def position(self) -> Position:
        return None, 0


class Links(Struct, array_like=True):
    """Stores a page's link targets, so that a lowered depth can be passed on to them."""

    url: str
    packed: bytes
    is_nofollow: bool = False  # so they are kept only for `why` and the list of broken links
    version: int = 0  # of the outcome that they came with

    @classmethod
    def pack(cls, url: str, targets: list[str]) -> "Links":
        return cls(url, compress("\n".join(targets).encode()))

    @property
    def targets(self) -> list[str]:
        return decompress(self.packed).decode().split()

    @property
    def key(self) -> str:
        return links_key(self.url)

    def position(self) -> Position:
        return None, 0


class Note(Struct, array_like=True):
    """Holds a named value that the task remembers."""

    name: str
    value: bytes

    @property
    def key(self) -> str:
        return note_key(self.name)

    def position(self) -> Position:
        return None, 0


class CrawlState(Struct, array_like=True):
    """Holds the state of the whole task. A round is one crawl or refresh, however many runs it takes."""

    round: int = 0
    finished: bool = True
    serial: int = 0
    counts: dict[str, int] = {}
    full_refresh: bool = False  # this round refreshes every host
    finisher: str = ""  # the only fetcher that may end the round, until `finisher_expires`
    finisher_expires: float = 0
    guard_failures: list[str] = []  # what fails this round, such as a mass removal that was held back
    held_back: int = 0
    refreshed_at: float = 0  # when the last round began that was more than a feed
    active_at: float | None = None
    ended_at: float = 0
    fetchers: dict[str, float] = {}  # those of a shared frontier, and until when each counts as alive
    seeding: dict[str, float] = {}  # the same for those that have more to queue, and so keep the round open
    seed_fetched: bool = False  # in this round, by any fetcher of a shared frontier
    seed_failure: str = ""  # why no seed could be fetched, or why the seeds led to no page
    generation: int = 0  # counts how often a storage has lost pages
    sites_version: int = 0  # the time, in microseconds, when the list of sites was stored
    outside_entries: int = 0  # how many were created for URLs outside the scope
    has_unrecorded_links: bool = False  # more such URLs were found than may have entries
    rules_version: int = 0  # of the last run's scope rules, or 0 if it had none
    widened_at: int = 0  # a serial: when the scope last widened
    links_checked_at: int = 0  # the `widened_at` up to which the links without an entry were checked

    @property
    def key(self) -> str:
        return CRAWL_KEY

    @property
    def failures(self) -> list[str]:
        """Returns why this round has failed, which is final once it is finished."""
        return [*self.guard_failures, *filter(None, [self.seed_failure])]

    @property
    def unfinished(self) -> int:
        return sum(self.counts.get(category, 0) for category in _UNFINISHED)

    def position(self) -> Position:
        return None, 0


Record: TypeAlias = Entry | Host | HostName | Directory | Links | Note | CrawlState


def entry_key(url: str, sitemap: bool = False) -> str:
    return f"s {url}" if sitemap else f"u {url}"


def host_key(name: str) -> str:
    return f"h {name}"


def directory_key(prefix: str) -> str:
    return f"d {prefix}"


def links_key(url: str) -> str:
    return f"l {url}"


def note_key(name: str) -> str:
    return f"x {name}"


def host_queue(kind: str, host: str) -> str:
    """Returns the name of one of a host's queues."""
    return f"{kind} {host}"


def queues_of(host: str) -> list[str]:
    """Lists the queues that may hold a host's entries, in the order that entries pass them, so a scan misses none."""
    done = [host_queue(kind, host) for kind in ("fetched", "not-found", "sitemap", "refused")]
    return [host_queue("queued", host), TIMERS, host_queue("held", host), OUTBOX, *done]
