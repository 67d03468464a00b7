"""A seed written as https://user:password@host/ signs in to its host."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes

from crawlbus.config.components import type_of, wires_of
from crawlbus.config.layers import Config, Origin
from crawlbus.config.values import read_value


def move_passwords_to_hosts(config: Config) -> None:
    """Afterwards no seed holds a password, so nothing that handles URLs can print or store one."""
    for wire in wires_of(config, "fetcher", "sources"):
        key = ("sources", wire.name, "urls")
        if type_of(config, wire) != "urls" or config.get(key) is None:
            continue
        seeds: list[str] = read_value(config, key, list[str])
        if any("@" in seed for seed in seeds):
            origin = Origin(config.origin(key).label)
            config.set(key, [_without_password(config, seed.strip(), origin) for seed in seeds], origin)


def _without_password(config: Config, seed: str, origin: Origin) -> str:
    import ada_url

    seed = seed if "://" in seed or "@" not in seed else f"https://{seed}"
    try:
        url = ada_url.URL(seed)
    except ValueError:
        return seed  # its source says what is wrong
    if not url.username and not url.password:
        return seed
    credentials = b64encode(unquote_to_bytes(f"{url.username}:{url.password}")).decode()
    config.set(("hosts", url.host, "headers", "Authorization"), f"Basic {credentials}", origin)
    url.username = url.password = ""
    return str(url.href)
