"""Keeps named values in the frontier, for what a task remembers beside its URLs and hosts."""

from typing import TypeVar

from msgspec import msgpack

from crawlbus_fetcher.frontier.models import Note, note_key
from crawlbus_fetcher.frontier.transaction import Transaction

T = TypeVar("T")


def load(tx: Transaction, name: str, kind: type[T]) -> T | None:
    note = tx.get(Note, note_key(name))
    return None if note is None else msgpack.decode(note.value, type=kind)


def save(tx: Transaction, name: str, value: object) -> None:
    tx.save(Note(name, msgpack.encode(value)))
