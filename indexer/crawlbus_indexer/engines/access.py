"""Holds the address and the credentials of an engine that is a server."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_shared.errors import CrawlbusError, SettingError

LOCATION_FILE = "opensearch.json"  # all that such an engine keeps in its folder
_VARIABLES = {name: f"CRAWLBUS_ENGINE_{name.upper()}" for name in ("user", "password", "ca_file")}
_EXAMPLE = "https://search.example.org:9200"


class ServerUnavailableError(CrawlbusError):
    """Reports that the server is down or too busy. Nothing is damaged, and the request may succeed later."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(f"{problem} Check that it runs at that address, and try again; what was stored is safe.")


class ServerAccess(msgspec.Struct, frozen=True):
    """Holds the user, the password and the certificate authorities for a server."""

    user: str = ""
    password: str = ""
    ca_file: str = ""
    server: str = ""  # the only one that this is for, if the settings name one

    def __repr__(self) -> str:
        return f"ServerAccess(user={self.user!r})"

    def for_server(self, server: str) -> "ServerAccess":
        """Returns the credentials that may be sent to this server, completed from the environment."""
        if self.server not in ("", server):
            return ServerAccess()
        return ServerAccess(
            **{name: getattr(self, name) or os.environ.get(key, "") for name, key in _VARIABLES.items()}
        )

    def environment(self) -> dict[str, str]:
        """Returns an environment that passes the credentials to a child process, whose arguments are public."""
        return {**os.environ, **{key: value for name, key in _VARIABLES.items() if (value := getattr(self, name))}}


NO_ACCESS = ServerAccess()


class IndexLocation(msgspec.Struct, frozen=True):
    """Records where on a server an index is. It never holds the password."""

    server: str
    index: str
    user: str
    ca_file: str

    @classmethod
    def read(cls, folder: Path) -> "IndexLocation":
        try:
            return msgspec.json.decode((folder / LOCATION_FILE).read_bytes(), type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CorruptIndexError(f"{LOCATION_FILE}: {error}") from error


def is_server(engine: str) -> bool:
    return engine.lower().startswith(("http://", "https://"))


def split_server_url(url: str) -> ServerAccess:
    """Takes the credentials out of a URL, and normalizes the rest. No error message quotes the URL."""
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
    return ServerAccess(unquote(user), unquote(password), server=server)
