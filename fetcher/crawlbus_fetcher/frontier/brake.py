"""Keeps a bad night at a site from emptying the index.

The first page of a login wall looks like any other edit. So on a host that is large enough for the brake to act,
changed pages wait for the end of the round along with removals, and are judged together.
"""

import zlib
from collections import Counter

from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.ledger import Ledger
from crawlbus_fetcher.frontier.policy import Policy
from crawlbus_fetcher.frontier.records import Entry, Host, Outcome, State, lane
from crawlbus_shared.items import Failed, Gone, Page, Unchanged
from crawlbus_shared.wire import decode_report, encode_report

LEAST_PAGES = 20
LEAST_SHARE = 0.2


def hold(ledger: Ledger, policy: Policy, entry: Entry, report: Page | Gone | Failed | Unchanged) -> bool:
    """Holds the report if it would remove or replace a page."""
    old, new = entry.copy, entry.pending
    if old is None or new is None or policy.allow_removals or isinstance(report, Unchanged):
        return False
    if _new_digest(new) == old.digest or _pages_before(ledger, ledger.host(entry.host)) < LEAST_PAGES:
        return False
    new.report = zlib.compress(encode_report(report), 1)
    entry.state, entry.decided = State.HELD, True
    ledger.save(entry)
    return True


def report_of(entry: Entry) -> Page | Gone | Failed:
    """The report of a decided entry: the one that was held, or else the one that its outcome stands for."""
    assert entry.pending is not None
    if entry.pending.report is None:
        return entry.pending.as_report(entry)
    report = decode_report(zlib.decompress(entry.pending.report))
    assert isinstance(report, Page | Gone | Failed)
    return report


async def judge_held(frontier: Frontier, policy: Policy, final: bool) -> None:
    """Lets held reports through, or keeps the old copies. Before the round's end, suspect ones stay held."""
    async for host in frontier.hosts():
        if not host.counts.get("held"):
            continue
        survey = _Survey(await frontier.apply(_pages_before, host))
        async for entries in frontier.scan(lane("held", host.name)):
            survey.add(entries)
        if policy.allow_removals or (final and not survey.trips):
            await frontier.sweep(lane("held", host.name), _let_through)
            continue
        await frontier.sweep(lane("held", host.name), survey.let_through_unless_suspect)
        if final:
            await frontier.apply(_announce, host.name, survey.losses, survey.pages)
            await frontier.sweep(lane("held", host.name), _keep_old_copy)


class _Survey:
    """What a host's held reports would do."""

    def __init__(self, pages: int) -> None:
        self.pages = pages
        self._removals = 0
        self._replaced: Counter[str] = Counter()  # by new digest
        self._first_old: dict[str, str] = {}
        self._walls: set[str] = set()  # new contents that stand where different pages stood

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            assert entry.pending is not None and entry.copy is not None
            if (digest := _new_digest(entry.pending)) is None:
                self._removals += 1
                continue
            self._replaced[digest] += 1
            if self._first_old.setdefault(digest, entry.copy.digest) != entry.copy.digest:
                self._walls.add(digest)

    @property
    def losses(self) -> int:
        return self._removals + sum(self._replaced[digest] for digest in self._walls)

    @property
    def trips(self) -> bool:
        return self.losses >= LEAST_PAGES and self.losses > LEAST_SHARE * self.pages

    def let_through_unless_suspect(self, ledger: Ledger, entry: Entry) -> None:
        digest = entry.pending and _new_digest(entry.pending)
        if digest is not None and digest not in self._walls:
            _let_through(ledger, entry)


def _let_through(ledger: Ledger, entry: Entry) -> None:
    entry.state = State.DECIDED
    ledger.save(entry)


def _keep_old_copy(ledger: Ledger, entry: Entry) -> None:
    """The next refresh meets the change anew."""
    assert entry.pending is not None
    new = entry.pending
    change = new.detail or "it now reads the same as other pages"
    detail = f"{change}; the old copy is kept until --allow-removals is given"
    entry.pending = Outcome("failed", detail, new.version, new.tried_at, entry.copy, audience=new.audience)
    ledger.crawl.held_back += 1
    _let_through(ledger, entry)


def _announce(ledger: Ledger, host: str, losses: int, pages: int) -> None:
    ledger.crawl.braked = [
        *ledger.crawl.braked,
        f"{losses} of the {pages} pages of {host} are gone or replaced by one and the same page, so their old "
        "copies were kept. If that is meant, run again with --allow-removals.",
    ]


def _new_digest(new: Outcome) -> str | None:
    """None for a removal. Temporary redirects keep the old copy, but count: many at once are a login wall."""
    return None if new.copy is None or new.target is not None else new.copy.digest


def _pages_before(ledger: Ledger, host: Host) -> int:
    return host.copies - (host.new_copies if host.copies_round == ledger.crawl.round else 0)
