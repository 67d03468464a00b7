"""Talks to Redis over one connection, without retries, and tells temporary faults from permanent ones."""

import hashlib
import re
import ssl
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import BusyLoadingError, MasterDownError, NoScriptError, OutOfMemoryError, ReadOnlyError
from redis.retry import Retry

from crawlbus_fetcher.frontier.backends.base import StoreUnavailableError
from crawlbus_fetcher.redis_url import RedisAddress
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.tls import EXCLUDED_VERIFY_FLAGS, INCLUDED_VERIFY_FLAGS, read_authorities

_SCRIPT = files(__package__).joinpath("redis.lua").read_bytes()
SCRIPT_NAME = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()

_CONNECT_TIMEOUT, _READ_TIMEOUT = 3, 10
_TRANSIENT_ERRORS = (BusyLoadingError, OutOfMemoryError, ReadOnlyError, MasterDownError, NoScriptError)
_PASSWORD_ERRORS = (redis.AuthenticationError, redis.AuthenticationWrongNumberOfArgsError)
# The protocol's error codes that have no class, or that Redis 6 wraps in a script's error.
_TRANSIENT_CODES = re.compile(r"\b(BUSY|MASTERDOWN|MISCONF|NOREPLICAS|OOM|READONLY|UNBLOCKED)\b")


class RedisConnection:
    def __init__(self, address: RedisAddress) -> None:
        self._address = address
        options: dict[str, Any] = {
            "host": address.host,
            "port": address.port,
            "db": address.database,
            "username": address.user,
            "password": address.password,
            "protocol": 2,
            "socket_connect_timeout": _CONNECT_TIMEOUT,
            "socket_timeout": _READ_TIMEOUT,
            "retry": Retry(NoBackoff(), 0),
        }
        if address.tls:
            address.check_files()
            options |= {"ssl_cert_reqs": "required", "ssl_check_hostname": True, **address.tls_files}
            options["ssl_include_verify_flags"] = [INCLUDED_VERIFY_FLAGS]
            options["ssl_exclude_verify_flags"] = [EXCLUDED_VERIFY_FLAGS]
            if ca_file := options.pop("ssl_ca_certs", None):
                options["ssl_ca_data"] = read_authorities(ca_file, "the frontier's ssl_ca_certs")
        self._connection: Any = (redis.SSLConnection if address.tls else redis.Connection)(**options)
        self.is_up = self._is_closed = False

    def execute(self, *commands: Sequence[object]) -> Any:
        """Sends the commands together, and returns the last one's answer."""
        if self._is_closed:
            raise StoreUnavailableError(f"The connection to {self._address} is closed.")
        if not self.is_up:
            commands = (("SCRIPT", "LOAD", _SCRIPT), *commands)
        self.is_up = False
        try:
            self._connection.send_packed_command(self._connection.pack_commands(commands))
            answers = [self._connection.read_response() for _ in commands]
        except (redis.RedisError, OSError) as error:
            self._connection.disconnect()
            raise self._explain(error) from None
        self.is_up = True
        return answers[-1]

    def warnings(self) -> list[str]:
        """Returns warnings about server settings that put the crawl's progress at risk."""
        info = dict(
            re.findall(r"^(\w+):(\S*)", (self._execute_if_allowed("INFO") or b"").decode(errors="replace"), re.M)
        )
        found = []
        if info.get("aof_enabled") == "0":
            if self._execute_if_allowed("CONFIG", "GET", "save") == [b"save", b""]:
                risk = "keeps nothing on disk, so its restart loses the crawl's progress"
            else:
                risk = "has no append-only file on disk, so its crash loses all progress since its last snapshot"
            found.append(f"{self._address} {risk}. For persistence, set `appendonly yes` in redis.conf.")
        if info.get("maxmemory", "0") != "0" and info.get("maxmemory_policy", "").startswith("allkeys"):
            found.append(
                f"{self._address} may evict keys when it is full, which would ruin the frontier. "
                "Set `maxmemory-policy noeviction` in redis.conf."
            )
        return found

    def close(self) -> None:
        """Closes the connection, which also wakes a thread that waits for an answer."""
        self._is_closed = True
        self._connection.disconnect()

    def _execute_if_allowed(self, *command: str) -> Any:
        """Runs a command, or returns None if the server forbids it, as hosted ones may."""
        try:
            return self.execute(command)
        except CrawlbusError:
            return None

    def _explain(self, error: Exception) -> Exception:
        address, cause = self._address, str(error).partition(" script: ")[0].rstrip(". ")
        if isinstance(error, _PASSWORD_ERRORS):
            problem = "refused the user name or password" if address.password else "wants a password"
            return CrawlbusError(f"{address} {problem}. Write it like redis://:PASSWORD@host:6379/0.")
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            return CrawlbusError(
                f"The certificate of {address} is not trusted: {cause}. "
                "For a private authority, add ?ssl_ca_certs=FILE to the URL."
            )
        if isinstance(error, redis.InvalidResponse):
            return CrawlbusError(f"What answers at {address.host}:{address.port} is not Redis. Check the port.")
        if isinstance(error, _TRANSIENT_ERRORS) or _TRANSIENT_CODES.search(cause):
            return StoreUnavailableError(f"{address} refuses for now: {cause}.")
        if isinstance(error, redis.ResponseError):
            if address.password:  # a server quotes the arguments of a command that it does not know
                cause = cause.replace(address.password, "***")
            return CrawlbusError(
                f"{address} refused a command: {cause}. The frontier needs a database of Redis 6 or later, "
                "outside a cluster, and the right to run scripts on the keys crawlbus:*."
            )
        return StoreUnavailableError(
            f"Cannot reach {address}: {cause}. Check that it runs there, and that the URL starts with "
            "rediss:// if and only if it uses TLS."
        )
