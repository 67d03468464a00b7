"""Finds the line number of every key and list element in valid TOML, since tomllib does not report them."""

import re
import tomllib
from collections import deque

from crawlbus.config.layers import Key

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'''  # basic strings
    r"""|'{3}.*?'{3,5}|'[^']*'"""  # literal strings
    r"""|\#[^\n]*|[][{}=,\n]|[^][{}=,\n#"'\s]+""",
    re.DOTALL,
)


def find_lines(text: str) -> dict[Key, int]:
    scanner = _Scanner(text)
    scanner.document()
    return scanner.lines


class _Scanner:
    def __init__(self, text: str) -> None:
        self.lines: dict[Key, int] = {}
        self._tokens = deque(token for token in _TOKEN.findall(text + "\n") if not token.startswith("#"))
        self._line = 1

    def document(self) -> None:
        table: Key = ()
        while self._skip("\n"):
            if self._tokens[0] == "[":
                self._skip("[")
                table = self._key((), until="]")
                self._skip("]")
            else:
                self._value(self._key(table, until="="))

    def _take(self) -> str:
        token: str = self._tokens.popleft()
        self._line += token.count("\n")
        return token

    def _skip(self, *tokens: str) -> bool:
        """Skip any of these tokens, and return whether input remains."""
        while self._tokens and self._tokens[0] in tokens:
            self._take()
        return bool(self._tokens)

    def _key(self, table: Key, until: str) -> Key:
        nested = tomllib.loads("".join(iter(self._take, until)) + " = 0")
        while isinstance(nested, dict):
            name, nested = nested.popitem()
            table = (*table, name)
            self.lines.setdefault(table, self._line)
        return table

    def _value(self, key: Key) -> None:
        closer = {"[": "]", "{": "}"}.get(self._take())
        if closer is None:
            while self._tokens[0] not in ("\n", ",", "]", "}"):  # a date may hold a space
                self._take()
            return
        position = 0
        while self._skip("\n", ",") and self._tokens[0] != closer:
            inner = self._key(key, until="=") if closer == "}" else (*key, position)
            self.lines.setdefault(inner, self._line)
            self._value(inner)
            position += 1
        self._take()
