"""Keeps a bad night at a site from emptying the index.

The first page of a login wall looks like any other edit. So on a host that is large enough for the brake to act,
changed pages wait along with removals until the host is done, and are judged together.
"""

import re
import zlib
from collections import Counter
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import quote, unquote

from msgspec import structs

from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.models import AT_REST, Copy, Entry, Host, Outcome, Policy, State, lane
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.items import Failed, Gone, Page, Unchanged, content_digest
from crawlbus_shared.serialization import decode_report, encode_report
from crawlbus_shared.urls import host_of

if TYPE_CHECKING:
    from crawlbus_fetcher.frontier.frontier import Frontier

MIN_PAGES = 20
MIN_SHARE = 0.2
_HOSTS_AT_ONCE = 500

_Marks: TypeAlias = tuple[str, ...]  # pages that share one are the same page; a removal has none


def hold(ledger: Ledger, policy: Policy, entry: Entry, report: Page | Gone | Failed | Unchanged) -> bool:
    """Holds the report if it would remove or replace a page."""
    old, new = entry.copy, entry.pending
    if isinstance(report, Page) and new is not None and new.copy is not None:
        new.copy.likeness = likeness_of(report)
    if old is None or new is None or policy.allow_removals or isinstance(report, Unchanged):
        return False
    host = ledger.host(entry.host)
    if old.digest in _new_marks(entry) or _pages_before(ledger, host) < MIN_PAGES:
        return False
    new.report = zlib.compress(encode_report(report), 1)
    entry.state, entry.decided = State.HELD, True
    host.is_unjudged = True
    ledger.save(entry)
    ledger.save(host)
    return True


def report_of(entry: Entry) -> Page | Gone | Failed:
    """The report of a decided entry: the one that was held, or else the one that its outcome stands for."""
    assert entry.pending is not None
    if entry.pending.report is None:
        return entry.pending.as_report(entry)
    report = decode_report(zlib.decompress(entry.pending.report))
    assert isinstance(report, Page | Gone | Failed)
    return report


async def judge_held(frontier: "Frontier", policy: Policy, final: bool) -> None:
    """Lets held reports through, or keeps the old copies. Before the round's end, suspect ones stay held."""
    async for host in frontier.hosts():
        if not host.counts.get("held"):
            continue
        if policy.allow_removals:
            await frontier.sweep(lane("held", host.name), _let_through)
        elif (survey := await _judge(frontier, host, is_complete=final)).trips and final:
            await frontier.apply(_start_braking, host.name, survey.losses, survey.pages)
            await frontier.sweep(lane("held", host.name), _release)


async def judge_hosts_at_rest(frontier: "Frontier", policy: Policy) -> None:
    """So that one host's changes need not wait for another host. What trips the brake waits for the round's end."""
    for host in await frontier.apply(_take_hosts_at_rest, policy):
        await _judge(frontier, host, is_complete=True)


def has_hosts_at_rest(ledger: Ledger) -> bool:
    return bool(ledger.scan(Host, AT_REST, 1))


def _take_hosts_at_rest(ledger: Ledger, policy: Policy) -> list[Host]:
    """Leaves out those whose refresh may be queued only in part, as that would split one loss into small ones."""
    crawl = ledger.crawl
    if rounds.alive(ledger, crawl.adding).keys() - {policy.fetcher}:
        return []
    hosts = ledger.scan(Host, AT_REST, _HOSTS_AT_ONCE)
    for host in hosts:
        host.is_unjudged = False
        ledger.save(host)
    return [host for host in hosts if host.refreshed_in == crawl.round or not crawl.whole]


async def _judge(frontier: "Frontier", host: Host, is_complete: bool) -> "_Survey":
    survey, held = _Survey(await frontier.apply(_pages_before, host)), lane("held", host.name)
    async for entries in frontier.scan(held):
        survey.add(entries)
    await frontier.sweep(held, _release if is_complete and not survey.trips else survey.release_unless_suspect)
    return survey


class _Survey:
    """What a host's held reports would do."""

    def __init__(self, pages: int) -> None:
        self.pages = pages
        self._changes: Counter[_Marks] = Counter()
        self._first_old: dict[str, str] = {}
        self._walls: set[str] = set()  # marks of new contents that stand where different pages stood

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            assert entry.copy is not None
            self._changes[marks := _new_marks(entry)] += 1
            for new, old in zip(marks, _marks(entry.copy), strict=False):
                if self._first_old.setdefault(new, old) != old:
                    self._walls.add(new)

    @property
    def losses(self) -> int:
        return sum(count for marks, count in self._changes.items() if self._is_loss(marks))

    @property
    def trips(self) -> bool:
        return self.losses >= MIN_PAGES and self.losses > MIN_SHARE * self.pages

    def release_unless_suspect(self, ledger: Ledger, entry: Entry) -> None:
        if not self._is_loss(_new_marks(entry)):
            _release(ledger, entry)

    def _is_loss(self, marks: _Marks) -> bool:
        return not marks or not self._walls.isdisjoint(marks)


def _release(ledger: Ledger, entry: Entry) -> None:
    """What a crash leaves of a mass removal would look harmless to a new survey, so the host has the last word."""
    if ledger.host(entry.host).is_braking:
        _keep_old_copy(ledger, entry)
    _let_through(ledger, entry)


def _let_through(ledger: Ledger, entry: Entry) -> None:
    entry.state = State.DECIDED
    ledger.save(entry)
    if "held" not in (host := ledger.host(entry.host)).counts:
        host.is_braking = host.is_unjudged = False
        ledger.save(host)


def _keep_old_copy(ledger: Ledger, entry: Entry) -> None:
    """The next refresh meets the change anew."""
    assert entry.pending is not None
    new = entry.pending
    change = new.detail or "it now reads the same as other pages"
    detail = f"{change}; the old copy is kept until --allow-removals is given"
    entry.pending = Outcome("failed", detail, new.version, new.tried_at, entry.copy, audience=new.audience)
    ledger.crawl.held_back += 1


def _start_braking(ledger: Ledger, name: str, losses: int, pages: int) -> None:
    host = ledger.host(name)
    if host.is_braking or "held" not in host.counts:
        return
    host.is_braking = True
    ledger.save(host)
    ledger.crawl.braked = [
        *ledger.crawl.braked,
        f"{losses} of the {pages} pages of {name} are gone or replaced by one and the same page, so their old "
        "copies were kept. If that is meant, run again with --allow-removals.",
    ]


def _marks(copy: Copy) -> _Marks:
    return copy.digest, f"like {copy.likeness or copy.digest}"


def _new_marks(entry: Entry) -> _Marks:
    """Temporary redirects keep the old copy, but count as removals: many at once are a login wall."""
    new = entry.pending
    return () if new is None or new.copy is None or new.target is not None else _marks(new.copy)


def _pages_before(ledger: Ledger, host: Host) -> int:
    return host.copies - (host.new_copies if host.copies_round == ledger.crawl.round else 0)


_LONGEST_NOTICE = 2000  # characters
_TIME_OR_ID = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\b(?=[A-Za-z-]*\d)[A-Za-z\d-]{16,}")
_HINT = re.compile(r"\d(?::\d|[A-Za-z\d-]{7}|(?<=[A-Za-z\d-]{9}))")  # each of those has one, and it is quicker to seek


def likeness_of(page: Page) -> str | None:
    """The digest of a short page without those parts. None if it has none."""
    if len(page.title) + len(page.text) > _LONGEST_NOTICE:
        return None
    path = page.url.partition(host_of(page.url))[2]
    spellings = (quote(path, safe=""), path, unquote(path)) if len(path) > 1 else ()

    def blank(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, "/")
        return _TIME_OR_ID.sub("", text) if _HINT.search(text) else text

    title, text = blank(page.title), blank(page.text)
    if (title, text) == (page.title, page.text):
        return None
    return content_digest(structs.replace(page, title=title, text=text))
