"""Reads the text files that people save, and lays a TOML file over a configuration."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path

from crawlbus.config.errors import InvalidConfigError, Problem
from crawlbus.config.layers import Config, Key, Origin
from crawlbus.config.lines import find_lines
from crawlbus_shared.text_files import BinaryStream, open_text

_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
# The first pattern that the faulty line matches gives the remedy. The line itself may hold a secret.
_HINTS = (
    (r"""^[^"']*[“”‘’„]|^[^"]*"[^"]*[“”][^"]*$""", 'Use straight quotes (") in place of typographic ones.'),
    (r'"[^"]*\\', "A backslash in \"…\" starts an escape: write a path with / and a regex in 'single quotes'."),
    ("[\u00a0\u200b\u3000\ufeff]", "The line holds an invisible or non-breaking space: type it again."),
    (r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\s*(#|$)", "Write true or false."),
    (r"=\s*\d+,\d+\s*(#|$)", "Write a number with a decimal point and no comma."),
    (r"=\s*(\.\d+|\d+\.)\s*(#|$)", "Write a digit on each side of the point, as in 0.5."),
    (r"=\s*(#|$)", "Give the key a value, or remove the line."),
    (r"^\s*```", "Remove the ``` lines that came with the copied text."),
    (r'^[^"#]*"[^"]*$', "Close the quote."),
    (r"^\s*(;|//)", "A comment starts with #."),
    (r"^\s*\[hosts\.[^\"']", 'Put the host in quotes: [hosts."example.org:8080"].'),
    (r"""^[^=]+=\s*\[?\s*(?!true|false)[^\s\d"'=\[\]{+-]""", "Text goes in quotes."),
    (r"^\s*([\w-]+\s*:|[\w-]+\s+[^\s=]+\s*$|\{)", "This is TOML: write key = value."),
)


def read_text(stream: BinaryStream) -> str:
    """In any common encoding. A byte order mark may also start a later line, where two files were joined."""
    with open_text(stream) as text:
        return text.read().replace("\n\ufeff", "\n").removesuffix("\x1a")


def add_file(config: Config, name: str) -> None:
    path = Path(name)
    try:
        text = read_text(path.open("rb"))
    except OSError as error:
        raise InvalidConfigError(Problem(f"Cannot read the configuration file {name}: {error.strerror}.")) from None
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidConfigError(_syntax_mistake(name, text, str(error))) from None
    lines = find_lines(text)

    def origin_of(key: Key) -> Origin:
        while key not in lines:
            key = key[:-1]
        return Origin(f"{name}:{lines[key]}", path.parent, has_variables=True)

    config.merge(values, origin_of)


def _start_of_statement(lines: list[str], number: int) -> int:
    """tomllib names the line where it gave up, which may be far below a missing bracket."""
    for start in range(number, 1, -1):
        if "=" in lines[start - 1]:
            with suppress(tomllib.TOMLDecodeError):
                tomllib.loads("\n".join(lines[: start - 1]))
                return start
    return 1 if "=" in lines[0] else number


def _syntax_mistake(name: str, text: str, message: str) -> Problem:
    lines = text.rstrip("\n").split("\n")
    position = _POSITION.search(message)
    number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
    is_open_ended = message.startswith("Unclosed array") or "end of document" in message
    if message.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        hint = "Set each key, and open each table, once in a file."
    elif is_open_ended and (start := _start_of_statement(lines, number)) < number:
        hint, number = f"The value that starts here is not closed, or lacks a comma, by line {number}.", start
    else:
        hint = next((hint for pattern, hint in _HINTS if re.search(pattern, lines[number - 1])), "")
    return Problem(f"{name}:{number}: this is not valid TOML: {_POSITION.sub('', message)}. {hint}".rstrip())
