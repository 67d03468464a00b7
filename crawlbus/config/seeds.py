"""Turns a seed written as https://user:password@host/ into credentials for its host."""

import re
from urllib.parse import unquote

from crawlbus.config.components import component_refs, type_of
from crawlbus.config.layers import Config, Origin
from crawlbus.config.values import read_value
from crawlbus_shared.urls import host_of, normalize_typed

_WITH_PASSWORD = re.compile(r"(?i)(https?://)?(?!mailto:)([^/:?#]*):([^/?#]*)@(.+)")
_WITH_USER = re.compile(r"(?i)(https?://)([^/:?#]+)()@(.+)")  # a token


def move_passwords_to_hosts(config: Config) -> None:
    """Move passwords from the seeds to [hosts], so that no code that handles URLs can print or store one."""
    for ref in component_refs(config, "fetcher", "sources"):
        key = ("sources", ref.name, "urls")
        if type_of(config, ref) != "urls" or config.get(key) is None:
            continue
        seeds: list[str] = read_value(config, key, list[str])
        if any("@" in seed for seed in seeds):
            origin = config.origin(key)._replace(has_variables=False)
            config.set(key, [_without_password(config, seed.strip(), origin) for seed in seeds], origin)
    for name in config.table(("sites",)):
        if config.get(key := ("sites", name, "url")) is not None and "@" in (url := read_value(config, key, str)):
            origin = config.origin(key)._replace(has_variables=False)
            config.set(key, _without_password(config, url.strip(), origin), origin)


def _without_password(config: Config, seed: str, origin: Origin) -> str:
    parts = _WITH_PASSWORD.fullmatch(seed) or _WITH_USER.fullmatch(seed)
    if not parts:
        return seed
    scheme, username, password, rest = parts.groups("")
    if url := normalize_typed(scheme + rest):
        config.set(("hosts", host_of(url)), {"username": unquote(username), "password": unquote(password)}, origin)
    return scheme + rest
