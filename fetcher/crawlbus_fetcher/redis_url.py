"""Reads a redis:// or rediss:// URL. No message quotes it, since a mistyped password may be any part of it."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from crawlbus_shared.errors import SettingError

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_FORM = "write it like redis://:PASSWORD@host:6379/0, and percent-encode any / ? # [ ] in the password"


@dataclass(frozen=True)
class RedisAddress:
    host: str
    port: int
    database: int
    tls: bool
    tls_files: dict[str, str]
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "RedisAddress":
        try:
            parts = urlsplit(url.strip())
            options = dict(parse_qsl(parts.query, strict_parsing=True))
            port, database = parts.port or 6379, int(options.pop("db", parts.path.strip("/") or "0"))
            (parts.hostname or "").encode("idna")
        except ValueError:
            raise SettingError("frontier", _FORM) from None
        if not parts.hostname or parts.fragment or "@" in parts.path or database < 0:
            raise SettingError("frontier", _FORM)
        tls = parts.scheme == "rediss"
        if options.keys() - set(_TLS_FILES if tls else ()):
            raise SettingError("frontier", f"the options are db and, after rediss://, {', '.join(_TLS_FILES)}; {_FORM}")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if parts.password is None:  # as redis-cli reads redis://PASSWORD@host
            user, password = "", user
        return cls(parts.hostname, port, database, tls, options, user or None, password or None)

    def check_files(self) -> None:
        for option, path in self.tls_files.items():
            if not Path(path).is_file():
                raise SettingError("frontier", f"{option} names {path}, and there is no such file")

    def __str__(self) -> str:
        return f"Redis at {f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
