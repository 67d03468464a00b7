"""What the crawler tells one host about itself."""

import base64
import re

from crawlbus_fetcher.hosts import HostSettings
from crawlbus_fetcher.web.decoding import ACCEPT_ENCODING

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ORDINARY_HEADER = re.compile(r"accept.*|user-agent|host|referer|origin|from|cache-control|connection|dnt", re.I)


class Identity:
    """The headers and cookies of every request to a host, and the secrets among them."""

    def __init__(self, host: str, settings: HostSettings, user_agent: str) -> None:
        own = {name.title(): value.strip() for name, value in settings.headers.items()}
        cookies = _split_cookies(own.pop("Cookie", "")) | settings.cookies
        if settings.username is not None:
            pair = f"{settings.username}:{settings.password or ''}"
            own["Authorization"] = f"Basic {base64.b64encode(_as_bytes(pair)).decode()}"
        usual = {"Host": host, "User-Agent": user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        self.headers = {name.encode(): _as_bytes(value) for name, value in (usual | own).items()}
        self.cookies = {name: _as_bytes(value.strip()).decode("latin-1") for name, value in cookies.items()}

        values = [value for name, value in own.items() if not _ORDINARY_HEADER.fullmatch(name)]
        tokens = [value.rpartition(" ")[2] for value in values]  # without "Bearer"
        secrets = [*tokens, *cookies.values(), settings.password or ""]
        self.secrets = tuple(secret for secret in secrets if len(secret) > 2)  # "1" or "en" would match anything


def _split_cookies(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition("=") for pair in header.split(";") if pair.strip())
    return dict((name, value) if equals else ("", name) for name, equals, value in pairs)


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # the environment may hold bytes that are not UTF-8
