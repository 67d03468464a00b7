"""Loads the user's layers of configuration in order: files, CRAWLBUS_* variables, then -D."""

import os
import re
from collections.abc import Iterable

from crawlbus.config.errors import InvalidConfigError, Problem, ProblemList
from crawlbus.config.layers import Config, Origin, RawText, split_key

_VARIABLES = {
    "CRAWLBUS_DATA": ("data",),
    "CRAWLBUS_BROKER": ("broker", "url"),
    "CRAWLBUS_TOKEN": ("serve", "token"),
    "CRAWLBUS_ENGINE_USER": ("indexer", "engine_user"),
    "CRAWLBUS_ENGINE_PASSWORD": ("indexer", "engine_password"),
    "CRAWLBUS_ENGINE_CA_FILE": ("indexer", "engine_ca_file"),
}
_HOST_SUBTABLES = ("headers", "cookies")


def load_config(files: Iterable[str] = (), defines: Iterable[str] = ()) -> Config:
    config, problems = Config(), ProblemList()
    for name in files:
        from crawlbus.config.files import add_file  # most searches name no file

        with problems.collect():
            add_file(config, name)
    for variable, key in _VARIABLES.items():
        if value := os.environ.get(variable):
            config.set(key, value, Origin(variable))
    for define in defines:
        with problems.collect():
            _add_define(config, define)
    problems.raise_if_any()
    return config


def _add_define(config: Config, define: str) -> None:
    name, equals, text = define.partition("=")
    key = split_key(name)
    if not equals or not key:
        shown = re.split(r"[\s:]", name)[0]  # what follows may be a secret
        raise InvalidConfigError(Problem(f"-D {shown}: write it as dotted.key=value, such as fetcher.depth=2."))
    config.set(_rejoin_host(key), _parse_value(text.strip()), Origin("-D", has_variables=True))


def _rejoin_host(key: tuple[str, ...]) -> tuple[str, ...]:
    """Restore the host name in hosts."example.org".delay after a shell has removed the quotes."""
    if key[0] != "hosts" or len(key) <= 3:
        return key
    end = -2 if key[-2] in _HOST_SUBTABLES else -1
    return ("hosts", ".".join(key[1:end]), *key[end:])


def _parse_value(text: str) -> object:
    if text.startswith(("[", "{", '"', "'")):
        import tomllib

        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            pass  # a regex may start like a list
    return RawText(text)
