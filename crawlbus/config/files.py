"""Loads a TOML file into a configuration."""

import re
import tomllib
from pathlib import Path

from crawlbus.config.errors import InvalidConfigError, Problem
from crawlbus.config.layers import Config, Key, Origin
from crawlbus.config.lines import find_lines
from crawlbus_shared.text_files import open_text

_POSITION = re.compile(r"at line (\d+), ")


def add_file(config: Config, name: str) -> None:
    """Merge the file into `config`, with FILE:LINE as the origin of each value."""
    path = Path(name)
    try:
        with open_text(path.open("rb")) as file:
            # Files that were joined have a byte order mark on a later line.
            text = file.read().replace("\n\ufeff", "\n").removesuffix("\x1a")
    except OSError as error:
        raise InvalidConfigError(Problem(f"Cannot read the configuration file {name}: {error.strerror}.")) from None
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = _POSITION.search(str(error))  # the error has no `lineno` before Python 3.14
        line = position[1] if position else text.rstrip("\n").count("\n") + 1
        cause = _POSITION.sub("at ", str(error))
        raise InvalidConfigError(Problem(f"{name}:{line}: this is not valid TOML: {cause}.")) from None
    lines = find_lines(text)

    def origin_of(key: Key) -> Origin:
        while key not in lines:
            key = key[:-1]
        return Origin(f"{name}:{lines[key]}", path.parent, has_variables=True)

    config.merge(values, origin_of)
