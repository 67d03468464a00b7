"""How to reach an engine that is a server, and get in."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_shared.errors import CrawlbusError, SettingError

LINK_FILE = "opensearch.json"  # all that such an engine keeps in its folder
_VARIABLES = {name: f"CRAWLBUS_ENGINE_{name.upper()}" for name in ("user", "password", "ca_file")}
_EXAMPLE = "https://search.example.org:9200"


class ServerAwayError(CrawlbusError):
    """The server is down or too busy. Nothing is damaged, and the same request may succeed later."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(f"{problem} Check that it runs at that address, and try again; what was stored is safe.")


class Access(msgspec.Struct, frozen=True):
    user: str = ""
    password: str = ""
    ca_file: str = ""
    server: str = ""  # the only one that this is for, if the settings name one

    def __repr__(self) -> str:
        return f"Access(user={self.user!r})"

    def to(self, server: str) -> "Access":
        """What may be sent to this server, completed from the environment."""
        if self.server not in ("", server):
            return Access()
        return Access(**{name: getattr(self, name) or os.environ.get(key, "") for name, key in _VARIABLES.items()})

    def environment(self) -> dict[str, str]:
        """For a child process, whose arguments anyone could read."""
        return {**os.environ, **{key: value for name, key in _VARIABLES.items() if (value := getattr(self, name))}}


NO_ACCESS = Access()


class Link(msgspec.Struct, frozen=True):
    """Where an index is. Never holds the password."""

    server: str
    index: str
    user: str
    ca_file: str

    @classmethod
    def read(cls, folder: Path) -> "Link":
        try:
            return msgspec.json.decode((folder / LINK_FILE).read_bytes(), type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CorruptIndexError(f"{LINK_FILE}: {error}") from error


def is_server(engine: str) -> bool:
    return engine.lower().startswith(("http://", "https://"))


def split_server_url(url: str) -> Access:
    """Takes the credentials out of a URL, and spells the rest in one way. No message quotes it."""
    scheme, _, rest = url.strip().partition("://")
    credentials, _, address = rest.rpartition("@")  # so a password needs no percent-encoding, but for % itself
    user, _, password = credentials.partition(":")
    try:
        parts = urlsplit(f"{scheme}://{address}")
        is_valid = parts.hostname and parts.port != 0 and not re.search(r"[\s?#]", address)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SettingError("engine", f"write the URL of OpenSearch like {_EXAMPLE}")
    server = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
    return Access(unquote(user), unquote(password), server=server)
