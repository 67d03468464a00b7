"""The `[broker]` table: where RabbitMQ is, and which queues hold the task's reports."""

import ast
import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from crawlbus_shared import __version__
from crawlbus_shared.amqp.connection import Connection, QueueState
from crawlbus_shared.amqp.errors import NotFoundError, UnavailableError
from crawlbus_shared.amqp.topology import DEFAULT_QUEUE, Topology, check_queue_name
from crawlbus_shared.errors import ConfigError, CrawlbusError, SettingError
from crawlbus_shared.settings import setting
from crawlbus_shared.tls import accept_private_authorities, create_context
from crawlbus_shared.workspace import Workspace

_HEARTBEAT_SECONDS = 20
_STATUS_TIMEOUT = 5
_URL_HELP = "write it like amqp://USER:PASSWORD@HOST:5672/VHOST, and percent-encode any / ? # @ in the password"


@dataclass
class Broker:
    """The RabbitMQ server between the halves."""

    workspace: Workspace
    url: Annotated[str, setting("amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps:// for TLS.")] | None = field(
        default=None, repr=False
    )
    ca_file: Annotated[Path, setting("For amqps://, a PEM file of the authorities to trust.")] | None = None
    queues: Annotated[
        list[str], setting("The queues that a fetcher makes for its reports: one name for each indexer.", min_length=1)
    ] = field(default_factory=lambda: [DEFAULT_QUEUE])

    def __post_init__(self) -> None:
        for name in self.queues:
            check_queue_name("queues", name)
        self.topology = Topology(self.workspace.task)
        self.url = (self.url or "").strip() or None
        self._parameters: Any = _parse(self.url) if self.url else None
        if self.ca_file and self._parameters and not self._parameters.ssl_options:
            raise SettingError("ca_file", "it has no effect unless the broker's URL starts with amqps://")

    def require_url(self) -> None:
        if not self.url:
            raise ConfigError("No broker is set. Give --broker URL, CRAWLBUS_BROKER, or `url` in [broker].")

    @property
    def address(self) -> str:
        self.require_url()
        host, port = self._parameters.host, self._parameters.port
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    @property
    def virtual_host(self) -> str:
        self.require_url()
        return str(self._parameters.virtual_host)

    async def connect(self) -> Connection:
        """Makes one attempt to connect. Raises UnavailableError if a later attempt may succeed."""
        connection = Connection(self.address)
        if self._parameters.ssl_options:
            self._configure_tls()
        try:
            await connection.open(self._parameters)
        except BaseException:
            connection.abort()
            raise
        return connection

    async def queue_depths(self) -> dict[str, int]:
        """Counts the waiting messages, without those that a consumer holds. The longest report queue counts."""
        names = [self.topology.urls, self.topology.dead_letters, *map(self.topology.documents, self.queues)]
        urls, dead_letters, *documents = [state.ready if state else 0 for state in await self.inspect(names)]
        return {"documents": max(documents), "urls": urls, "dead_letters": dead_letters}

    async def inspect(self, queues: list[str]) -> list[QueueState | None]:
        """Returns each queue's state, or None if it does not exist. It declares nothing and does not retry."""
        try:
            async with asyncio.timeout(_STATUS_TIMEOUT):
                return [await self._inspect(queue) for queue in queues]
        except (UnavailableError, TimeoutError) as error:
            raise self.unreachable(str(error) or "it does not answer") from None

    def unreachable(self, cause: str) -> CrawlbusError:
        return CrawlbusError(
            f"Cannot reach the broker at {self.address}: {cause}. Check its URL and that RabbitMQ runs, then run again."
        )

    async def _inspect(self, queue: str) -> QueueState | None:
        connection = await self.connect()
        try:
            return await connection.inspect(queue)
        except NotFoundError:
            return None
        finally:
            await connection.close()

    def _configure_tls(self) -> None:
        tls = self._parameters.ssl_options
        if not self.ca_file:
            accept_private_authorities(tls.context)
            return
        # pika's own context trusts the system's authorities, so a new one takes over the URL's other options.
        tls.context = create_context(self.ca_file, "broker.ca_file", trust_system=False)
        options = ast.literal_eval(dict(parse_qsl(urlsplit(self.url or "").query)).get("ssl_options", "{}"))
        if "certfile" in options:
            tls.context.load_cert_chain(options["certfile"], options.get("keyfile"), options.get("password"))
        if "ciphers" in options:
            tls.context.set_ciphers(options["ciphers"])


def _parse(url: str) -> Any:
    """Parses the broker's URL. No error quotes it, since any part of a malformed URL may be the password."""
    import pika

    if not url.lower().startswith(("amqp://", "amqps://")):
        raise SettingError("url", f"the broker's URL must start with amqp:// or amqps://; {_URL_HELP}")
    try:
        parts = urlsplit(url)
        if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        parts.hostname.encode("idna")
        parameters = pika.URLParameters(url)
    except (ValueError, TypeError, SyntaxError, OSError):
        raise SettingError("url", f"the broker's URL is malformed; {_URL_HELP}") from None
    if parameters.heartbeat is None:
        parameters.heartbeat = _HEARTBEAT_SECONDS
    parameters.client_properties = parameters.client_properties or {"connection_name": f"crawlbus {__version__}"}
    return parameters
